//! The key that marks a hitch.

use std::fmt;
use std::str::FromStr;

/// Linux's codes. A modifier has a left key and a right one.
const NAMED: [(&str, &[u16]); 16] = [
    ("alt", &[56, 100]),
    ("ctrl", &[29, 97]),
    ("shift", &[42, 54]),
    ("super", &[125, 126]),
    ("leftalt", &[56]),
    ("rightalt", &[100]),
    ("leftctrl", &[29]),
    ("rightctrl", &[97]),
    ("leftshift", &[42]),
    ("rightshift", &[54]),
    ("capslock", &[58]),
    ("scrolllock", &[70]),
    ("pause", &[119]),
    ("insert", &[110]),
    ("home", &[102]),
    ("end", &[107]),
];

/// A key or a button.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    name: String,
    pub(crate) codes: Vec<u16>,
}

impl Key {
    /// Codes are below this.
    pub(crate) const CODES: u16 = 0x300;
}

impl Default for Key {
    fn default() -> Self {
        Self { name: NAMED[0].0.into(), codes: NAMED[0].1.into() }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.to_ascii_lowercase();
        let name = name.trim_start_matches("key_");
        let function = name.strip_prefix('f').and_then(|number| match number.parse().ok()? {
            number @ 1..=10 => Some(58 + number),
            number @ 11..=12 => Some(76 + number),
            number @ 13..=24 => Some(170 + number),
            _ => None,
        });
        let code = function.or(name.parse().ok().filter(|code| (1..Self::CODES).contains(code)));
        let codes =
            NAMED.iter().find(|named| named.0 == name).map(|named| named.1.into()).or(code.map(|code| vec![code]));
        let help =
            || format!("give {}, f1 to f24, or a code as `evtest` prints it", NAMED.map(|named| named.0).join(", "));
        Ok(Self { name: name.into(), codes: codes.ok_or_else(help)? })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lead = if self.name.starts_with(|c: char| c.is_ascii_digit()) { "key " } else { "" };
        write!(formatter, "{lead}{}", self.name.to_ascii_uppercase())
    }
}

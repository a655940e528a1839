//! Reads JSON from bytes that may end anywhere.

use std::borrow::Cow;

use gpusight_model::text::decode;

/// Real traces nest 6 deep.
pub(super) const MOST_DEPTH: u32 = 128;

/// Why a value was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// The bytes end within it.
    End,
    /// Something else was expected.
    Expected(&'static str),
    TooDeep,
}

pub(super) type Result<T> = std::result::Result<T, Stop>;

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub at: usize,
    depth: u32,
}

/// The text of a string's bytes. An escape that JSON lacks, as in a path of Windows, stays as it is.
pub(super) fn text(raw: &[u8]) -> Cow<'_, str> {
    let plain = decode(raw);
    if memchr::memchr(b'\\', raw).is_none() {
        return plain;
    }
    serde_json::from_str::<String>(&format!("\"{plain}\"")).map_or(plain, Cow::Owned)
}

/// A decimal number times ten to the `power`, exactly, and rounded to a whole one.
pub(super) fn scaled(token: &[u8], power: i32) -> Option<i64> {
    let (sign, rest) = token.strip_prefix(b"-").map_or((1, token), |rest| (-1, rest));
    let (mut value, mut power, mut digits, mut is_fraction) = (0u128, power, 0, false);
    for (at, &byte) in rest.iter().enumerate() {
        match byte {
            b'0'..=b'9' if digits < 36 => {
                (value, digits) = (value * 10 + u128::from(byte - b'0'), digits + 1);
                power -= i32::from(is_fraction);
            }
            b'0'..=b'9' if is_fraction => {}
            b'.' if !is_fraction => is_fraction = true,
            b'e' | b'E' => {
                power += i32::from(str::from_utf8(&rest[at + 1..]).ok()?.parse::<i16>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    let value = match (power, 10u128.checked_pow(power.unsigned_abs())) {
        (0, _) => value,
        (1.., factor) => value.checked_mul(factor?)?,
        (_, divisor) => divisor.map_or(0, |divisor| (value + divisor / 2) / divisor),
    };
    i64::try_from(value).ok().filter(|_| digits > 0).map(|value| sign * value)
}

pub(super) fn number(token: &[u8]) -> Option<i64> {
    scaled(token, 0)
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], depth: u32) -> Self {
        Self { bytes, at: 0, depth }
    }

    /// The next byte that is no space.
    #[inline]
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::End)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Takes this byte, if it is next.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == byte;
        self.at += usize::from(is_next);
        Ok(is_next)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8, what: &'static str) -> Result<()> {
        if self.eat(byte)? { Ok(()) } else { Err(Stop::Expected(what)) }
    }

    /// The bytes of a string whose opening quote has been taken.
    #[inline]
    fn rest_of_string(&mut self) -> Result<&'a [u8]> {
        const ONES: u64 = 0x0101_0101_0101_0101;
        let start = self.at;
        loop {
            // Most strings are short, and for those a word at a time is quicker than a call of memchr.
            let found = match self.bytes.get(self.at..).ok_or(Stop::End)?.first_chunk() {
                Some(&word) if self.at - start < 32 => {
                    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
                    let word = u64::from_le_bytes(word);
                    match zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\'))) {
                        0 => {
                            self.at += 8;
                            continue;
                        }
                        hits => hits.trailing_zeros() as usize / 8,
                    }
                }
                _ => memchr::memchr2(b'"', b'\\', &self.bytes[self.at..]).ok_or(Stop::End)?,
            };
            self.at += found + 1;
            if self.bytes[self.at - 1] == b'"' {
                return Ok(&self.bytes[start..self.at - 1]);
            }
            self.at += 1;
        }
    }

    /// A key, and its colon.
    #[inline]
    pub fn key(&mut self) -> Result<&'a [u8]> {
        self.expect(b'"', "a key")?;
        let key = self.rest_of_string()?;
        self.expect(b':', "a colon").map(|()| key)
    }

    /// A string's bytes, or a number or word as it is written. Any other value is skipped, and gives none.
    #[inline]
    pub fn scalar(&mut self) -> Result<&'a [u8]> {
        match self.peek()? {
            b'"' => {
                self.at += 1;
                self.rest_of_string()
            }
            b'{' | b'[' => self.skip_nested().map(|()| &[][..]),
            _ => {
                let rest = &self.bytes[self.at..];
                let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+' | b'/');
                let length = rest.iter().position(|byte| !is_part(byte)).ok_or(Stop::End)?;
                self.at += length;
                Ok(&rest[..length])
            }
        }
    }

    /// A member's string that may hold bare quotes: it ends with the first that a key or the object's end follows.
    pub fn loose_string(&mut self) -> Result<&'a [u8]> {
        const MOST_BYTES: usize = 4096;
        self.expect(b'"', "a string")?;
        let start = self.at;
        while self.at - start < MOST_BYTES {
            self.rest_of_string()?;
            let mut next = Self { ..*self };
            match next.has_more(b'}').and_then(|has_more| if has_more { next.key().map(drop) } else { Ok(()) }) {
                Err(Stop::Expected(_)) => {}
                other => return other.map(|()| &self.bytes[start..self.at - 1]),
            }
        }
        Err(Stop::Expected("the end of a string"))
    }

    fn skip_nested(&mut self) -> Result<()> {
        let mut depth = self.depth;
        loop {
            let byte = *self.bytes.get(self.at).ok_or(Stop::End)?;
            self.at += 1;
            match byte {
                b'"' => _ = self.rest_of_string()?,
                b'{' | b'[' if depth >= MOST_DEPTH => return Err(Stop::TooDeep),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == self.depth + 1 => return Ok(()),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
    }

    #[inline]
    pub fn skip(&mut self) -> Result<()> {
        self.scalar().map(drop)
    }

    /// After a member or an element: whether another follows. A comma before the end is let pass.
    #[inline]
    pub fn has_more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',')? { Ok(!self.eat(close)?) } else { self.expect(close, "a comma").map(|()| false) }
    }

    /// Gives `each` the keys of an object, whose values it must take. Any other value is skipped.
    #[inline]
    pub fn object(&mut self, mut each: impl FnMut(&mut Self, &'a [u8]) -> Result<()>) -> Result<()> {
        if !self.eat(b'{')? {
            return self.skip();
        }
        let mut has_more = !self.eat(b'}')?;
        while has_more {
            let key = self.key()?;
            each(self, key)?;
            has_more = self.has_more(b'}')?;
        }
        Ok(())
    }

    /// The same for the elements of an array.
    pub fn array(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if !self.eat(b'[')? {
            return self.skip();
        }
        let mut has_more = !self.eat(b']')?;
        while has_more {
            each(self)?;
            has_more = self.has_more(b']')?;
        }
        Ok(())
    }

    /// The values of these keys of an object; empty where it lacks one.
    pub fn fields<const N: usize>(&mut self, keys: [&str; N]) -> Result<[&'a [u8]; N]> {
        let mut values = [&[][..]; N];
        self.object(|cursor, key| {
            let value = cursor.scalar()?;
            keys.iter().position(|wanted| wanted.as_bytes() == key).into_iter().for_each(|at| values[at] = value);
            Ok(())
        })?;
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn times_are_exact_where_a_float_is_not() {
        let read = [
            "1682725898236567.001",
            "1.682725898236567e15",
            "-0.0005",
            "68.0",
            "inf",
            "",
            "1e400",
            "0.12345678901234567890123456789012345678901",
        ];
        let ns = [
            Some(1_682_725_898_236_567_001),
            Some(1_682_725_898_236_567_000),
            Some(-1),
            Some(68_000),
            None,
            None,
            None,
            Some(123),
        ];
        assert_eq!(read.map(|text| scaled(text.as_bytes(), 3)), ns);
    }

    proptest! {
        #[test]
        fn a_string_is_what_serde_wrote_and_no_part_of_it_passes_for_a_whole(string in r#"[a"\\é\n{ ]{0,60}"#) {
            let json = serde_json::json!({ "skipped": [[{ "x": string }]], "kept": string }).to_string();
            let [kept] = Cursor::new(json.as_bytes(), 0).fields(["kept"]).unwrap();
            prop_assert_eq!(text(kept), string);
            prop_assert!((0..json.len()).all(|end| Cursor::new(&json.as_bytes()[..end], 0).fields(["kept"]) == Err(Stop::End)));
        }
    }
}

//! Untrusted text from a trace, made fit to keep and to show.

use std::borrow::Cow;
use std::fmt::Write;

/// Bytes as text. A byte that is not UTF-8 becomes `\xNN`, so that names which differ stay different.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text.into()
}

/// Whether a terminal or an XML parser would act on this character, or refuse it, and not show it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text for one line of a terminal or a picture: control characters are spelled out, such as `\n` and `\x1b`.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable)
}

/// Spells out the characters that `unwanted` picks.
pub fn escape(text: &str, unwanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&unwanted) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        let _ = match c {
            _ if !unwanted(c) => escaped.write_char(c),
            '\n' | '\r' | '\t' => write!(escaped, "{}", c.escape_default()),
            _ if c.is_ascii() => write!(escaped, "\\x{:02x}", c as u32),
            _ => write!(escaped, "{}", c.escape_unicode()),
        };
    }
    escaped.into()
}

/// At most `limit` characters, the last of which is `…` if any were cut.
pub fn truncate(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return text.into();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The C++ name behind a symbol. nvprof leaves all mangled, and nsys those at which its own demangler gives up.
pub fn demangle(name: &str) -> Option<String> {
    /// A short symbol can stand for an enormous name.
    struct Capped(String);
    impl std::fmt::Write for Capped {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 1 << 16 { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    let symbol =
        cpp_demangle::Symbol::new(Some(name).filter(|name| name.starts_with("_Z") && name.len() < 1 << 13)?).ok()?;
    let mut demangled = Capped(String::new());
    symbol.structured_demangle(&mut demangled, &cpp_demangle::DemangleOptions::default()).ok()?;
    Some(demangled.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_bytes_and_controls_are_spelled_out() {
        assert_eq!(decode(b"a\xffb\xc3\xa9\xc3"), "a\\xffbé\\xc3");
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a\\x1b[2J\\n\\u{9b}\\u{202e}é");
    }

    #[test]
    fn truncation_counts_characters() {
        assert_eq!(truncate("ééé", 3), "ééé");
        assert_eq!(truncate("éééé", 3), "éé…");
    }
}

//! Quantities as people read and write them. Sizes are decimal (1 MB is 1,000,000 bytes), as in nsys.

/// Nanoseconds to three significant figures, such as `1.70 s` or `24.9 µs`.
pub fn duration(ns: i64) -> String {
    scaled(ns as f64, &["ns", "µs", "ms", "s"])
}

/// A change in nanoseconds, such as `+1.70 s`.
pub fn signed_duration(ns: i64) -> String {
    match ns {
        0 => "0".into(),
        1.. => format!("+{}", duration(ns)),
        _ => duration(ns),
    }
}

/// A time on a trace's clock, to the microsecond, as `--from` and `--to` take it: `155.412003s`.
pub fn moment(ns: i64) -> String {
    let micros = ns.unsigned_abs() / 1000;
    format!("{}{}.{:06}s", if ns < 0 { "-" } else { "" }, micros / 1_000_000, micros % 1_000_000)
}

/// Bytes to three significant figures, such as `17.6 GB`.
pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &["B", "kB", "MB", "GB", "TB"])
}

/// A value in the largest of `units` that suits it. Each is a thousand times the one before.
pub fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value.abs() {
        size if unit == 0 || size >= 99.95 => 0,
        size if size >= 9.995 => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// A whole number with commas between the thousands.
pub fn count(n: usize) -> String {
    let digits = n.to_string();
    let mut text = String::new();
    for (position, digit) in digits.char_indices() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count with its noun, such as `1 copy` or `1,200 copies`.
pub fn counted(n: usize, noun: &str) -> String {
    let n_text = count(n);
    match noun.strip_suffix('y') {
        _ if n == 1 => format!("1 {noun}"),
        Some(stem) => format!("{n_text} {stem}ies"),
        None if noun.ends_with("ch") || noun.ends_with('s') => format!("{n_text} {noun}es"),
        None => format!("{n_text} {noun}s"),
    }
}

/// `part` as a percentage of `whole`; 0 of nothing.
pub fn share(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 * 100.0 / whole as f64 }
}

/// A percentage to one decimal. A little is never shown as nothing.
pub fn percent(percent: f64) -> String {
    if percent > 0.0 && percent < 0.05 { "<0.1%".into() } else { format!("{percent:.1}%") }
}

/// Reads a time such as `1.5s` or `200ms`, exactly. Only `0` needs no unit.
pub fn parse_time(text: &str) -> Option<i64> {
    const UNITS: [(&str, i128); 8] = [
        ("ns", 1),
        ("us", 1_000),
        ("µs", 1_000),
        ("μs", 1_000),
        ("ms", 1_000_000),
        ("s", 1_000_000_000),
        ("min", 60_000_000_000),
        ("h", 3_600_000_000_000),
    ];
    let text = text.trim();
    if text == "0" {
        return Some(0);
    }
    let (number, unit) = UNITS.iter().find_map(|&(name, ns)| Some((text.strip_suffix(name)?.trim_end(), ns)))?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let ns = digits.checked_mul(unit)? / 10i128.checked_pow(fraction.len() as u32)?;
    i64::try_from(ns).ok().filter(|ns| ns.unsigned_abs() <= crate::Interval::LIMIT as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_figures_also_where_rounding_changes_the_unit() {
        let shown = [0, 999, 1000, 9_996, 99_960, 999_600, 1_700_000_000, -24_928, 7_200_000_000_000].map(duration);
        assert_eq!(
            shown,
            ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "1.70 s", "-24.9 µs", "7200 s"]
        );
        assert_eq!(bytes(17.61e9), "17.6 GB");
    }

    #[test]
    fn counts_and_shares() {
        assert_eq!([counted(1, "copy"), counted(1200, "copy")], ["1 copy", "1,200 copies"]);
        assert_eq!([counted(0, "launch"), counted(123_456, "step")], ["0 launches", "123,456 steps"]);
        assert_eq!([percent(0.0), percent(0.01), percent(12.34)], ["0.0%", "<0.1%", "12.3%"]);
    }

    #[test]
    fn times_are_read_exactly() {
        assert_eq!(parse_time("1.5s"), Some(1_500_000_000));
        assert_eq!(parse_time("-.25 ms"), Some(-250_000));
        assert_eq!(parse_time("1766646846.123456789s"), Some(1_766_646_846_123_456_789));
        assert_eq!(parse_time("2min"), Some(120_000_000_000));
        for bad in ["", "5", "s", "1.2.3s", "1e3ms", ".-5s", "99999999999999999999s"] {
            assert_eq!(parse_time(bad), None, "{bad}");
        }
    }
}

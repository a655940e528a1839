//! CSV as RFC 4180 has it, with lines that end as nsys's do.

use anyhow::Result;
use gpusight_model::text::{escape, is_unprintable};

/// Untrusted text as a cell. It cannot steer a terminal, and a spreadsheet will not take it for a formula.
pub fn text(text: &str) -> String {
    let text = escape(text, |c| is_unprintable(c) && c != '\n' && c != '\t');
    let is_formula =
        text.starts_with(['\t', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text.into_owned() }
}

/// A reading, with up to six decimals, and never with an exponent.
pub fn number(value: f64) -> String {
    let text = format!("{value:.6}");
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".into(),
        digits => digits.into(),
    }
}

pub fn write<R: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = R>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

//! A comparison for a pull request. Nothing from a trace can become markup, a link or a mention in it.

use gpusight_model::text::printable;

use super::summary::Summary;

/// `text` as code, also within a table.
fn code(text: &str) -> String {
    format!("`{}`", printable(text).replace('`', "'").replace('\\', "⧵").replace('|', "\\|"))
}

/// In our sentences, names from a trace already stand between backticks.
pub fn of(summary: &Summary, warnings: &[String]) -> String {
    let mut text = format!("### {}\n\n", summary.headline);
    summary.facts.iter().for_each(|(name, fact)| text += &format!("- **{name}:** {}\n", printable(fact)));
    warnings.iter().for_each(|warning| text += &format!("- **Warning:** {}\n", code(warning).replace("\\|", "|")));
    if !summary.rows.is_empty() {
        text += &format!(
            "\n**{}**\n\n| {} |\n|{}---|\n",
            summary.title,
            summary.headings.join(" | "),
            "---:|".repeat(summary.headings.len() - 1)
        );
    }
    for row in &summary.rows {
        let name = if row.is_kernel { code(&row.name) } else { row.name.clone() };
        text += &format!("| {} | {name} |\n", row.numbers.join(" | "));
    }
    text
}

//! Results go to stdout; notes, warnings and errors go to stderr. Neither panics when its reader has gone.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};
use gpusight_model::text::printable;

use super::progress;

/// Prose is wrapped to this many columns.
const WIDTH: usize = 110;

/// Prints results, which the caller has made printable. A closed pipe is no error: its reader has all that it wants.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to the standard output"),
    }
}

/// Names a file that was written.
pub fn print_path(path: &Path) -> Result<()> {
    print(&format!("{}\n", printable(&path.to_string_lossy())))
}

/// Whether the user wants no colours.
pub fn is_plain() -> bool {
    env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb")
}

fn styled(code: &str, text: &str, stream: &impl IsTerminal) -> String {
    if stream.is_terminal() && !is_plain() { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
}

/// `text` as a heading among the results.
pub fn heading(text: &str) -> String {
    styled("1", &printable(text), &io::stdout())
}

/// `text` after `lead`, in whole lines, the later ones indented as far.
pub fn wrapped(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(WIDTH).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false))
        + "\n"
}

fn say(code: &str, kind: &str, message: &str) {
    let line = format!("{} {}\n", styled(code, kind, &io::stderr()), printable(message));
    progress::suspended(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// A line on stderr as it is, where another tool's layout is kept.
pub fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// A line about what happens just now, in red if it is grave.
pub fn event(line: &str, is_grave: bool, is_result: bool) {
    fn write(mut stream: impl Write + IsTerminal, line: &str, is_grave: bool) {
        let text = if is_grave { styled("1;31", line, &stream) } else { line.into() };
        let _ = stream.write_all((text + "\n").as_bytes());
    }
    if is_result {
        write(io::stdout(), &printable(line), is_grave)
    } else {
        write(io::stderr(), &printable(line), is_grave)
    }
}

pub fn indented_remark(line: &str) {
    let _ = writeln!(io::stderr(), "\t{}", printable(line));
}

pub fn note(message: &str) {
    say("1;36", "note:", message);
}

pub fn warning(message: &str) {
    say("1;33", "warning:", message);
}

pub fn error(message: &str) {
    say("1;31", "error:", message);
}

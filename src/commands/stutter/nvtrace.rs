//! `nvtrace.sh [--trace-only] [-DMINTIME=US] [-DWARNTIME=US] [-DFILTER=EXPRESSION]`, which is our `stutter`.

use std::ffi::OsString;

use clap::Parser;
use regex::Regex;

use super::args::{self, Args, RULES};

#[derive(Parser)]
#[command(
    name = "nvtrace.sh",
    about = "Find what causes stutter. This is `gpusight stutter`, with the options of nvtrace."
)]
struct Nvtrace {
    /// No bug reports, and no file is left
    #[arg(long)]
    trace_only: bool,
    /// MINTIME=US, WARNTIME=US, or FILTER= with tests such as comm=="game", comm!="Xorg" and $ctl==0x2a, joined by && or ||
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    definitions: Vec<Definition>,
}

#[derive(Parser)]
struct Defaults {
    #[command(flatten)]
    args: Args,
}

#[derive(Clone)]
enum Definition {
    MinTime(i64),
    WarnTime(i64),
    /// The names that are wanted and those that are not, and the same for escapes.
    Filter([Vec<String>; 2], [Vec<u32>; 2]),
}

/// Alternatives are of one list, and what must all hold is of different ones, or excludes.
fn filter(expression: &str) -> Option<Definition> {
    let test = Regex::new(r#"^[\s(]*(?:comm\s*([=!])=\s*"([^"]+)"|\$ctl\s*([=!])=\s*(\w+))[\s)]*$"#).ok()?;
    let (mut names, mut escapes): ([Vec<String>; 2], [Vec<u32>; 2]) = Default::default();
    let conditions = expression.split("&&").filter(|condition| !matches!(condition.trim(), "true" | "1"));
    for condition in conditions {
        let tests = condition.split("||").map(|text| test.captures(text)).collect::<Option<Vec<_>>>()?;
        let is_grouped = !expression.contains("&&")
            || condition.trim().starts_with('(') && condition.matches('(').count() == condition.matches(')').count();
        let (of_names, of_escapes) =
            (tests.iter().all(|test| test.get(1).is_some()), tests.iter().all(|test| test.get(3).is_some()));
        let excludes = tests.iter().any(|test| test.get(1).or(test.get(3)).is_some_and(|sign| sign.as_str() == "!"));
        let is_new = if of_names { names[0].is_empty() } else { escapes[0].is_empty() };
        if !(of_names || of_escapes) || tests.len() > 1 && (excludes || !is_grouped) || !excludes && !is_new {
            return None;
        }
        for test in tests {
            match test.get(2) {
                Some(name) => names[usize::from(excludes)].push(args::name(name.as_str()).ok()?),
                None => escapes[usize::from(excludes)].push(match test[4].strip_prefix("0x") {
                    Some(digits) => u32::from_str_radix(digits, 16).ok()?,
                    None => test[4].parse().ok()?,
                }),
            }
        }
    }
    Some(Definition::Filter(names, escapes))
}

fn definition(text: &str) -> Result<Definition, &'static str> {
    let microseconds =
        |value: &str| value.trim().parse::<u32>().map(|us| i64::from(us) * 1000).map_err(|_| "give whole microseconds");
    match text.split_once('=') {
        Some(("MINTIME", value)) => microseconds(value).map(Definition::MinTime),
        Some(("WARNTIME", value)) => microseconds(value).map(Definition::WarnTime),
        Some(("FILTER", expression)) => filter(expression).ok_or(
            "there is no bpftrace here, so a filter can only compare comm with a name and $ctl with a number, such as \
             'comm!=\"Xorg\" && ($ctl==0x2a || $ctl==0x2b)'; `gpusight stutter --help` has more",
        ),
        _ => Err("the names are MINTIME, WARNTIME and FILTER"),
    }
}

pub fn parse(arguments: Vec<OsString>) -> Args {
    let Nvtrace { trace_only, definitions } = Nvtrace::parse_from(arguments);
    let mut args = Defaults::parse_from([""]).args;
    (args.is_nvtrace, args.trace_only, args.rmmsg) = (true, trace_only, Some(RULES.into()));
    (args.min_time, args.warn_time) = (Some(0), 1_000_000);
    for definition in definitions {
        match definition {
            Definition::MinTime(ns) => args.min_time = Some(ns),
            Definition::WarnTime(ns) => args.warn_time = ns,
            Definition::Filter(names, escapes) => ([args.comm, args.exclude_comm], args.escapes) = (names, escapes),
        }
    }
    args
}

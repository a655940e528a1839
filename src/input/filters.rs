//! The options that narrow a trace.

use gpusight_analysis::Filter;
use gpusight_model::Interval;
use gpusight_model::units::parse_time;
use regex::Regex;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only events that end after this time on the trace's clock, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true)]
    from: Option<Time>,
    /// Only events that start before this time
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true)]
    to: Option<Time>,
    /// Only these GPUs, as `info` numbers them
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    device: Vec<u32>,
    /// Only these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Of the GPU's work, only kernels and graphs whose full name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Only what was launched or called inside NVTX ranges or operators of this name
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
}

#[derive(Clone)]
struct Time {
    ns: i64,
    typed: String,
}

fn time(text: &str) -> Result<Time, &'static str> {
    let ns = parse_time(text).ok_or("give a number and a unit (ns, us, ms, s or min), such as 1.5s")?;
    Ok(Time { ns, typed: text.into() })
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        let ns = |time: &Option<Time>, open| time.as_ref().map_or(open, |time| time.ns);
        let window = Interval::new(ns(&self.from, Interval::ALL.start), ns(&self.to, Interval::ALL.end));
        if window.start >= window.end {
            crate::cli::wrong_usage("--from must be earlier than --to");
        }
        Filter {
            window: Some(window).filter(|&window| window != Interval::ALL),
            devices: self.device.clone(),
            pids: self.pid.clone(),
            kernel: self.kernel.clone(),
            range: self.range.clone(),
        }
    }

    /// The options as they were typed, each after a space, so that a picture can say what it leaves out.
    pub fn description(&self) -> String {
        self.typed().map(|(name, value)| format!(" --{name} {value}")).collect()
    }

    /// The names and values of the options that were given.
    pub(super) fn typed(&self) -> impl Iterator<Item = (&'static str, String)> {
        let list = |ids: &[u32]| ids.iter().map(u32::to_string).reduce(|a, b| format!("{a},{b}"));
        let typed = |time: &Option<Time>| time.as_ref().map(|time| time.typed.clone());
        let options = [
            ("from", typed(&self.from)),
            ("to", typed(&self.to)),
            ("device", list(&self.device)),
            ("pid", list(&self.pid)),
            ("kernel", self.kernel.as_ref().map(Regex::to_string)),
            ("range", self.range.clone()),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

//! The option for logs whose lines have no times.

#[derive(clap::Args, Clone, Default)]
pub struct IntervalArg {
    /// The time between the lines of a log that has no times [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    interval: Option<i64>,
}

fn interval(text: &str) -> Result<i64, &'static str> {
    let ns = gpusight_model::units::parse_time(text).filter(|ns| (1..=86_400_000_000_000).contains(ns));
    ns.ok_or("give a number and a unit, up to 24h, such as 100ms")
}

impl IntervalArg {
    pub fn ns(&self) -> Option<i64> {
        self.interval
    }
}

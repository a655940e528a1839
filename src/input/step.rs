//! The option that chooses steps.

#[derive(clap::Args, Default)]
pub struct StepArg {
    /// Take NVTX ranges of this name as the steps, counters aside; or the launches of this kernel as their starts
    #[arg(long = "step", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
}

impl StepArg {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

//! `record --driver`: the probes of `stutter` on the program, beside nsys.

use std::path::Path;

use anyhow::Result;

use super::Args;

#[cfg(target_os = "linux")]
pub struct DriverProbes {
    system: gpusight_driver::live::System,
    options: gpusight_driver::Options,
    running: Option<crate::probing::Probing>,
    /// Loading probes needs root, but the program and the results stay the user's.
    invoker: Option<crate::invoker::Invoker>,
}

#[cfg(target_os = "linux")]
impl DriverProbes {
    /// Fails if they are wanted and cannot be had.
    pub fn check(args: &Args) -> Result<Option<Self>> {
        use gpusight_driver::{Options, Part};
        if !args.driver {
            return Ok(None);
        }
        let (nodes, warn_ns) = (args.node.clone(), args.warn_time.unwrap_or(Options::WARN_NS));
        // The run has its own readings, and nobody at the keys.
        let options =
            Options { nodes, warn_ns, follows: true, without: vec![Part::Nvml, Part::Key], ..Options::default() };
        let system = crate::probing::survey(&options).map_err(|error| error.context("--driver"))?;
        Ok(Some(Self { system, options, running: None, invoker: crate::invoker::Invoker::find() }))
    }

    /// The name of the user who has run sudo, and her variables.
    pub fn user(&self) -> Option<(String, Vec<std::ffi::OsString>)> {
        let invoker = self.invoker.as_ref()?;
        let variables = invoker
            .variables()
            .into_iter()
            .map(|(name, value)| [name.as_ref(), "=".as_ref(), &*value].into_iter().collect());
        Some((invoker.user.as_ref()?.name.clone(), variables.collect()))
    }

    pub fn start(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(crate::input::DRIVER_FILE);
        self.running =
            Some(crate::probing::Probing::start(self.system.clone(), &self.options, &path, Default::default())?);
        Ok(())
    }

    pub fn stop(&mut self) {
        if let Some(Err(error)) = self.running.take().map(|mut running| running.finish()) {
            crate::output::console::warning(&format!("the driver's calls were not recorded to the end: {error:#}"));
        }
    }

    pub fn hand_over(&self, folder: &Path) {
        self.invoker.iter().for_each(|invoker| invoker.give_folder(folder));
    }
}

#[cfg(not(target_os = "linux"))]
pub enum DriverProbes {}

#[cfg(not(target_os = "linux"))]
impl DriverProbes {
    pub fn check(args: &Args) -> Result<Option<Self>> {
        anyhow::ensure!(!args.driver, "--driver: the probes are for Linux");
        Ok(None)
    }

    pub fn user(&self) -> Option<(String, Vec<std::ffi::OsString>)> {
        match *self {}
    }

    pub fn start(&mut self, _: &Path) -> Result<()> {
        match *self {}
    }

    pub fn stop(&mut self) {}

    pub fn hand_over(&self, _: &Path) {}
}

//! `gpusight stutter`: captures the kernel driver's calls, and says what is behind each hitch.

mod args;
#[cfg(target_os = "linux")]
mod bug_report;
pub mod nvtrace;
#[cfg(target_os = "linux")]
mod outputs;
#[cfg(target_os = "linux")]
mod session;
#[cfg(target_os = "linux")]
mod verbose;

pub use self::args::{Args, time};
#[cfg(target_os = "linux")]
pub use self::session::run;

#[cfg(not(target_os = "linux"))]
pub fn run(_: &Args) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("the probes are for Linux; capture there, and open the result here with `gpusight analyze`")
}

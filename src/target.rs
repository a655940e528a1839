//! The options that say which machine `record` and `doctor` work on.

use anyhow::{Result, anyhow};
use gpusight_capture::{Error, Host, Link, Places};

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The machine, as ssh takes it: a name from its config, or USER@HOST [default: this one]
    #[arg(short = 'H', long, value_parser = host)]
    host: Option<String>,
    /// Give ssh this option, such as Port=2222; may be repeated
    #[arg(long, value_name = "OPTION", requires = "host")]
    ssh_option: Vec<String>,
    /// The target's nsys [default: from its PATH, or the usual install folders]
    #[arg(long, value_name = "PATH")]
    pub nsys: Option<String>,
    /// The target's folder for the capture while it runs [default: its TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR")]
    scratch: Option<String>,
}

/// ssh may put a name into a ProxyCommand, which a shell then reads.
pub fn host(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_.@:/%[]+".contains(c));
    let is_name = is_plain && text.split('@').all(|part| !part.is_empty() && !part.starts_with('-'));
    is_name.then(|| text.into()).ok_or("give a host's name or address, or USER@HOST; ssh's options go in --ssh-option")
}

/// Why no connection was made, with the next step.
pub fn refusal(link: &Link, error: Error) -> anyhow::Error {
    match error {
        Error::Link(said) => anyhow!("cannot connect to {0}: {said}. Check that `ssh {0}` works", link.name()),
        other => other.into(),
    }
}

impl TargetArgs {
    pub fn link(&self, may_prompt: bool) -> Link {
        Link::new(self.host.clone().map(|name| Host { name, options: self.ssh_option.clone() }), may_prompt)
    }

    pub fn places(&self) -> Places<'_> {
        Places { root: None, nsys: self.nsys.as_deref(), scratch: self.scratch.as_deref() }
    }
}

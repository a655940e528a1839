//! The secret that a server wants of its clients. It is never an argument, which every user of the machine can see.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub const VARIABLE: &str = "GPUSIGHT_TOKEN";

#[derive(clap::Args, Default)]
pub struct TokenArg {
    /// A file with the server's token [default: the variable GPUSIGHT_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl TokenArg {
    pub fn read(&self) -> Result<Option<String>> {
        let (place, text) = match (&self.token_file, env::var_os(VARIABLE).filter(|token| !token.is_empty())) {
            (Some(path), _) => {
                let text = fs::read_to_string(path)
                    .with_context(|| format!("cannot read the token from {}", path.display()))?;
                (path.display().to_string(), text)
            }
            (None, Some(token)) => (VARIABLE.into(), token.to_string_lossy().into()),
            (None, None) => return Ok(None),
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            (1..=1024).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{place}: a token is one word of up to 1,024 ASCII letters, digits and signs; `openssl rand -hex 16` makes one"
        );
        Ok(Some(token.into()))
    }
}

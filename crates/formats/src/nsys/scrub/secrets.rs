//! What a trace knows of its user and machine, and how to take that out of any text.

use std::collections::BTreeSet;

use regex::Regex;

/// Accounts and hosts that many machines have. They tell nothing, and are words of other texts.
const COMMON_NAMES: [&str; 12] =
    ["root", "user", "host", "admin", "ubuntu", "debian", "nvidia", "localhost", "local", "none", "true", "false"];
/// Parts of the names of variables whose values are secrets.
const SECRET_WORDS: [&str; 8] = ["TOKEN", "SECRET", "KEY", "PASS", "AUTH", "CRED", "PRIVATE", "COOKIE"];
/// Shorter values would match by chance.
const LEAST_NAME_CHARS: usize = 3;
const LEAST_SECRET_CHARS: usize = 6;
/// Folders whose next part is a user's name.
const HOMES: &str = r#"(?i)((?:/(?:home|homes|Users)/+|[a-z]:[\\/]+Users[\\/]+)(?:[a-z]/)?)([^/\\\s"':;,]+)"#;

#[derive(Default)]
pub(super) struct Secrets {
    users: BTreeSet<String>,
    hosts: BTreeSet<String>,
    homes: BTreeSet<String>,
    values: BTreeSet<String>,
}

impl Secrets {
    /// Learns from an entry of the metadata.
    pub fn learn_fact(&mut self, key: &str, value: &str) {
        match key.rsplit(':').next().unwrap_or(key) {
            "EXPORT_USER" | "USER_NAME" => self.learn_variable("USER", value),
            "EXPORT_HOST" | "Hostname" | "DEVICE_DISPLAY_NAME" | "DEVICE_ID" if !value.contains(' ') => {
                let (user, host) = value.split_once('@').unwrap_or(("", value));
                self.learn_variable("USER", user);
                self.learn_variable("HOSTNAME", host);
            }
            _ => self.learn_environment(value),
        }
    }

    /// Learns from any text that may be one variable, or several with semicolons between them.
    pub fn learn_environment(&mut self, text: &str) {
        for (name, value) in text.split([';', '\0']).filter_map(|entry| entry.split_once('=')) {
            if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                self.learn_variable(&name.to_ascii_uppercase(), value.trim_matches('"'));
            }
        }
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        match name {
            "USER" | "LOGNAME" | "USERNAME" | "SUDO_USER" | "SLURM_JOB_USER" | "PBS_O_LOGNAME" => {
                self.users.extend([value.into()])
            }
            "HOSTNAME" | "HOST" | "COMPUTERNAME" | "SLURMD_NODENAME" | "SLURM_SUBMIT_HOST" | "PBS_O_HOST" => {
                let short = value.split('.').next().filter(|part| part.contains(char::is_alphabetic));
                self.hosts.extend([value].into_iter().chain(short).map(String::from));
            }
            "HOME" | "USERPROFILE" if value.len() > 1 => self.homes.extend([value.trim_end_matches('/').into()]),
            _ if SECRET_WORDS.iter().any(|word| name.contains(word)) && value.len() >= LEAST_SECRET_CHARS => {
                self.values.extend([value.into()]);
            }
            _ => {}
        }
    }

    pub fn redactor(mut self) -> Result<Redactor, regex::Error> {
        let homes = Regex::new(HOMES)?;
        self.users.extend(self.homes.iter().filter_map(|home| Some(homes.captures(home)?[2].to_owned())));
        let is_telling =
            |name: &String| name.len() >= LEAST_NAME_CHARS && !COMMON_NAMES.contains(&&*name.to_lowercase());
        [&mut self.users, &mut self.hosts].into_iter().for_each(|names| names.retain(is_telling));
        self.homes.retain(|home| !homes.is_match(home));
        // The longest first, so that a name does not match the start of a longer one.
        let any = |texts: BTreeSet<String>, after: &str| {
            let mut texts = Vec::from_iter(texts);
            texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
            let pattern = texts.iter().map(|text| regex::escape(text)).collect::<Vec<_>>().join("|");
            let build = || regex::RegexBuilder::new(&format!("(?:{pattern}){after}")).size_limit(1 << 30).build();
            (!texts.is_empty()).then(build).transpose()
        };
        Ok(Redactor {
            values: any(self.values, "")?,
            own_homes: any(self.homes, r"\b")?,
            homes,
            names: [(any(self.hosts, "")?, "host"), (any(self.users, "")?, "user")],
        })
    }
}

pub(super) struct Redactor {
    values: Option<Regex>,
    own_homes: Option<Regex>,
    homes: Regex,
    names: [(Option<Regex>, &'static str); 2],
}

impl Redactor {
    /// `text` without secrets and home folders. Unless it `is_code`, where one may be any identifier, also without names.
    pub fn apply(&self, text: &str, is_code: bool) -> String {
        let mut text = text.to_owned();
        for (pattern, with) in
            [(self.values.as_ref(), "[removed]"), (self.own_homes.as_ref(), "~"), (Some(&self.homes), "${1}user")]
        {
            text = pattern.map_or(text.clone(), |pattern| pattern.replace_all(&text, with).into_owned());
        }
        for (pattern, with) in
            self.names.iter().filter(|_| !is_code).filter_map(|(pattern, with)| Some((pattern.as_ref()?, *with)))
        {
            let replace = |found: &regex::Captures<'_>| {
                let place = found.get_match().range();
                let is_in_word = text[..place.start].ends_with(char::is_alphanumeric)
                    || text[place.end..].starts_with(char::is_alphanumeric);
                if is_in_word { found[0].to_owned() } else { with.to_owned() }
            };
            text = pattern.replace_all(&text, replace).into_owned();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_homes_and_secrets_go_and_other_words_stay() {
        let mut secrets = Secrets::default();
        secrets.learn_fact("DeviceEnvironment", "HOME=/lustre/u/ann;HF_TOKEN=hf_abcdef;USER=ann;LANG=en_GB.UTF-8");
        secrets.learn_fact("Hostname", "node7.example.org");
        secrets.learn_fact("EXPORT_USER", "nvidia");
        let redactor = secrets.redactor().unwrap();
        for (text, expected) in [
            ("ann_run on node7 (node7.example.org), node71", "user_run on host (host), node71"),
            ("channel annealing nvidia en_GB.UTF-8", "channel annealing nvidia en_GB.UTF-8"),
            ("/lustre/u/ann/a.so /home/bo/b.so /global/homes/c/cy/c", "~/a.so /home/user/b.so /global/homes/c/user/c"),
            (r"C:\\Users\\Di\\x?key=hf_abcdef", r"C:\\Users\\user\\x?key=[removed]"),
        ] {
            assert_eq!(redactor.apply(text, false), expected);
        }
        assert_eq!(
            redactor.apply("ann::search<lambda at /home/ann/k.cu>", true),
            "ann::search<lambda at /home/user/k.cu>"
        );
    }
}

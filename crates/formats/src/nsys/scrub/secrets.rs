//! What a trace knows of its user and machine, and how to take that out of any text.

use std::collections::BTreeSet;

use regex::Regex;

/// Accounts and hosts that many machines have. They tell nothing, and are words of other texts.
const COMMON_NAMES: [&str; 12] =
    ["root", "user", "host", "admin", "ubuntu", "debian", "nvidia", "localhost", "local", "none", "true", "false"];
/// A variable or an option holds a secret if a word of its name ends in one of the first, or is one of the second.
const SECRET_ENDS: [&str; 6] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "APIKEY", "CREDENTIALS"];
const SECRET_WORDS: [&str; 8] = ["KEY", "PASS", "PWD", "PAT", "AUTH", "CREDENTIAL", "PRIVATE", "COOKIE"];
/// Shorter values would match by chance.
const LEAST_NAME_CHARS: usize = 3;
const LEAST_SECRET_CHARS: usize = 5;
/// Folders whose next part is a user's name.
const HOMES: &str = r#"(?i)(/(?:home|homes|Users)/+(?:[a-z]/)?)([^/\\\s"':;,]+)"#;
/// There the name may have spaces.
const WINDOWS_HOMES: &str = r#"(?i)([a-z]:[\\/]+Users[\\/]+)(?:[^/\\"':;,\n]+([\\/])|[^/\\\s"':;,]+)"#;
const URL_CREDENTIALS: &str = r"(://)[^/\s:@]+:[^/\s@]+@";

fn is_secret(name: &str) -> bool {
    let mut words = name.split(['_', '-']);
    name != "PWD" && words.any(|word| SECRET_WORDS.contains(&word) || SECRET_ENDS.iter().any(|end| word.ends_with(end)))
}

#[derive(Default)]
pub(super) struct Secrets {
    users: BTreeSet<String>,
    hosts: BTreeSet<String>,
    homes: BTreeSet<String>,
    values: BTreeSet<String>,
    /// The option that the last argument was, if it had no value.
    option: String,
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
            key if key.starts_with("ARGUMENT_") => {
                let option = std::mem::take(&mut self.option);
                match value.strip_prefix('-').map(|rest| rest.split_once('=').unwrap_or((rest, ""))) {
                    Some((name, "")) => self.option = name.to_ascii_uppercase(),
                    Some((name, value)) => self.learn_secret(&name.to_ascii_uppercase(), value),
                    None => self.learn_secret(&option, value),
                }
            }
            _ => self.learn_environment(value),
        }
    }

    /// Learns from any text that may be one variable, or several with semicolons between them.
    pub fn learn_environment(&mut self, text: &str) {
        // Where it is one, a semicolon may be part of its value.
        if let Some((name, value)) = text.split_once('=').filter(|(_, value)| !value.contains('=')) {
            self.learn_secret(name, value.trim_matches('"'));
        }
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
            _ => self.learn_secret(name, value),
        }
    }

    fn learn_secret(&mut self, name: &str, value: &str) {
        if is_secret(name) && value.len() >= LEAST_SECRET_CHARS && !["false", "False"].contains(&value) {
            self.values.insert(value.into());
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
        let patterns = [
            (any(self.values, "")?, "[removed]"),
            (Some(Regex::new(URL_CREDENTIALS)?), "${1}[removed]@"),
            (any(self.homes, r"\b")?, "~"),
            (Some(Regex::new(WINDOWS_HOMES)?), "${1}user${2}"),
            (Some(homes), "${1}user"),
        ];
        let any_case =
            |pattern: Option<Regex>| pattern.map(|pattern| Regex::new(&format!("(?i){pattern}"))).transpose();
        let domain = r"(?:(?:\.[a-z][a-z0-9-]*){2,})?";
        let names = [(any_case(any(self.hosts, domain)?)?, "host"), (any_case(any(self.users, "")?)?, "user")];
        let present = |(pattern, with): (Option<Regex>, _)| Some((pattern?, with));
        let (patterns, names) =
            (patterns.into_iter().filter_map(present).collect(), names.into_iter().filter_map(present).collect());
        Ok(Redactor { patterns, names })
    }
}

/// Patterns, and what takes their place.
pub(super) struct Redactor {
    patterns: Vec<(Regex, &'static str)>,
    names: Vec<(Regex, &'static str)>,
}

impl Redactor {
    /// `text` without secrets and home folders. Unless it `is_code`, where one may be any identifier, also without names.
    pub fn apply(&self, text: &str, is_code: bool) -> String {
        let mut text = text.to_owned();
        for (pattern, with) in &self.patterns {
            text = pattern.replace_all(&text, *with).into_owned();
        }
        for (pattern, with) in self.names.iter().filter(|_| !is_code) {
            let replace = |found: &regex::Captures<'_>| {
                let (before, after) = (&text[..found.get_match().start()], &text[found.get_match().end()..]);
                let follows_word = before.ends_with(char::is_alphanumeric) && !before.ends_with("%2F");
                (if follows_word || after.starts_with(char::is_alphanumeric) { &found[0] } else { with }).to_owned()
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
        secrets.learn_environment("MAX_TOKENS=131072;TOKENIZER=llama3;KEYBOARD=forward;PWD=/data/x;GH_PAT=ghp_12345");
        ["--api-key", "sk-999", "--lr=0.0001"].iter().for_each(|word| secrets.learn_fact("PROCESS_0:ARGUMENT_1", word));
        let redactor = secrets.redactor().unwrap();
        for (text, expected) in [
            ("ann_run on node7 (node7.example.org), node71", "user_run on host (host), node71"),
            ("131072 llama3 forward /data/x 0.0001", "131072 llama3 forward /data/x 0.0001"),
            ("ghp_12345 sk-999 db://bo:pw@db/x", "[removed] [removed] db://[removed]@db/x"),
            (r"ANN %2Fann NODE7.corp.example C:\Users\Jo Doe\a", r"user %2Fuser host C:\Users\user\a"),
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

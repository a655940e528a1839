//! The names of the driver's numbers, some of which changed between its versions.

use rustc_hash::FxHashMap;

/// The last driver that `names.tsv` knows.
const NEWEST: Version = [595, 45, 4];

pub(crate) type Version = [u32; 3];

pub(crate) fn version(text: &str) -> Option<Version> {
    let mut parts = text.trim().split('.').map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?])
}

pub(crate) struct Names {
    known: FxHashMap<(&'static str, u32), (u64, &'static str)>,
    /// Whether numbers that often change may have done so again.
    pub is_guessing: bool,
}

impl Names {
    /// Those of this driver, or of the nearest that is known.
    pub fn of(driver: Option<Version>) -> Self {
        let rank = |version: Version| version.iter().fold(0, |rank, &part| rank * 1000 + u64::from(part.min(999)));
        let (own, mut kind, mut known) = (rank(driver.unwrap_or(NEWEST)), "", FxHashMap::default());
        for line in include_str!("names.tsv").lines().filter(|line| !line.starts_with('#')) {
            let mut cells = line.split('\t');
            let (Some(Ok(number)), Some(name)) = (cells.next().map(|hex| u32::from_str_radix(hex, 16)), cells.next())
            else {
                kind = line.trim_matches(['[', ']']);
                continue;
            };
            let [first, last] = [(); 2].map(|()| cells.next().and_then(version).map_or(own, rank));
            let row = (first.saturating_sub(own).max(own.saturating_sub(last)), name);
            known.entry((kind, number)).and_modify(|best| *best = row.min(*best)).or_insert(row);
        }
        Self { known, is_guessing: driver.is_none_or(|driver| driver > NEWEST) }
    }

    pub fn get(&self, kind: &'static str, number: u32) -> Option<&'static str> {
        self.known.get(&(kind, number)).map(|row| row.1)
    }

    /// Its name, or else `lead` and the number.
    pub fn or_hex(&self, kind: &'static str, number: u32, lead: &str) -> String {
        self.get(kind, number).map_or_else(|| format!("{lead} {number:#x}"), String::from)
    }

    /// Many controls have no public name. Their upper half is their class.
    pub fn control(&self, command: u32) -> String {
        let class = self.get("class", command >> 16).map_or("control".into(), |class| format!("{class} control"));
        self.or_hex("control", command, &class)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_name_that_it_had_in_that_driver() {
        let flip = |driver| {
            (14..16).find(|&number| Names::of(version(driver)).get("nvkms", number) == Some("NVKMS_IOCTL_FLIP"))
        };
        assert_eq!(["470.82", "570.195.03", "570.207", "610.57.04"].map(flip), [14, 14, 15, 15].map(Some));
        assert_eq!(["595.45.04", "595.58"].map(|driver| Names::of(version(driver)).is_guessing), [false, true]);
    }
}

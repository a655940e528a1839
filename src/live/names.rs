//! Finds the sets and counters that the user names.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use gpusight_model::live::{Catalog, Gpu};
use gpusight_model::text::truncate;

/// Less alike than this, a name is no help.
const LEAST_LIKENESS: f64 = 0.5;

/// A name without what differs between generations of Intel's hardware: its case, its underscores, and whether an
/// execution unit is called an EU or an XVE.
pub fn folded(name: &str) -> String {
    match name.trim().to_lowercase().replace('_', "").replace("xve", "eu") {
        name if name == "euthreadsoccupancyall" => "euthreadoccupancy".into(),
        name => name,
    }
}

/// The one of `known` that `name` means.
pub fn find<'a>(name: &str, mut known: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let fold = folded(name);
    known.clone().find(|&other| other == name).or_else(|| known.find(|other| folded(other) == fold))
}

/// Says that there is no such thing, and which of `known` is nearest.
pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>, lister: &str) -> anyhow::Error {
    let (name, fold) = (truncate(name, 80), folded(&truncate(name, 80)));
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&fold, &folded(other))
            + if folded(other).contains(&fold) { 0.5 } else { 0.0 }
    };
    let nearest =
        known.map(|other| (likeness(other), other)).reduce(|best, next| if next.0 > best.0 { next } else { best });
    match nearest.filter(|nearest| nearest.0 >= LEAST_LIKENESS) {
        Some((_, nearest)) => {
            anyhow!("there is no {what} \"{name}\"; did you mean {nearest}? {lister} shows what there is")
        }
        None => anyhow!("there is no {what} \"{name}\"; {lister} shows what there is"),
    }
}

/// The name of the set that the user means.
pub fn set(gpus: &[Arc<Gpu>], name: &str) -> Result<String> {
    let known = gpus.iter().flat_map(|gpu| &gpu.sets).map(|set| &*set.name);
    let found = find(name, known.clone()).map(String::from);
    found.ok_or_else(|| {
        let error = unknown("set", name, known, "`gpusight log -m list`");
        gpus.iter()
            .find_map(|gpu| Some(anyhow!("{error}. On GPU {}: {}", gpu.id, gpu.missing_sets.as_ref()?)))
            .unwrap_or(error)
    })
}

/// The GPUs with these ids, or all if there are none.
pub fn gpus(catalog: &Catalog, ids: &[u32]) -> Result<Vec<Arc<Gpu>>> {
    for id in ids {
        let known = || catalog.gpus.iter().map(|gpu| gpu.title()).collect::<Vec<_>>().join(", ");
        ensure!(catalog.gpus.iter().any(|gpu| gpu.id == *id), "there is no GPU {id}; there is {}", known());
    }
    Ok(catalog.gpus.iter().filter(|gpu| ids.is_empty() || ids.contains(&gpu.id)).cloned().collect())
}

/// Says why GPUs lack sets that they could have.
pub fn say_missing_sets(gpus: &[Arc<Gpu>]) {
    for (id, why) in gpus.iter().filter_map(|gpu| Some((gpu.id, gpu.missing_sets.as_ref()?))) {
        crate::output::console::note(&format!("GPU {id}: {why}"));
    }
}

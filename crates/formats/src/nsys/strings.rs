//! The `StringIds` table. It also holds the captured environment, so only what an event names enters the model.

use std::borrow::Cow;
use std::ops::Range;

use gpusight_model::units::counted;
use gpusight_model::{Diagnostic, NameId, Names, Progress, Severity, text};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::sqlite::{Column, Database};

#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    places: FxHashMap<i64, Range<usize>>,
    interned: FxHashMap<i64, NameId>,
    missing: usize,
}

impl Strings {
    pub fn read(database: &Database, progress: &dyn Progress) -> Result<Self, Error> {
        let mut strings = Self::default();
        database.scan("StringIds", &[Column::integer("id").required(), Column::text("value")], progress, |row| {
            let start = strings.bytes.len();
            strings.bytes.extend_from_slice(row.bytes(1).unwrap_or_default());
            strings.places.insert(row.number(0), start..strings.bytes.len());
            Ok(())
        })?;
        Ok(strings)
    }

    pub fn get(&self, id: i64) -> Option<Cow<'_, str>> {
        self.places.get(&id).map(|place| text::decode(&self.bytes[place.clone()]))
    }

    /// The model's id for the string with nsys's `id`.
    #[inline]
    pub fn name(&mut self, id: i64, names: &mut Names) -> NameId {
        if let Some(&name) = self.interned.get(&id) {
            return name;
        }
        let name = match self.get(id) {
            Some(text) => names.intern(&text),
            None => {
                self.missing += 1;
                names.intern(&format!("[unknown name {id}]"))
            }
        };
        self.interned.insert(id, name);
        name
    }

    pub fn diagnostic(&self) -> Option<Diagnostic> {
        (self.missing > 0).then(|| Diagnostic {
            severity: Severity::GpuDataSuspect,
            text: format!("the file lacks {}, shown as [unknown name N]", counted(self.missing, "name")),
            pid: None,
        })
    }
}

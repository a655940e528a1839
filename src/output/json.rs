//! A command's result as one JSON object.

use anyhow::Result;
use gpusight_model::text::is_unprintable;
use serde_json::Value;

use super::console;

/// Keys are only ever added while this stays the same.
const SCHEMA: u32 = 1;

fn finished(mut object: Value, write: fn(&Value) -> serde_json::Result<String>) -> Result<String> {
    if let Some(keys) = object.as_object_mut() {
        keys.shift_insert(0, "schema".into(), SCHEMA.into());
    }
    // JSON allows some characters unescaped that a terminal would act on.
    let mut text = String::new();
    for c in write(&object)?.chars() {
        if c != '\n' && is_unprintable(c) { text += &format!("\\u{:04x}", c as u32) } else { text.push(c) }
    }
    Ok(text + "\n")
}

pub fn print(object: Value) -> Result<()> {
    console::print(&finished(object, serde_json::to_string_pretty)?)
}

/// One line of a stream of objects.
pub fn line(object: Value) -> Result<String> {
    finished(object, serde_json::to_string)
}

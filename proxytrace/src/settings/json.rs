//! Strings in a JSON file, with their positions.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{BOM, File, Found, Reader};

/// An object somewhere in a file.
pub(super) struct Object<'a> {
    text: &'a str,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Object<'a> {
    /// The file's outermost object. `effect` says what comes of a broken file.
    pub fn of(reader: &mut Reader, file: &'a File, effect: &str) -> Option<Self> {
        let json = file.text.trim_start_matches(BOM);
        if json.trim().is_empty() {
            return None;
        }
        match serde_json::from_str(json) {
            Ok(fields) => Some(Self { text: &file.text, fields }),
            Err(error) => {
                reader.complain(&file.path, &format!("line {} is not valid JSON, so {effect}", error.line()));
                None
            }
        }
    }

    pub fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |object, key| {
            Some(Self { fields: serde_json::from_str(object.fields.get(*key)?.get()).ok()?, ..object })
        })
    }

    /// The string under `key`, unless it is empty, as an assignment to `name`.
    pub fn found(&self, key: &str, name: &str) -> Option<Found> {
        let raw = self.fields.get(key)?.get();
        let value = serde_json::from_str::<String>(raw).ok().filter(|value| !value.is_empty())?;
        // The raw value is a slice of the text.
        let before = &self.text[..raw.as_ptr().addr() - self.text.as_ptr().addr()];
        let line = before.matches('\n').count() as u32 + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() as u32 + 1;
        Some(Found { name: name.to_owned(), value, line, column, ..Found::default() })
    }
}

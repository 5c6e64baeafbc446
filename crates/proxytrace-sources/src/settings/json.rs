//! Strings in a JSON file, with their positions.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{BOM, File, Position, RawAssignment, SettingsBuilder, offset_in};

/// An object somewhere in a file.
pub(super) struct Object<'a> {
    text: &'a str,
    /// Where its `{` stands in the text.
    pub start: usize,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Object<'a> {
    /// The file's outermost object. `effect` says what comes of a broken file.
    pub fn of(builder: &mut SettingsBuilder, file: &'a File, effect: &str) -> Option<Self> {
        if file.text.trim_start_matches(BOM).trim().is_empty() {
            return None;
        }
        match Self::parse(&file.text) {
            Ok(object) => Some(object),
            Err(error) => {
                builder.reject_file(&file.path, &format!("line {} is not valid JSON, so {effect}", error.line()));
                None
            }
        }
    }

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        let json = text.trim_start_matches(BOM).trim_ascii_start();
        let start = text.len() - json.len();
        Ok(Self { text, start, fields: serde_json::from_str(text.trim_start_matches(BOM))? })
    }

    pub fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |object, key| {
            let raw = object.fields.get(*key)?.get();
            Some(Self {
                text: object.text,
                start: offset_in(object.text, raw),
                fields: serde_json::from_str(raw).ok()?,
            })
        })
    }

    /// The string under `key`, unless it is empty, as an assignment to `name`.
    pub fn found(&self, key: &str, name: &str) -> Option<RawAssignment> {
        let raw = self.fields.get(key)?.get();
        let value = serde_json::from_str::<String>(raw).ok().filter(|value| !value.is_empty())?;
        let before = &self.text[..offset_in(self.text, raw)];
        let line = before.matches('\n').count() as u32 + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() as u32 + 1;
        Some(RawAssignment::new(name, value, Position { line, column }))
    }
}

/// A value that is no object, with the keys that lead to it.
pub(super) struct Leaf {
    pub keys: Vec<String>,
    /// A string's text, or anything else as it is written, without brackets and quotes.
    pub value: String,
    pub is_string: bool,
    pub line: u32,
}

/// The leaves of valid JSON.
pub(super) fn leaves(text: &str) -> Vec<Leaf> {
    const MAX_DEPTH: usize = 8;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(index, _)| index).collect();
    let mut leaves = Vec::new();
    let mut pending = vec![(Vec::new(), text.trim_start_matches(BOM))];
    while let Some((keys, raw)) = pending.pop() {
        if keys.len() < MAX_DEPTH
            && let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw)
        {
            pending.extend(fields.into_iter().rev().map(|(key, field)| ([&keys[..], &[key]].concat(), field.get())));
            continue;
        }
        let start = offset_in(text, raw);
        let line = line_ends.partition_point(|end| *end < start) as u32 + 1;
        leaves.push(match serde_json::from_str(raw) {
            Ok(value) => Leaf { keys, value, is_string: true, line },
            Err(_) => Leaf { keys, value: raw.replace(['[', ']', '"'], ""), is_string: false, line },
        });
    }
    leaves
}

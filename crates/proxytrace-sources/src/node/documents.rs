//! Reads a container runtime's TOML and JSON files.

use proxytrace_core::event::Problem;
use serde_json::Value;

use super::{command_line::absolute, root::Root};
use crate::settings::{Files, glob};

/// A runtime's configuration, and then the files that it imports or that are in `PATH.d/`.
pub fn documents(root: &Root, config: &str, problems: &mut Vec<Problem>) -> Vec<Value> {
    let main = document(root, config, problems);
    let directory = config.rsplit_once('/').map_or("/", |(directory, _)| directory);
    let mut patterns = texts(&main["imports"]);
    patterns.push(format!("{config}.d/*"));
    let mut documents = vec![main];
    for pattern in patterns {
        for path in glob::matching(root, &absolute(&pattern, directory), problems) {
            documents.push(document(root, &path, problems));
        }
    }
    documents
}

/// A TOML or JSON file. One that is missing is empty.
pub fn document(root: &Root, path: &str, problems: &mut Vec<Problem>) -> Value {
    let file = match root.read(path) {
        Ok(Some(file)) => file,
        Ok(None) => return Value::Null,
        Err(problem) => {
            problems.push(problem);
            return Value::Null;
        }
    };
    let parsed =
        if path.ends_with(".json") { serde_json::from_str(&file.text).ok() } else { toml::from_str(&file.text).ok() };
    parsed.unwrap_or_else(|| {
        problems.push(Problem::new(path, "it is not valid, so its registries are unknown"));
        Value::Null
    })
}

/// A string, or the strings of a list.
pub fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

//! The report of a recording of each lab scenario, so that a change to the judging shows in seconds.

use std::{fmt::Write, fs, path::PathBuf};

use proxytrace_core::text::shorten;
use proxytrace_judge::report::Format;
use proxytrace_lab::repository;
use serde_json::{Value, json};

use crate::traces::{Render, assert_file, report};

const WIDTH: usize = 120;

/// The traces in a folder of `tests/data/`.
pub fn traces_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository().join("tests/data").join(folder)).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| path.to_string_lossy().contains(".jsonl")).collect()
}

/// The value on one line, without its empty fields.
fn inline(value: &Value) -> String {
    match value {
        // Some scenarios have lists of thousands of hosts.
        Value::String(text) => shorten(text, 300).escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'"),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let filled = fields.iter().filter(|(_, field)| !is_empty(field));
            filled.map(|(name, field)| format!("{name}={}", inline(field))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == json!([]) || *value == json!(false)
}

/// Writes `label: value` if that fits a line, and otherwise each part of the value below the label.
fn write_field(text: &mut String, indent: usize, label: &str, value: &Value) {
    if is_empty(value) {
        return;
    }
    let line = format!("{:indent$}{label} {}", "", inline(value));
    let parts: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (format!("{name}:"), field)).collect(),
        _ => Vec::new(),
    };
    if line.chars().count() > WIDTH && !parts.is_empty() {
        writeln!(text, "{:indent$}{label}", "").unwrap();
        for (label, part) in parts {
            write_field(text, indent + 2, &label, part);
        }
        return;
    }
    let characters: Vec<char> = line.chars().collect();
    let (first, rest) = characters.split_at(WIDTH.min(characters.len()));
    writeln!(text, "{}", String::from_iter(first).trim_end()).unwrap();
    for piece in rest.chunks(WIDTH - indent - 4) {
        writeln!(text, "{:indent$}    {}", "", String::from_iter(piece).trim_end()).unwrap();
    }
}

fn snapshot(report: &Value) -> String {
    let mut text = String::new();
    write_field(&mut text, 0, "outcome:", &report["summary"]["outcome"]);
    for node in report["nodes"].as_array().unwrap() {
        for (name, words) in node["gap_names"].as_array().unwrap().iter().zip(node["gaps"].as_array().unwrap()) {
            write_field(&mut text, 0, &format!("gap {}:", inline(name)), words);
        }
    }
    for finding in report["findings"].as_array().unwrap() {
        let label = format!("\n{} {}:", inline(&finding["severity"]), inline(&finding["code"]));
        let mut rest = finding.clone();
        rest.as_object_mut().unwrap().retain(|name, _| name != "severity" && name != "code");
        write_field(&mut text, 0, &label, &rest);
    }
    if !report["plan"]["safety"].is_null() {
        write_field(&mut text, 0, "\nplan:", &report["plan"]);
    }
    text
}

#[test]
fn each_recorded_scenario_gives_its_outcome_findings_and_plan() {
    let traces = traces_in("scenarios");
    assert!(traces.len() > 100);
    for path in traces {
        let json = report(&fs::read(&path).unwrap()).render(Format::Json);
        let name = path.file_prefix().unwrap().display();
        assert_file(&format!("tests/data/scenarios/{name}.findings"), &snapshot(&serde_json::from_str(&json).unwrap()));
    }
}

//! Follows a finding's edits, as an operator would.

use serde_json::Value;

use crate::Node;

impl Node {
    pub fn apply(&self, finding: &Value) {
        let edits = finding["fix"]["edits"].as_array().expect("the finding has no fix");
        for edit in edits {
            let path = edit["path"].as_str().unwrap();
            self.write(path, edited(&std::fs::read_to_string(self.path(path)).unwrap_or_default(), edit));
        }
    }
}

pub fn edited(text: &str, edit: &Value) -> String {
    let [name, value, syntax] = ["variable", "value", "syntax"].map(|field| edit[field].as_str().unwrap());
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let index = edit["line"].as_u64().map(|line| line as usize - 1);
    let line = match syntax {
        "unit" => format!("Environment=\"{name}={value}\""),
        "shell" => format!("export {name}={value}"),
        "manifest" => format!("{}value: {value}", lines[index.unwrap()].split("value:").next().unwrap()),
        _ => format!("{name}={value}"),
    };
    match index {
        Some(index) => lines[index] = line,
        None if lines.is_empty() && syntax == "unit" => lines = vec!["[Service]".to_owned(), line],
        None => lines.push(line),
    }
    lines.join("\n") + "\n"
}

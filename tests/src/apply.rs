//! Makes a report's edits, as an operator would.

use serde_json::Value;

use crate::{Node, Report};

impl Node {
    /// Makes the edits of one finding.
    pub fn apply(&self, finding: &Value) {
        self.edit_files(finding["fix"]["edits"].as_array().expect("the finding has no fix"));
    }

    /// Makes the edits of the report's plan.
    pub fn follow(&self, report: &Report) {
        self.edit_files(report.0["plan"]["edits"].as_array().unwrap());
    }

    fn edit_files(&self, edits: &[Value]) {
        // Added lines come last, so that the others' numbers still hold.
        let (changed, added): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit["line"].is_u64());
        for edit in changed.into_iter().chain(added) {
            let Some(path) = edit["path"].as_str() else { continue };
            self.write(path, edited(&std::fs::read_to_string(self.path(path)).unwrap_or_default(), edit));
        }
    }
}

fn edited(text: &str, edit: &Value) -> String {
    let [name, value, syntax] = ["variable", "value", "syntax"].map(|field| edit[field].as_str().unwrap());
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let line = match syntax {
        "unit" => format!("Environment=\"{name}={value}\""),
        "manager" => format!("DefaultEnvironment=\"{name}={value}\""),
        "shell" => format!("export {name}={value}"),
        "manifest" => format!("      value: {value}"),
        "apt" => format!("{name} \"{value}\";"),
        "git" if edit["line"].is_u64() => format!("proxy = {value}"),
        "git" => format!("[http \"{}\"]\nproxy = {value}", name.trim_start_matches("http.").trim_end_matches(".proxy")),
        "sysconfig" => format!("{name}=\"{value}\""),
        _ => format!("{name}={value}"),
    };
    match (edit["line"].as_u64(), syntax) {
        (Some(number), _) => lines[number as usize - 1] = line,
        (None, "manifest") => {
            let env = lines.iter().position(|line| line.trim() == "env:").expect("the manifest has no env");
            lines.insert(env + 1, format!("    - name: {name}\n{line}"));
        }
        (None, "crontab") => lines.insert(0, line),
        (None, "unit") if lines.is_empty() => lines = vec!["[Service]".to_owned(), line],
        (None, _) => lines.push(line),
    }
    lines.join("\n") + "\n"
}

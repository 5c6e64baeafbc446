//! Makes a report's fixes with `fix --apply`, and asks the real readers and a real client what came of them.

use std::collections::BTreeMap;

use proxytrace_core::{target::Target, text::shell_word};
use serde_json::Value;

use crate::{Node, Report, unwrapped};

/// Each watch and audit of a scenario leaves its trace here.
pub(crate) const LAST_TRACE: &str = "/tmp/last.jsonl";

impl Node {
    /// Makes the fixes of the last watch or audit. What proxytrace leaves to a person is done as one would do it.
    #[track_caller]
    pub fn follow(&self, report: &Report) {
        self.apply_last_trace();
        for finding in report.findings().iter().filter(|finding| finding["fix"]["safety"] == "manual") {
            self.edit_by_hand(finding);
        }
    }

    /// Its output. The status is 0 unless the output says what is left.
    #[track_caller]
    fn apply_last_trace(&self) -> String {
        let output = self.run(&format!("proxytrace fix {LAST_TRACE} --apply --yes 2>&1"));
        let is_left = ["left to you", "could be hiding"].iter().any(|words| unwrapped(&output.stdout).contains(words));
        assert!(output.status == 0 || (output.status != 2 && is_left), "{}", output.stdout);
        output.stdout
    }

    /// Makes a finding's edits of variables, one line each.
    pub fn edit_by_hand(&self, finding: &Value) {
        for edit in edits(finding) {
            let path = edit["path"].as_str().unwrap();
            let [name, value] = ["variable", "value"].map(|field| edit[field].as_str().unwrap());
            let text = std::fs::read_to_string(self.path(path)).unwrap_or("[Service]".to_owned());
            let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
            let line = match edit["syntax"].as_str().unwrap() {
                "unit" => format!("Environment=\"{name}={value}\""),
                "shell" => format!("export {name}={value}"),
                _ => format!("{name}={value}"),
            };
            match edit["line"].as_u64() {
                Some(number) => lines[number as usize - 1] = line,
                None => lines.push(line),
            }
            self.write(path, lines.join("\n") + "\n");
        }
    }

    /// Applies whatever can be applied, checks that it heals, and undoes it.
    #[track_caller]
    pub(crate) fn rehearse(&self, report: &Report) {
        let is_automatic = |finding: &&Value| {
            let is_on_node = edits(finding).all(|edit| !edit["path"].as_str().unwrap().starts_with("/proc/"));
            finding["severity"] != "note"
                && finding["fix"]["safety"] != "manual"
                && edits(finding).count() > 0
                && is_on_node
        };
        let findings: Vec<&Value> = report.findings().iter().filter(is_automatic).collect();
        let mut files = BTreeMap::new();
        for edit in findings.iter().flat_map(|finding| edits(finding)) {
            let path = edit["path"].as_str().unwrap();
            files.insert(path, (edit["syntax"].as_str().unwrap(), std::fs::read(self.path(path)).ok()));
        }
        if files.is_empty() {
            return;
        }
        let output = self.apply_last_trace();
        assert!(crate::canary::leak(&output).is_none() && !output.contains("CANARY"), "{output}");
        let read: BTreeMap<&str, Variables> =
            files.iter().map(|(path, (syntax, _))| (*path, self.as_read(syntax, path))).collect();
        for finding in findings {
            for edit in edits(finding) {
                assert!(has_value(&read[edit["path"].as_str().unwrap()], edit), "{edit}\n{read:?}\n{output}");
            }
            if let Some(variables) = finding["settings"][0]["path"].as_str().and_then(|path| read.get(path)) {
                self.check_routes(finding, variables);
            }
        }
        self.sh("proxytrace fix --undo");
        for (path, (_, old)) in files {
            assert_eq!(std::fs::read(self.path(path)).ok(), old, "{path} was not restored");
        }
    }

    /// What the real reader of this file makes of it. Names are in lower case unless they are variables.
    pub fn as_read(&self, syntax: &str, path: &str) -> Variables {
        self.write("/run/read.sh", include_str!("../lab/read.sh"));
        let output = self.sh(&format!("bash /run/read.sh {syntax} {}", shell_word(path)));
        let pairs = output.split('\0').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Real Go, with the variables as they were read, takes the right route to each target.
    fn check_routes(&self, finding: &Value, variables: &Variables) {
        let expected = match finding["code"].as_str().unwrap() {
            "internal-via-proxy" => "direct",
            "external-direct" => "proxy",
            _ => return,
        };
        let is_variables = variables.keys().any(|name| name.to_ascii_lowercase().ends_with("no_proxy"));
        let targets =
            finding["targets"].as_array().unwrap().iter().filter_map(|target| Target::from_authority(target.as_str()?));
        let urls: Vec<String> =
            targets.filter(|target| target.host.is_plain()).map(|target| format!("https://{target}")).collect();
        let names_proxy = variables.keys().any(|name| name.to_ascii_lowercase().ends_with("https_proxy"));
        if !is_variables || urls.is_empty() || (expected == "proxy" && !names_proxy) {
            return;
        }
        let of_proxy = variables.iter().filter(|(name, _)| name.to_ascii_lowercase().ends_with("_proxy"));
        let words: Vec<String> = of_proxy
            .map(|(name, value)| shell_word(&format!("{}={value}", name.trim_start_matches("CONTAINERD_"))))
            .collect();
        let routes = self.sh(&format!("env https_proxy=$PROXY {} goclient route {}", words.join(" "), urls.join(" ")));
        assert!(routes.lines().all(|route| route == expected), "{urls:?} with {words:?}: {routes}");
    }
}

pub type Variables = BTreeMap<String, String>;

fn edits(finding: &Value) -> impl Iterator<Item = &Value> {
    finding["fix"]["edits"].as_array().into_iter().flatten().filter(|edit| edit["path"].is_string())
}

/// A list has each entry that is known, and anything else is the very value.
fn has_value(read: &Variables, edit: &Value) -> bool {
    let [name, value] = ["variable", "value"].map(|field| edit[field].as_str().unwrap());
    let spellings = [name.to_owned(), name.to_ascii_lowercase(), name.to_ascii_lowercase().replace('_', "-")];
    let Some(actual) = spellings.iter().find_map(|name| read.get(name)) else { return false };
    let mut known = value.split(',').filter(|entry| !entry.contains(['$', '%']));
    known.all(|entry| actual.split(',').any(|other| other == entry))
}

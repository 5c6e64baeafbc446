//! Writes a new variable or key in the syntax of its file.

use super::value::NewValue;
use crate::{event::Syntax, text::shell_word};

/// The lines to add, without line endings, indentation or a section's heading. Git's heading is included, because it is
/// a part of the key.
pub fn new_lines(syntax: Syntax, new: &NewValue) -> Vec<String> {
    let name = &new.name;
    let value = new.escaped(syntax);
    let quoted = serde_json::Value::from(value.as_str());
    let line = match syntax {
        Syntax::Unit => format!("Environment=\"{name}={value}\""),
        Syntax::Manager => format!("DefaultEnvironment=\"{name}={value}\""),
        Syntax::Shell if new.has_unknown_pieces => format!("export {name}=\"{value}\""),
        Syntax::Shell => format!("export {name}={}", shell_word(&value)),
        Syntax::Manifest => return vec![format!("- name: {name}"), format!("  value: {quoted}")],
        Syntax::DockerJson => format!("\"{}\": {quoted}", name.to_ascii_lowercase().replace('_', "-")),
        Syntax::DockerClient => format!("\"{}\": {quoted}", name.to_ascii_lowercase().replace("_proxy", "Proxy")),
        Syntax::Sysconfig => format!("{name}={quoted}"),
        Syntax::Apt => format!("{name} {quoted};"),
        Syntax::Git => {
            let url = name.strip_prefix("http.").and_then(|rest| rest.strip_suffix(".proxy"));
            return vec![
                url.map_or("[http]".to_owned(), |url| format!("[http \"{url}\"]")),
                format!("proxy = {quoted}"),
            ];
        }
        Syntax::Kubeconfig => format!("{name}: {quoted}"),
        Syntax::EnvironmentFile
        | Syntax::Pam
        | Syntax::Crontab
        | Syntax::KeyValue
        | Syntax::SnapState
        | Syntax::JavaOption => {
            format!("{name}={value}")
        }
    };
    vec![line]
}

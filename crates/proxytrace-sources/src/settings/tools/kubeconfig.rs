//! Parses `proxy-url` in a kubeconfig, as kubectl does. The key is for one cluster's server.
//!
//! ```text
//! clusters:
//! - cluster: {server: "https://api.example:6443", proxy-url: "http://proxy.example:3128"}
//! ```

use proxytrace_core::{event::Syntax, proxy::Tool, target::Url};

use super::parser::ToolParser;
use crate::settings::{RawAssignment, SettingsBuilder, kubeconfig::clusters, yaml};

pub(super) const PARSER: ToolParser =
    ToolParser { tool: Tool::Kubeconfig, read: |builder, home| read_file(builder, &format!("{home}/.kube/config")) };

const KEY: &str = "proxy-url";

pub(super) fn read_file(builder: &mut SettingsBuilder, path: &str) {
    let Some(file) = builder.read(path) else { return };
    let documents = match yaml::parse(&file.text) {
        Ok(documents) => documents,
        Err(reason) => return builder.reject_file(&file.path, &reason),
    };
    let Some(config) = documents.first() else { return };
    for cluster in clusters(config) {
        let Some(server) = cluster.server.and_then(|server| server.parse::<Url>().ok()) else { continue };
        let Some(node) = cluster.proxy else { continue };
        // The key may stand on the line before its value.
        let has_room_for_key = node.column > KEY.len() as u32;
        let key_line = if has_room_for_key { node.line } else { node.line.saturating_sub(1) };
        builder.mark_understood(&file, key_line..=node.line);
        let value = node.text().unwrap_or_default().to_owned();
        let found = RawAssignment {
            name: KEY.to_owned(),
            value,
            line: node.line,
            column: node.column,
            ..RawAssignment::default()
        };
        builder.add_key(&file, Syntax::Kubeconfig, Tool::Kubeconfig, Some(&server.to_string()), found);
    }
}

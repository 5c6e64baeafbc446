//! Reads what `snap set system proxy.…` stores in `state.json`, as snapd does. The rest of that file is secret.
//!
//! ```text
//! {"data": {"config": {"core": {"proxy": {"https": "http://proxy.example:3128"}}}}}
//! ```

use proxytrace_core::{catalog::SNAPD_STATE, event::Syntax, proxy::Tool};

use super::parser::ToolParser;
use crate::settings::{SettingsBuilder, json::Object};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Snapd, read };

fn read(builder: &mut SettingsBuilder, _: &str) {
    // The rest of the file is state, and its old errors may name any proxy.
    let Some(file) = builder.read_structured(SNAPD_STATE) else { return };
    let state = Object::of(builder, &file, "snapd will not start");
    let Some(options) = state.and_then(|state| state.at(&["data", "config", "core", "proxy"])) else { return };
    for key in ["http", "https", "no-proxy"] {
        if let Some(found) = options.found(key, &format!("proxy.{key}")) {
            builder.add_key(&file, Syntax::SnapState, Tool::Snapd, None, found);
        }
    }
}

//! Reads `/etc/sysconfig/proxy` as zypper does. zypper reads the file itself, so it has the proxy under sudo and in a
//! unit too.
//!
//! ```text
//! PROXY_ENABLED="yes"
//! HTTPS_PROXY="http://proxy.example:3128"
//! ```

use proxytrace_core::{event::Syntax, proxy::Tool};

use super::parser::ToolParser;
use crate::settings::{SettingsBuilder, sysconfig};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Zypper, read };

fn read(builder: &mut SettingsBuilder, _: &str) {
    let Some(sysconfig) = sysconfig::read(builder).filter(|sysconfig| sysconfig.is_enabled) else { return };
    for found in sysconfig.found {
        builder.add_key(&sysconfig.file, Syntax::Sysconfig, Tool::Zypper, None, found);
    }
}

//! zypper reads SUSE's file itself, so it has the proxy under sudo and in a unit too.

use proxytrace_core::{event::Syntax, proxy::Tool};

use super::source::Source;
use crate::settings::{Reader, sysconfig};

pub(super) const SOURCE: Source = Source { tool: Tool::Zypper, read };

fn read(reader: &mut Reader, _: &str) {
    let Some(sysconfig) = sysconfig::read(reader).filter(|sysconfig| sysconfig.is_enabled) else { return };
    for found in sysconfig.found {
        reader.add_key(&sysconfig.file, Syntax::Sysconfig, Tool::Zypper, None, found);
    }
}

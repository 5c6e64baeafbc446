//! Parses SUSE's `/etc/sysconfig/proxy`, as a login's scripts and zypper do.
//!
//! ```text
//! PROXY_ENABLED="yes"
//! HTTPS_PROXY="http://proxy.example:3128"
//! ```

use proxytrace_core::proxy::tool::SYSCONFIG_SWITCH as SWITCH;

use super::{File, RawAssignment, SettingsBuilder, env_file};

const PATH: &str = "/etc/sysconfig/proxy";
const NAMES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];
pub const SWITCHED_OFF: &str = "PROXY_ENABLED is not \"yes\"";

/// The file's assignments, and whether they are switched on.
pub(super) struct Sysconfig {
    pub file: File,
    pub found: Vec<RawAssignment>,
    pub is_enabled: bool,
}

/// `None` also where the file has no switch: elsewhere, the same path may be someone's own environment file.
pub(super) fn read(builder: &mut SettingsBuilder) -> Option<Sysconfig> {
    let file = builder.read_structured(PATH)?;
    let mut found = env_file::parse(&file.text);
    let switch = found.iter().rfind(|found| found.name == SWITCH)?.value.clone();
    let is_enabled = switch.split('#').next().is_some_and(|word| word.trim() == "yes");
    for other in found.iter().filter(|found| !NAMES.contains(&found.name.as_str()) || found.dropped.is_some()) {
        builder.add_other_key(&file, other);
    }
    found.retain(|found| NAMES.contains(&found.name.as_str()) && !found.value.is_empty() && found.dropped.is_none());
    for found in &mut found {
        // Its readers disagree on a comment after a value.
        found.uncertain = found.value.contains(['$', '`', '#']) || switch.contains('#');
    }
    Some(Sysconfig { file, found, is_enabled })
}

/// Whether this is the script that exports the file's values. It is too intricate to follow.
pub fn is_read_by(script: &File) -> bool {
    script.text.contains(PATH) && script.text.contains(&format!("{SWITCH}=*)"))
}

//! Names the scripts in `/etc/profile.d` that set a proxy and that a login skips.

use proxytrace_core::event::Problem;

use super::script::{PROFILE_DIRECTORY, Shell};
use crate::settings::{SettingsBuilder, is_set_aside, mention};

/// Files with these endings in that folder are for other shells.
const OTHER_SHELLS: [&str; 5] = [".csh", ".tcsh", ".zsh", ".fish", "csh.local"];

impl Shell {
    /// Names each file in the profile's folder that sets a proxy, and that no login reads.
    pub fn report_unread_profiles(&self, builder: &mut SettingsBuilder) {
        for name in builder.list(PROFILE_DIRECTORY) {
            let path = format!("{PROFILE_DIRECTORY}/{name}");
            let is_for_other_shell = OTHER_SHELLS.iter().any(|ending| name.ends_with(ending));
            let is_backup = (name.contains(".sh.") && !name.ends_with(".txt")) || is_set_aside(&name);
            if self.sourced.contains(&path) || is_backup || is_for_other_shell || name.starts_with('.') {
                continue;
            }
            let Some(file) = builder.read_structured(&path) else { continue };
            if let Some(line) = mention::lines(&file.text).first() {
                let reason = "it sets a proxy, and a login reads only the files here whose names end in .sh";
                builder.report(Problem::new(file.path, reason).at(*line));
            }
        }
    }
}

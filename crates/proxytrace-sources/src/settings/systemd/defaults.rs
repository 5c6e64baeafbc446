//! The variables that systemd gives to every unit: `DefaultEnvironment=` in `system.conf` and its drop-ins.

use proxytrace_core::event::Problem;

use super::{
    ignored::{self, EnvironmentKey},
    unit_path::{ROOTS, read_drop_ins},
};
use crate::settings::{Files, SettingsBuilder, scripts, unit_file};

const KEY: EnvironmentKey = EnvironmentKey::OF_MANAGER;

pub fn read(builder: &mut SettingsBuilder) {
    let main = ROOTS.iter().find_map(|root| builder.read(&format!("{root}/system.conf")));
    let directories = ROOTS.iter().map(|root| format!("{root}/system.conf.d"));
    for file in main.iter().chain(&read_drop_ins(builder, directories, KEY)) {
        for directive in unit_file::parse(file).iter().filter(|directive| directive.key == KEY.name) {
            if let Some(reason) = directive.unread {
                ignored::record(builder, file, directive, KEY, reason);
            } else if directive.section != "Manager" {
                ignored::record(builder, file, directive, KEY, "it is not in a [Manager] section");
            } else if directive.text().is_empty() {
                builder.trust.retain(|_| false);
                ignored::cancel_from(builder, 0, "a later, empty DefaultEnvironment= resets it");
            } else {
                builder.add(file, KEY.syntax, directive.assignments());
            }
        }
    }
}

/// The problems with boot scripts that may give systemd a proxy, as with `systemctl set-environment`.
pub fn unread_defaults(files: &dyn Files) -> Vec<Problem> {
    let mut builder = SettingsBuilder::new(files);
    for path in ["/etc/rc.local", "/etc/rc.d/rc.local"] {
        let Some(file) = builder.read_structured(path) else { continue };
        if file.text.contains("-environment") {
            let reason = "it may give units a proxy, and proxytrace does not follow scripts";
            scripts::report_proxies(&mut builder, &file, reason);
        }
    }
    builder.problems
}

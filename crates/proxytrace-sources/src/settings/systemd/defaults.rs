//! The variables that systemd gives to every unit: `DefaultEnvironment=` in `system.conf` and its drop-ins.

use proxytrace_core::event::Problem;

use super::{
    ignored::{self, EnvironmentKey},
    unit_path::{ROOTS, read_drop_ins},
};
use crate::settings::{Files, Reader, scripts, unit_file};

const KEY: EnvironmentKey = EnvironmentKey::OF_MANAGER;

pub fn read(reader: &mut Reader) {
    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system.conf")));
    let directories = ROOTS.iter().map(|root| format!("{root}/system.conf.d"));
    for file in main.iter().chain(&read_drop_ins(reader, directories, KEY)) {
        for directive in unit_file::parse(file).iter().filter(|directive| directive.key == KEY.name) {
            if let Some(reason) = directive.unread {
                ignored::record(reader, file, directive, KEY, reason);
            } else if directive.section != "Manager" {
                ignored::record(reader, file, directive, KEY, "it is not in a [Manager] section");
            } else if directive.text().is_empty() {
                ignored::cancel_from(reader, 0, "a later, empty DefaultEnvironment= resets it");
            } else {
                reader.add(file, KEY.syntax, directive.assignments());
            }
        }
    }
}

/// The problems with boot scripts that may give systemd a proxy, as with `systemctl set-environment`.
pub fn unread_defaults(files: &dyn Files) -> Vec<Problem> {
    let mut reader = Reader::new(files);
    for path in ["/etc/rc.local", "/etc/rc.d/rc.local"] {
        let Some(file) = reader.read_structured(path) else { continue };
        if file.text.contains("-environment") {
            let reason = "it may give units a proxy, and proxytrace does not follow scripts";
            scripts::report_proxies(&mut reader, &file, reason);
        }
    }
    reader.problems
}

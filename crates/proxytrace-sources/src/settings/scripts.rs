//! Files that give a consumer variables, and that no parser follows. They are only searched for a proxy.

use proxytrace_core::event::Problem;

use super::{File, SettingsBuilder, mention};

/// Names each line of this script that gives a proxy a value of its own.
pub fn report_proxies(builder: &mut SettingsBuilder, file: &File, reason: &str) {
    let lines: Vec<&str> = file.text.lines().collect();
    for number in mention::lines(&file.text) {
        // Such a line hands on a value that comes from elsewhere.
        let only_copies =
            lines.get(number as usize - 1).is_some_and(|line| line.contains('$') && !line.contains("://"));
        if !only_copies {
            builder.report(Problem::new(&file.path, reason).at(number));
        }
    }
}

/// Like [`report_proxies`], for a file that may not exist.
pub fn search(builder: &mut SettingsBuilder, path: &str, reason: &str) {
    if let Some(file) = builder.read_structured(path) {
        report_proxies(builder, &file, reason);
    }
}

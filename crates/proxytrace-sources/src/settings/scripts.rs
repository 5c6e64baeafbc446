//! Files that give a consumer variables, and that no parser follows. They are only searched for a proxy.

use proxytrace_core::event::Problem;

use super::{File, Reader, mention};

/// Names each line of this script that gives a proxy a value of its own.
pub fn report_proxies(reader: &mut Reader, file: &File, reason: &str) {
    let lines: Vec<&str> = file.text.lines().collect();
    for number in mention::lines(&file.text) {
        // Such a line hands on a value that comes from elsewhere.
        let only_copies =
            lines.get(number as usize - 1).is_some_and(|line| line.contains('$') && !line.contains("://"));
        if !only_copies {
            reader.report(Problem::new(&file.path, reason).at(number));
        }
    }
}

/// Like [`report_proxies`], for a file that may not exist.
pub fn search(reader: &mut Reader, path: &str, reason: &str) {
    if let Some(file) = reader.read_structured(path) {
        report_proxies(reader, &file, reason);
    }
}

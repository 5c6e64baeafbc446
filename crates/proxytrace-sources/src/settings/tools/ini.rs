//! Parses sections of `key = value`, as pip and dnf do: comments are whole lines, and an indented line
//! continues a value.
//!
//! ```text
//! [main]
//! proxy = http://proxy.example:3128
//! ```

use crate::settings::{File, RawAssignment, SettingsBuilder, indent};

pub struct Section {
    pub name: String,
    pub entries: Vec<RawAssignment>,
}

impl Section {
    pub fn get(&self, key: &str) -> Option<&RawAssignment> {
        self.entries.iter().rfind(|entry| entry.name == key)
    }
}

/// The sections of `text`, which is the file's. A broken file has none, and is reported.
pub(super) fn read(builder: &mut SettingsBuilder, file: &File, text: &str, delimiters: &[char]) -> Vec<Section> {
    let sections = match parse(text, delimiters) {
        Ok(sections) => sections,
        Err(line) => {
            builder.reject_file(&file.path, &format!("line {line} is neither a [section] nor a key in one"));
            return Vec::new();
        }
    };
    for section in &sections {
        // The caller handles the last `proxy` of a section, which overrides the earlier ones.
        let last = section.get("proxy");
        for entry in section.entries.iter().filter(|entry| Some(*entry) != last) {
            if entry.name == "proxy" {
                builder.mark_understood(file, entry.lines());
            } else {
                builder.add_other_key(file, entry);
            }
        }
    }
    sections
}

fn parse(text: &str, delimiters: &[char]) -> Result<Vec<Section>, u32> {
    let mut sections: Vec<Section> = Vec::new();
    let mut indent_of_key = 0;
    for (whole, line) in text.lines().zip(1..) {
        let content = whole.trim();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let indent = indent(whole);
        let open = sections.last_mut().and_then(|section| section.entries.last_mut());
        if indent > indent_of_key
            && let Some(entry) = open
        {
            entry.more_lines = line - entry.line;
            if !entry.value.is_empty() {
                entry.value.push('\n');
            }
            entry.value += content;
        } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            sections.push(Section { name: name.to_owned(), entries: Vec::new() });
        } else {
            let (key, value) = content.split_once(delimiters).ok_or(line)?;
            let value = value.trim_start();
            let entry =
                RawAssignment::in_line(&key.trim_end().to_ascii_lowercase(), value.to_owned(), whole, value, line);
            sections.last_mut().ok_or(line)?.entries.push(entry);
            indent_of_key = indent;
        }
    }
    Ok(sections)
}

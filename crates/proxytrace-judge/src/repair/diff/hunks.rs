//! The lines of a unified diff.

use anstyle::{AnsiColor, Style};
use proxytrace_core::text::is_terminal_control;

pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ADDED: Style = AnsiColor::Green.on_default();

pub fn span(lines: &std::ops::Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

pub fn marked(sign: char, style: Style, line: &str, mask: impl Fn(&str) -> String) -> String {
    let content = line.trim_end_matches(['\r', '\n']);
    let end = match &line[content.len()..] {
        "\r\n" => "\r\n",
        end if end.ends_with('\n') => "\n",
        _ => "\n\\ No newline at end of file\n",
    };
    let masked = mask(content);
    let shown: String = masked
        .chars()
        .map(|c| if c != '\t' && is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect();
    format!("{style}{sign}{shown}{style:#}{end}")
}

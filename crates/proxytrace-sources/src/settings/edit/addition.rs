//! Finds the place for a variable or key that a file lacks.

use proxytrace_core::{
    edit::{NewValue, new_lines},
    event::Syntax,
};

use super::splice::{Splice, line_end, offset, offset_after_bom};
use crate::settings::{File, cron, env_file, json::Object, manifest, shell, unit_file, yaml};

/// Adds the variable or key. `None` where the file has no place for it.
pub fn add(text: &str, syntax: Syntax, new: &NewValue) -> Option<Splice> {
    if !new.is_safe_to_write() {
        return None;
    }
    let lines = new_lines(syntax, new);
    match syntax {
        Syntax::Unit => Some(in_section(text, "Service", lines)),
        Syntax::Manager => Some(in_section(text, "Manager", lines)),
        // Their readers would take a carriage return into the value.
        Syntax::Shell | Syntax::Pam => Some(at_end(text, &lines, "\n")),
        Syntax::EnvironmentFile | Syntax::Apt | Syntax::Git => Some(at_end(text, &lines, line_end(text))),
        Syntax::Sysconfig => in_sysconfig(text, new).or(Some(at_end(text, &lines, "\n"))),
        Syntax::Crontab => Some(before_line(text, &lines, cron::is_job)),
        Syntax::KeyValue => Some(in_main_section(text, &lines)),
        Syntax::DockerJson => in_object(text, &["proxies"], &lines[0]),
        Syntax::DockerClient => in_object(text, &["proxies", "default"], &lines[0]),
        Syntax::Manifest => in_manifest(text, new, &lines),
        Syntax::Kubeconfig | Syntax::SnapState | Syntax::JavaOption => None,
    }
}

fn joined(lines: &[String], end: &str) -> String {
    lines.iter().map(|line| format!("{line}{end}")).collect()
}

fn at_end(text: &str, lines: &[String], end: &str) -> Splice {
    let start = if text.is_empty() || text.ends_with('\n') { "" } else { end };
    Splice::insertion(text.len(), format!("{start}{}", joined(lines, end)))
}

fn in_section(text: &str, section: &str, mut lines: Vec<String>) -> Splice {
    // A key after the last line shows which section is open there.
    let last = unit_file::parse(&File::new("", format!("{text}\nKey="), 0)).pop();
    if last.is_none_or(|directive| directive.section != section) {
        lines.insert(0, format!("[{section}]"));
    }
    at_end(text, &lines, line_end(text))
}

/// Before the first line that `is_next`, or else at the end.
fn before_line(text: &str, lines: &[String], is_next: impl FnMut(&str) -> bool) -> Splice {
    let Some(index) = text.lines().position(is_next) else { return at_end(text, lines, line_end(text)) };
    let start = text.split_inclusive('\n').take(index).map(str::len).sum();
    Splice::insertion(start, joined(lines, line_end(text)))
}

/// At the end of the section that is for all commands. In some files that is the one without a heading.
fn in_main_section(text: &str, lines: &[String]) -> Splice {
    let is_main = |line: &str| {
        ["[main]", "[global]"].iter().any(|heading| line.contains(heading) && !line.starts_with(['#', ';']))
    };
    let mut is_inside = !text.lines().any(is_main);
    before_line(text, lines, |line| {
        let ends_it = is_inside && line.starts_with('[');
        is_inside |= is_main(line);
        ends_it
    })
}

/// The file comes with a line for each name, and an empty value.
fn in_sysconfig(text: &str, new: &NewValue) -> Option<Splice> {
    let found = env_file::parse(text).into_iter().rfind(|found| found.name == new.name && found.dropped.is_none())?;
    let start = offset(text, found.line, found.column)?;
    let length = shell::word_length(text[start..].lines().next().unwrap_or_default());
    Some(Splice { range: start..start + length, text: format!("\"{}\"", new.value) })
}

/// As the first member, spaced like the one that is first now.
fn in_object(text: &str, path: &[&str], member: &str) -> Option<Splice> {
    let inside = Object::parse(text).ok()?.at(path)?.start + 1;
    let rest = text[inside..].trim_start();
    let space = &text[inside..text.len() - rest.len()];
    let comma = if rest.starts_with('}') { "" } else { "," };
    Some(Splice::insertion(inside, format!("{space}{member}{comma}")))
}

fn in_manifest(text: &str, new: &NewValue, lines: &[String]) -> Option<Splice> {
    let documents = yaml::parse(text).ok()?;
    let container = manifest::main_container(documents.first()?)?;
    let start_of = |node: &yaml::Node| offset_after_bom(text, node.line, node.column);
    let object = serde_json::json!({"name": new.name, "value": new.value});
    let Some(variables) = container.at(&["env"]) else {
        let start = start_of(container)?;
        if text[start..].starts_with('{') {
            return Some(Splice::insertion(start + 1, format!("\"env\": [{object}], ")));
        }
        // The first key shares its line with a dash.
        let key = start_of(container.keys().nth(1)?)?;
        return Some(before_block(text, key, &[&["env:".to_owned()], lines].concat()));
    };
    let is_sibling = |item: &&std::rc::Rc<yaml::Node>| {
        item.text_at(&["name"]).is_some_and(|name| name.eq_ignore_ascii_case(&new.name))
    };
    // The new variable goes beside its other spelling, where the variables that it refers to are defined.
    let next = variables.items().iter().find(is_sibling).or(variables.items().first());
    let list = start_of(variables)?;
    let Some(next) = next else {
        if !text[list..].starts_with('[') {
            return None;
        }
        return Some(Splice::insertion(list + 1, object.to_string()));
    };
    let before = text[..start_of(next)?].trim_end();
    match before.strip_suffix('-') {
        Some(before_dash) => Some(before_block(text, before_dash.len(), lines)),
        None => Some(Splice::insertion(start_of(next)?, format!("{object}, "))),
    }
}

/// Before the line whose content starts at `start`, and with the same indentation.
fn before_block(text: &str, start: usize, lines: &[String]) -> Splice {
    let line_start = text[..start].trim_end_matches(' ').len();
    let indented: Vec<String> = lines.iter().map(|line| format!("{}{line}", &text[line_start..start])).collect();
    Splice::insertion(line_start, joined(&indented, line_end(text)))
}

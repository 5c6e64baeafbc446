//! A change to a file as a unified diff. It has no context, and its own lines are masked: a file holds other secrets.

use anstyle::{AnsiColor, Style};
use similar::{Algorithm, capture_diff_slices, group_diff_ops};

use super::layout::BOLD;
use crate::{
    proxy::{Purpose, login, login::MASK},
    text::{is_active, printable},
};

const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const SECRET_WORDS: [&str; 5] = ["pass", "pwd", "secret", "token", "login"];

/// `None` is no file. `patch -p1` at the node's root takes it, unless something was masked.
pub fn unified(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    let path = printable(path);
    let source = if old.is_some() { format!("a{path}") } else { "/dev/null".to_owned() };
    let result = if new.is_some() { format!("b{path}") } else { "/dev/null".to_owned() };
    let mut text = format!("{BOLD}--- {source}{BOLD:#}\n{BOLD}+++ {result}{BOLD:#}\n");
    let [old, new] = [old, new].map(|text| text.unwrap_or_default().split_inclusive('\n').collect::<Vec<_>>());
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), 0) {
        let (first, last) = (hunk[0], hunk[hunk.len() - 1]);
        let removed = first.old_range().start..last.old_range().end;
        let added = first.new_range().start..last.new_range().end;
        let heading = heading(&old[..removed.start]).filter(|_| !removed.is_empty()).unwrap_or_default();
        text += &format!("@@ -{} +{} @@{heading}\n", span(&removed), span(&added));
        text.extend(old[removed].iter().map(|line| marked('-', REMOVED, line)));
        text.extend(new[added].iter().map(|line| marked('+', ADDED, line)));
    }
    text
}

fn span(lines: &std::ops::Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// In a manifest, the variable's name is on the line above its value.
fn heading(before: &[&str]) -> Option<String> {
    let name = before.last()?.trim().strip_prefix("- name: ")?;
    Purpose::of(name).map(|_| format!(" {name}"))
}

fn marked(sign: char, style: Style, line: &str) -> String {
    let content = line.trim_end_matches(['\r', '\n']);
    let end = match &line[content.len()..] {
        "\r\n" => "\r\n",
        end if end.ends_with('\n') => "\n",
        _ => "\n\\ No newline at end of file\n",
    };
    let masked = without_secrets(content);
    let shown: String = masked
        .chars()
        .map(|c| if c != '\t' && is_active(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect();
    format!("{style}{sign}{shown}{style:#}{end}")
}

fn without_secrets(line: &str) -> String {
    let line = without_logins(line);
    let (code, comment) = line.split_at(line.find(" #").or(line.find(" //")).unwrap_or(line.len()));
    let is_secret =
        comment.contains('=') || SECRET_WORDS.iter().any(|word| comment.to_ascii_lowercase().contains(word));
    let comment = if is_secret { &format!(" # {MASK}") } else { comment };
    without_other_values(code) + comment
}

/// From each URL's scheme to its last `@`, as far as that may be a login.
fn without_logins(line: &str) -> String {
    let starts = line.match_indices("://").map(|(index, _)| index + "://".len());
    let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([line.len()]).collect();
    let mut text = String::new();
    for bounds in bounds.windows(2) {
        let (part, rest) = (&line[bounds[0]..bounds[1]], &line[bounds[0]..]);
        let start = if bounds[0] == 0 { start_without_scheme(part) } else { Some(0) };
        let Some(start) = start else {
            text += part;
            continue;
        };
        let value = part[start..].split(|c: char| c.is_whitespace() || "\"'".contains(c)).next().unwrap_or_default();
        let is_cut =
            login::may_be_cut(value.trim_end_matches([',', ';'])) && (rest.contains('@') || line.ends_with('\\'));
        match part.rfind('@') {
            Some(_) if !value.contains('@') && !login::is_cut(value, &part[start + value.len()..]) => text += part,
            Some(at) => text += &format!("{}{MASK}{}", &part[..start], &part[at..]),
            // A password may hold a scheme, or go on in the next line.
            None if is_cut && bounds[0] > 0 => text += MASK,
            None => text += part,
        }
    }
    text
}

/// Where a login starts that has no scheme before it: after the key.
fn start_without_scheme(part: &str) -> Option<usize> {
    let before = &part[..part.rfind('@')?];
    let key = before.to_ascii_lowercase().find("proxy").or(before.find("value:")).unwrap_or(0);
    let key_end = before[key..].find(['=', ' ', '\t']).map_or(0, |length| key + length);
    Some(before.len() - before[key_end..].trim_start_matches(['=', ' ', '\t', '"', '\'']).len())
}

/// A line may set other things too. From the first of those to the next proxy setting, only the name is shown.
fn without_other_values(code: &str) -> String {
    let mut text = String::new();
    let mut is_hiding = false;
    for piece in code.split_inclusive([' ', '\t', '{', ';']).flat_map(|word| word.split_inclusive("\",")) {
        let word = piece.trim_start_matches("Default").trim_start_matches("Environment=");
        let name = word.split_once('=').or(word.split_once("\":")).map(|(name, _)| name);
        match name {
            Some(name) if is_proxy_name(name) => is_hiding = false,
            Some(name) if !is_hiding => {
                is_hiding = true;
                text += &format!("{}{MASK} ", &piece[..piece.len() - word.len() + name.len() + 1]);
            }
            _ => {}
        }
        if !is_hiding {
            text += piece;
        }
    }
    if is_hiding { text.trim_end().to_owned() } else { text }
}

/// Whether it is a proxy's variable or key, a loop's variable, or a key that only holds others.
fn is_proxy_name(name: &str) -> bool {
    let name = name.trim_matches(['"', '\'']).to_ascii_lowercase();
    let is_secret = SECRET_WORDS.iter().any(|word| name.contains(word)) || name.contains("auth");
    let is_holder = ["", "default", "env", "name", "value"].contains(&name.as_str());
    !is_secret && (name.contains("prox") || name.starts_with('$') || is_holder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_all_but_its_secrets() {
        for (line, expected) in [
            ("export NO_PROXY=\"a,$(hostname -i)\" # ask admin@corp", None),
            ("export https_proxy=http://proxy.corp:3128 # ask admin@corp", None),
            ("Acquire::http::Proxy \"http://proxy:3128\";", None),
            ("\tproxy = http://[::1]:3128", None),
            ("      value: localhost,.svc", None),
            (
                "export a_proxy=http://u:p w@x@p:1 b_proxy=http://u:q@p:1",
                Some("export a_proxy=http://***@p:1 b_proxy=http://***@p:1"),
            ),
            ("proxy = u:p=w@p:1", Some("proxy = ***@p:1")),
            ("https_proxy=http://u:pa\\", Some("https_proxy=http://***")),
            ("Environment=\"K=a b\" \"NO_PROXY=a\" T=c", Some("Environment=\"K=*** \"NO_PROXY=a\" T=***")),
            ("NO_PROXY=a # the password is b", Some("NO_PROXY=a # ***")),
            (r#"{"auths":{"a":{"auth":"b"}},"proxies":{"noProxy":"a"}}"#, Some(r#"{"auths"*** "noProxy":"a"}}"#)),
        ] {
            assert_eq!(without_secrets(line), expected.unwrap_or(line));
        }
    }
}

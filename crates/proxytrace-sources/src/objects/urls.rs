//! Finds the URLs in a workload's arguments, variables and files. Only the scheme, host and port of each is kept.

use proxytrace_core::{
    objects::{Dial, DialCertainty},
    target::Url,
    text::distinct,
};

use crate::settings::mention;

/// A longer text is data, and names no server of the workload.
const LONGEST_TEXT: usize = 256 << 10;
const NO_SERVER_WORDS: [&str; 12] = [
    "listen",
    "listeners",
    "advertise",
    "advertised",
    "external",
    "public",
    "redirect",
    "callback",
    "origin",
    "origins",
    "xmlns",
    "schema",
];

/// `source` says what holds the text.
pub fn dials(text: &str, source: &str, certainty: DialCertainty) -> Vec<Dial> {
    if text.len() > LONGEST_TEXT || !text.contains("://") {
        return Vec::new();
    }
    let urls = text
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']) && !line.trim_start().starts_with("//"))
        .flat_map(in_line);
    distinct(urls).into_iter().map(|url| Dial { url, source: source.to_owned(), certainty }).collect()
}

fn in_line(line: &str) -> Vec<Url> {
    // These name a proxy, or the workload itself to others.
    let is_no_server = |before: &str| {
        let name =
            before.trim_end_matches(['"', '\'', ' ', '=', ':']).rsplit([' ', '"', ',']).next().unwrap_or_default();
        names_no_server(name)
    };
    let starts: Vec<usize> = ["http://", "https://", "ws://", "wss://"]
        .iter()
        .flat_map(|scheme| line.match_indices(scheme))
        .map(|(start, _)| start)
        .collect();
    let mut urls = Vec::new();
    for start in starts.iter().copied().filter(|start| !is_no_server(&line[..*start])) {
        let next = starts.iter().copied().filter(|other| *other > start).min().unwrap_or(line.len());
        urls.extend(origin(&line[start..next]));
    }
    urls
}

/// Whether a variable, a flag or a key of this name holds a URL that the workload does not dial.
pub fn names_no_server(name: &str) -> bool {
    mention::is_outbound_name(name) || words_of(name).iter().any(|word| NO_SERVER_WORDS.contains(&word.as_str()))
}

/// The words of a name such as `PUBLIC_URL`, `--listen-address` or `externalURL`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (previous, c) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if previous.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(|c: char| !c.is_alphabetic()).map(str::to_owned).collect()
}

/// `None` unless the host is certain. A delimiter in a password would leave a piece of that in the host's place.
fn origin(text: &str) -> Option<Url> {
    let (scheme, rest) = text.split_once("://")?;
    // A WebSocket is routed as the request that opens it.
    let scheme = scheme.replace("ws", "http");
    let end = rest.find(|c: char| c.is_whitespace() || "/?#\"'`,;<>()|&\\".contains(c)).unwrap_or(rest.len());
    if rest[end..].contains('@') || rest[end..].starts_with('(') {
        return None;
    }
    let authority = rest[..end].rsplit('@').next()?;
    let url: Url = format!("{scheme}://{authority}").parse().ok()?;
    let is_placeholder = authority.contains(char::is_uppercase);
    if url.target.host.is_plain() && !is_placeholder { Some(url) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certain_host_is_kept() {
        for (text, expected) in [
            ("--backend=https://stock:8081/a?token=b", "https://stock:8081"),
            ("http://bob:secret@a,https://b.example", "http://a https://b.example"),
            ("https://secret/x@host/", ""),
            ("https://bob:1234 5@host/", ""),
            ("http://$(HOST):80 http://${A} http://HOST", ""),
            ("--advertise-client-urls=http://etcd:2379", ""),
            ("--republic=ws://a --externalURL=https://b", "http://a"),
            ("# see https://a.example", ""),
        ] {
            let urls: Vec<String> =
                dials(text, "", DialCertainty::Given).iter().map(|dial| dial.url.to_string()).collect();
            assert_eq!(urls.join(" "), expected, "{text}");
        }
    }
}

//! Reads requests to an HTTP proxy, and its replies. A head may be cut off anywhere.

use std::net::Ipv6Addr;

use super::{Verdict, challenge, phrase::common_words};
use crate::{
    catalog::filters::FILTERS,
    dialect::Client,
    event::{Outcome, Protocol, Reply, Request, RequestFlaw},
    target::{Host, Target, Url},
};

/// Whether the head's last line has arrived.
fn is_complete(head: &[u8]) -> bool {
    head.windows(3).any(|window| window == b"\n\r\n") || head.windows(2).any(|window| window == b"\n\n")
}

/// Skips the interim (1xx) heads of a reply. Returns the rest of the reply, and the last head that was skipped.
fn after_interim(mut reply: &[u8]) -> (&[u8], Option<Reply>) {
    let mut interim = None;
    while let Some(status) = status_of(reply) {
        let first = Reply { status, ..Reply::default() };
        if !first.is_interim() {
            break;
        }
        let is_end = |end: &usize| reply[..*end].ends_with(b"\n\r\n") || reply[..*end].ends_with(b"\n\n");
        reply = &reply[(1..=reply.len()).find(is_end).unwrap_or(reply.len())..];
        interim = Some(first);
    }
    (reply, interim)
}

fn status_of(head: &[u8]) -> Option<u16> {
    let line = head.split(|byte| matches!(byte, b'\r' | b'\n')).next()?;
    let word = line.strip_prefix(b"HTTP/")?.split(|byte| *byte == b' ').nth(1)?;
    str::from_utf8(word).ok()?.parse().ok()
}

/// Whether the head with the final status has arrived whole.
pub fn has_final_head(reply: &[u8]) -> bool {
    is_complete(after_interim(reply).0)
}

/// Whether the reply has a 2xx status, and breaks off inside its final head. No client can use such a reply.
pub fn is_unfinished(reply: &[u8]) -> bool {
    let (head, _) = after_interim(reply);
    !is_complete(head) && matches!(status_of(head), Some(200..300))
}

/// The request, and whether it carries credentials for the proxy. Returns `None` until the target or the whole first
/// line has arrived.
pub fn request(head: &[u8]) -> Option<(Request, bool)> {
    let (line, headers) = split_head(head);
    let (method, rest) = line.split_once(' ')?;
    let (protocol, mut target, flaw) = if method == "CONNECT" {
        (Protocol::Connect, target_of_connect(rest), flaw_of_connect(rest))
    } else {
        (Protocol::Http, target_of_uri(rest), flaw_of_uri(rest))
    };
    if matches!(flaw, Some(RequestFlaw::LocalSocket | RequestFlaw::UrlAsTarget | RequestFlaw::IncompleteTarget)) {
        target = None;
    }
    let is_whole_line = head.contains(&b'\n') && rest.contains(" HTTP/");
    if target.is_none() && !is_whole_line {
        return None;
    }
    let client = header(&headers, "user-agent").and_then(Client::from_user_agent);
    // A header with a long token may be cut off and fail to parse, so search the bytes for its name.
    let name = b"\nproxy-authorization:";
    let credentials = head.windows(name.len()).any(|window| window.eq_ignore_ascii_case(name));
    Some((Request { protocol, target, client, flaw }, credentials))
}

/// `rest` is what follows the method.
fn target_of_connect(rest: &str) -> Option<Target> {
    // Several clients send an IPv6 address without its brackets.
    let (host, port) = rest.rsplit_once(' ')?.0.rsplit_once(':')?;
    Target::from_authority(&format!("{}:{port}", Host::new(host).bracketed()))
}

/// `rest` is what follows the method.
fn flaw_of_connect(rest: &str) -> Option<RequestFlaw> {
    let (asked, _) = rest.rsplit_once(" HTTP/")?;
    if is_local_socket(asked) {
        return Some(RequestFlaw::LocalSocket);
    }
    if asked.contains(":/") || asked.contains(":%2F") || asked.contains('@') {
        return Some(RequestFlaw::UrlAsTarget);
    }
    match asked.rsplit_once(':') {
        None | Some(("", _) | (_, "")) => Some(RequestFlaw::IncompleteTarget),
        Some((host, _)) if host.parse::<Ipv6Addr>().is_ok() => Some(RequestFlaw::BareIpv6),
        Some(_) => None,
    }
}

/// `rest` is what follows the method.
fn flaw_of_uri(rest: &str) -> Option<RequestFlaw> {
    let (scheme, after_scheme) = rest.split_once("://")?;
    if scheme.ends_with("unix") || is_local_socket(after_scheme) {
        return Some(RequestFlaw::LocalSocket);
    }
    if after_scheme.starts_with(':') && !after_scheme.contains('@') {
        return Some(RequestFlaw::IncompleteTarget);
    }
    if scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("wss") {
        return Some(RequestFlaw::NoTunnel);
    }
    None
}

/// Go escapes the slashes and the `@` of what it takes for a host.
fn is_local_socket(asked: &str) -> bool {
    ["unix:", "unix-abstract:", "/", "%2F", "%2f", "@", "%40"].iter().any(|start| asked.starts_with(start))
}

/// `rest` is what follows the method.
fn target_of_uri(rest: &str) -> Option<Target> {
    let uri = rest.rsplit_once(" HTTP/").map_or(rest, |(uri, _)| uri);
    let (_, after_scheme) = rest.split_once("://")?;
    let end = rest.len() - after_scheme.len() + after_scheme.find(['/', ' ', '?'])?;
    // The path may hold an `@` of its own, unless the URL has a login too.
    let is_cut_at_space = uri[end.min(uri.len())..].starts_with(' ');
    let origin = if rest[..end].contains('@') || is_cut_at_space { uri } else { &rest[..end] };
    let (scheme, after_scheme) = origin.split_once("://")?;
    let default_port = match scheme.to_ascii_lowercase().as_str() {
        "http" | "ws" => 80,
        "https" | "wss" => 443,
        "ftp" => 21,
        _ => return None,
    };
    let Url { target, .. } = format!("http://{after_scheme}").parse().ok()?;
    Some(Target::new(target.host, target.port.unwrap_or(default_port)))
}

/// What a proxy's reply shows. Returns `None` while too little has arrived to tell. `is_all` says that no more will
/// arrive.
pub fn reply(head: &[u8], protocol: Protocol, is_all: bool) -> Option<Verdict> {
    let (head, interim) = after_interim(head);
    if !b"HTTP/".starts_with(&head[..head.len().min(5)]) {
        return Some(Verdict::WRONG_PROTOCOL);
    }
    if !is_all && !is_complete(head) {
        return None;
    }
    if interim.is_some() && status_of(head).is_none_or(|status| status < 100) {
        return Some(Verdict { outcome: Outcome::Unknown, reply: interim });
    }
    let (line, headers) = split_head(head);
    let mut words = line.splitn(3, ' ').skip(1);
    let Some(status) = words.next().and_then(|word| word.parse::<u16>().ok()) else {
        return Some(Verdict::WRONG_PROTOCOL);
    };
    let says = |phrase: &[u8]| head.windows(phrase.len()).any(|window| window == phrase);
    if status == 400 && (says(b"HTTP request to an HTTPS server") || says(b"was sent to HTTPS port")) {
        return Some(Verdict::WRONG_PROTOCOL);
    }

    let error = error_of(&headers);
    let server = header(&headers, "server").unwrap_or_default().to_ascii_lowercase();
    let is_proxy_server = FILTERS.iter().filter_map(|filter| filter.server).any(|name| server.starts_with(name));
    let is_own_error = match protocol {
        Protocol::Connect => !(200..300).contains(&status),
        _ => status == 407 || (status >= 400 && (error.is_some() || is_proxy_server)),
    };
    let outcome = match status {
        _ if !is_own_error => Outcome::Served,
        401 | 407 => Outcome::AuthRequired,
        _ => Outcome::Denied,
    };
    let mut reply = Reply { status, ..Reply::default() };
    if is_own_error {
        reply.reason = words.next().and_then(words_only);
        reply.error = error;
    } else if reply.may_be_block_page() {
        reply.from_origin = was_passed_on(&headers);
    }
    if status == 407 {
        reply.login = challenge::offer(head).map(Box::new);
    }
    Some(Verdict { outcome, reply: Some(reply) })
}

/// A proxy adds `Via` to what it passes on (RFC 9110, 7.6.3).
fn was_passed_on(headers: &[httparse::Header]) -> bool {
    error_of(headers).is_none() && header(headers, "via").is_some()
}

/// The name that a proxy gives to an error of its own.
fn error_of(headers: &[httparse::Header]) -> Option<String> {
    let error = match header(headers, "x-squid-error") {
        Some(error) => error,
        None => header(headers, "proxy-status")?.split("error=").nth(1)?,
    };
    words_only(error.split([' ', ';', ',']).next()?)
}

/// Like [`reply`], for a plain request to `asked`.
pub fn reply_to_plain(head: &[u8], asked: Option<&Target>, is_all: bool) -> Option<Verdict> {
    let mut verdict = reply(head, Protocol::Http, is_all)?;
    let (Some(reply), Some(asked)) = (&mut verdict.reply, asked) else { return Some(verdict) };
    let (head, _) = after_interim(head);
    if reply.is_temporary_redirect() {
        reply.from_origin |= redirects_within_site(head, &asked.host);
    } else if matches!(reply.status, 301 | 308) {
        let (_, headers) = split_head(head);
        reply.leaves_site = header(&headers, "location").is_some() && !redirects_within_site(head, &asked.host);
        reply.from_origin = reply.leaves_site && was_passed_on(&headers);
    }
    Some(verdict)
}

/// Whether the `Location` is relative, or has the same registered domain as the host that was asked.
pub fn redirects_within_site(head: &[u8], asked: &Host) -> bool {
    let (_, headers) = split_head(head);
    let Some(location) = header(&headers, "location") else { return false };
    let before_query = location.split(['?', '#']).next().unwrap_or(location);
    let Some((_, rest)) = before_query.split_once("//") else { return true };
    let Some(next) = rest.split('/').next().and_then(Target::from_authority) else { return false };
    match (next.host.name(), asked.name()) {
        (Some(next), Some(asked)) => psl::domain_str(next).unwrap_or(next) == psl::domain_str(asked).unwrap_or(asked),
        _ => next.host == *asked,
    }
}

/// The text, if it is a short phrase. Anything else might echo a path or a token, and is not kept.
fn words_only(text: &str) -> Option<String> {
    let is_words = text.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
    if !is_words || !(1..=48).contains(&text.len()) {
        return None;
    }
    Some(common_words(text))
}

/// The first line, and the headers up to the cut or to one that does not parse.
fn split_head(head: &[u8]) -> (String, Vec<httparse::Header<'_>>) {
    let end = head.iter().position(|byte| *byte == b'\n').unwrap_or(head.len());
    let mut headers = vec![httparse::EMPTY_HEADER; 48];
    let _ = httparse::parse_headers(head.get(end + 1..).unwrap_or_default(), &mut headers);
    (String::from_utf8_lossy(&head[..end]).trim_end_matches('\r').to_owned(), headers)
}

fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
}

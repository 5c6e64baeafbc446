//! Requests to an HTTP proxy, and its replies. Heads may be cut anywhere.

use super::{Verdict, phrase::common_words};
use crate::{
    dialect::Client,
    event::{Outcome, Protocol, Reply, Request},
    target::{Host, Target, Url},
};

/// Whether the head's last line has arrived.
pub fn is_complete(head: &[u8]) -> bool {
    head.windows(3).any(|window| window == b"\n\r\n") || head.windows(2).any(|window| window == b"\n\n")
}

/// The request, and whether it carries credentials for the proxy. `None` until its target, or its line, has ended.
pub fn request(head: &[u8]) -> Option<(Request, bool)> {
    let (line, headers) = split_head(head);
    let (method, rest) = line.split_once(' ')?;
    let (protocol, target) = if method == "CONNECT" {
        (Protocol::Connect, target_of_connect(rest))
    } else {
        (Protocol::Http, target_of_uri(rest))
    };
    let is_whole_line = head.contains(&b'\n') && rest.contains(" HTTP/");
    if target.is_none() && !is_whole_line {
        return None;
    }
    let client = header(&headers, "user-agent").and_then(Client::from_user_agent);
    // A long token may be cut, and its header with it.
    let name = b"\nproxy-authorization:";
    let credentials = head.windows(name.len()).any(|window| window.eq_ignore_ascii_case(name));
    Some((Request { protocol, target, client }, credentials))
}

/// `rest` is what follows the method.
fn target_of_connect(rest: &str) -> Option<Target> {
    // Several clients send an IPv6 address without its brackets.
    let (host, port) = rest.rsplit_once(' ')?.0.rsplit_once(':')?;
    Target::from_authority(&format!("{}:{port}", Host::new(host).bracketed()))
}

/// `rest` is what follows the method.
fn target_of_uri(rest: &str) -> Option<Target> {
    let uri = rest.rsplit_once(" HTTP/").map_or(rest, |(uri, _)| uri);
    let (_, after_scheme) = rest.split_once("://")?;
    let end = rest.len() - after_scheme.len() + after_scheme.find(['/', ' ', '?'])?;
    // The path may hold an `@` of its own, unless the URL has a login too.
    let is_cut_at_space = uri[end.min(uri.len())..].starts_with(' ');
    let origin = if rest[..end].contains('@') || is_cut_at_space { uri } else { &rest[..end] };
    let url: Url = origin.parse().ok()?;
    Some(Target::new(url.target.host.clone(), url.port()))
}

/// `None` while too little has arrived to tell. `is_all` says that no more will.
pub fn reply(head: &[u8], protocol: Protocol, is_all: bool) -> Option<Verdict> {
    if !b"HTTP/".starts_with(&head[..head.len().min(5)]) {
        return Some(Verdict::WRONG_PROTOCOL);
    }
    if !is_all && !is_complete(head) {
        return None;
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

    let error = header(&headers, "x-squid-error")
        .or_else(|| header(&headers, "proxy-status")?.split("error=").nth(1))
        .and_then(|error| words_only(error.split([' ', ';', ',']).next()?));
    let server = header(&headers, "server").unwrap_or_default().to_ascii_lowercase();
    let is_proxy_server = ["squid", "tinyproxy", "privoxy", "zscaler"].iter().any(|name| server.starts_with(name));
    let is_own_error = match protocol {
        Protocol::Connect => !(200..300).contains(&status),
        _ => status == 407 || status >= 400 && (error.is_some() || is_proxy_server),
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
        // A proxy adds `Via` to what it passes on (RFC 9110, 7.6.3).
        reply.from_origin = error.is_none() && header(&headers, "via").is_some();
    }
    Some(Verdict { outcome, reply: Some(reply) })
}

/// Like [`reply`], for a plain request to `asked`.
pub fn reply_to_plain(head: &[u8], asked: Option<&Target>, is_all: bool) -> Option<Verdict> {
    let mut verdict = reply(head, Protocol::Http, is_all)?;
    if let (Some(reply), Some(asked)) = (&mut verdict.reply, asked)
        && reply.is_temporary_redirect()
    {
        reply.from_origin |= redirects_within_site(head, &asked.host);
    }
    Some(verdict)
}

fn redirects_within_site(head: &[u8], asked: &Host) -> bool {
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

/// Text that might echo a path or a token is not kept.
fn words_only(text: &str) -> Option<String> {
    let is_words = text.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
    (is_words && (1..=48).contains(&text.len())).then(|| common_words(text))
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

//! The parts of the sending side that need no peer. The lab's scenarios test it against real ones.

use std::io::{ErrorKind, Read};

use proxytrace_core::event::{Author, Inspection};

use super::{
    author::Answer,
    http::{Body, Head},
    page::Page,
    pull::parameter,
    tls::ServerHello,
};
use crate::probe::route::Route;

fn author(text: &str, inspection: Inspection) -> (Author, Option<&'static str>) {
    let mut bytes = text.as_bytes();
    let head = Head::read(&mut bytes).unwrap();
    let route = Route { url: "https://a.example.com".parse().unwrap(), proxy: None };
    let attribution = Answer { head, body: bytes.to_vec() }.attribute(&route, inspection);
    (attribution.author, attribution.product)
}

#[test]
fn an_answer_is_credited_only_on_evidence() {
    const VIA: &str = "Via: 1.1 gw (squid/5.7)";
    for (status, rest, expected) in [
        (403, "X-Squid-Error: ERR_ACCESS_DENIED 0\r\n\r\n", Author::Proxy),
        (302, "X-Squid-Error: 403 Access Denied\r\nLocation: https://a.example.com/no\r\n\r\n", Author::Proxy),
        (403, "\r\n<html><body id=ERR_ACCESS_DENIED>", Author::Proxy),
        (503, "\r\n<html>It has been blocked in accordance with company policy.", Author::Proxy),
        (511, "\r\n", Author::Proxy),
        (200, "\r\n<html><title>Internet Security by Zscaler</title>", Author::Unknown),
        (403, "\r\n", Author::Unknown),
        (502, "\r\n", Author::Unknown),
        (403, &format!("{VIA}\r\n\r\n<html>Not for you"), Author::Unknown),
        (403, &format!("Via: ICAP/1.0 scanner\r\n{VIA}\r\n\r\n"), Author::Unknown),
        (302, "Location: https://login.corp.example/\r\n\r\n", Author::Unknown),
        (302, &format!("{VIA}\r\nLocation: https://login.corp.example/\r\n\r\n"), Author::Unknown),
        (301, "Via: 1.1 gw\r\nLocation: https://login.corp.example/\r\n\r\n", Author::Unknown),
        (302, "Location: https://a.example.com:8015/blocked\r\n\r\n", Author::Unknown),
        (401, "WWW-Authenticate: Basic realm=\"a\", NTLM\r\n\r\n", Author::Unknown),
        (401, "Via: 1.1 gw\r\nWWW-Authenticate: Basic realm=\"Proxy\"\r\n\r\n", Author::Unknown),
        (401, "Via: 1.1 gw\r\nWWW-Authenticate: Bearer realm=\"ntlm\"\r\n\r\n", Author::Server),
        (307, "Location: https://b.pkg.dev/v2/images/pause/manifests/3.9\r\n\r\n", Author::Server),
        (302, "Docker-Distribution-Api-Version: 2\r\nLocation: https://cdn.example/\r\n\r\n", Author::Server),
        (403, &format!("{VIA}\r\n\r\n"), Author::Server),
        (403, "Content-Type: application/json\r\n\r\n{}", Author::Server),
        (401, "\r\n<html>Log in", Author::Server),
        (404, "\r\n<html>Not here", Author::Server),
        (302, "Location: /login\r\n\r\n", Author::Server),
    ] {
        let text = format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 {status} Any\r\n{rest}");
        assert_eq!(author(&text, Inspection::Unknown).0, expected, "{text}");
        assert_eq!(author(&text, Inspection::Absent), (Author::Server, None), "{text}");
    }
    let page = "HTTP/1.1 403 No\r\n\r\n<html><title>Web Filter Violation</title>";
    assert_eq!(author(page, Inspection::Likely), (Author::Proxy, Some("FortiGate")));
}

#[test]
fn a_body_that_ends_early_is_an_error_wherever_it_is_cut() {
    let read = |mut bytes: &[u8]| {
        let head = Head::read(&mut bytes)?;
        let mut body = String::new();
        Body::new(bytes, head.framing()).read_to_string(&mut body).map(|_| body)
    };
    for whole in [
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\n",
    ] {
        assert_eq!(read(whole.as_bytes()).unwrap(), "hello");
        for end in 0..whole.len() {
            assert_eq!(read(&whole.as_bytes()[..end]).unwrap_err().kind(), ErrorKind::UnexpectedEof, "{end}");
        }
    }
    assert_eq!(read(b"SSH-2.0").unwrap_err().kind(), ErrorKind::InvalidData);
}

#[test]
fn a_location_is_read_beside_its_page() {
    let page: Page = "https://a.example/x/y?old".parse().unwrap();
    let joined = |location| page.join(location).map(|next| format!("{}{}", next.url, next.path));
    for (location, expected) in [
        ("http://b.example:81?q#f", "http://b.example:81/?q"),
        ("//b.example/z", "https://b.example/z"),
        ("/z?u=https://c.example", "https://a.example/z?u=https://c.example"),
        ("z", "https://a.example/x/z"),
        ("?new", "https://a.example/x/y?new"),
        ("/a b\r\nX: y", "https://a.example/a%20b%0D%0AX:%20y"),
    ] {
        assert_eq!(joined(location).unwrap(), expected);
    }
    for location in ["ftp://b.example/", "https://b\x1b.example/", "http://169.254.7.7/"] {
        assert_eq!(joined(location), None);
    }
}

#[test]
fn a_challenge_may_quote_commas() {
    let challenge = "Bearer scope=\"repository:a:pull,push\", Realm=\"https://b.example/t?service=no\",service=c";
    assert_eq!(parameter(challenge, "realm"), Some("https://b.example/t?service=no"));
    assert_eq!(parameter(challenge, "service"), Some("c"));
    assert_eq!(parameter(challenge, "error"), None);
}

#[test]
fn only_an_old_hello_without_the_extension_has_legacy_renegotiation() {
    let is_legacy = |extensions: &[u8]| {
        let list = if extensions.is_empty() { Vec::new() } else { [&[0, extensions.len() as u8], extensions].concat() };
        let hello = [&[3, 3][..], &[7; 32], &[0, 0xc0, 0x2f, 0], &list].concat();
        let record = [&[22, 3, 3, 0, hello.len() as u8 + 4, 2, 0, 0, hello.len() as u8][..], &hello].concat();
        assert!((0..record.len()).all(|end| ServerHello::parse(&record[..end]).is_none()));
        ServerHello::parse(&record).unwrap().has_legacy_renegotiation
    };
    assert!(is_legacy(&[]) && is_legacy(&[0, 23, 0, 0]));
    assert!(!is_legacy(&[0, 23, 0, 0, 0xff, 1, 0, 1, 0]) && !is_legacy(&[0, 43, 0, 2, 3, 4]));
}

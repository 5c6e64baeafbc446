//! Tells who wrote an answer, and whether something on the way has opened the TLS that carried it.
//!
//! A filter's page often has no marks, and a server may refuse as well. So an answer that could be either is credited
//! to one of them only on evidence.

use proxytrace_core::{
    catalog::filters::{FILTERS, Filter, INSPECTING_ISSUERS, NOT_A_PROXY_REQUEST, SQUID},
    event::{Author, Inspection, Outcome},
    target::Scheme,
    wire::{self, Verdict},
};

use super::{http::Head, page::Page};
use crate::probe::route::Route;

/// A captive portal's status (RFC 6585).
const NETWORK_LOGIN: u16 = 511;
/// The logins with which a proxy on the way identifies a Windows user.
const WINDOWS_LOGINS: [&str; 2] = ["ntlm", "negotiate"];
/// The marks of a page are looked for in so many of its bytes.
pub const PAGE_START: usize = 64 << 10;

/// An answer, with as much of its body as was kept.
#[derive(Clone)]
pub struct Answer {
    pub head: Head,
    pub body: Vec<u8>,
}

pub struct Attribution {
    pub author: Author,
    pub product: Option<&'static str>,
    /// A proxy has written the answer, or has passed it on.
    pub has_proxy_marks: bool,
    /// The answer, as a watch reads one to a plain request.
    pub verdict: Verdict,
}

/// What a certificate alone says of inspection.
pub fn inspection_by_certificate(is_public: bool, issuer: &str) -> Inspection {
    let issuer = issuer.to_lowercase();
    if is_public {
        Inspection::Absent
    } else if INSPECTING_ISSUERS.iter().any(|word| issuer.contains(word)) {
        Inspection::Likely
    } else {
        Inspection::Unknown
    }
}

impl Answer {
    /// Whether it is written for a person to read.
    pub fn is_page(&self) -> bool {
        let start = self.body.trim_ascii_start();
        let starts_with = |tag: &[u8]| start.get(..tag.len()).is_some_and(|own| own.eq_ignore_ascii_case(tag));
        self.head.has("content-type", "html") || starts_with(b"<html") || starts_with(b"<!doctype html")
    }

    /// Whether it is text, or does not say what it is.
    pub fn may_be_text(&self) -> bool {
        self.is_page() || self.head.get("content-type").is_none() || self.head.has("content-type", "text/")
    }

    pub fn attribute(&self, route: &Route, inspection: Inspection) -> Attribution {
        let verdict = wire::http::reply_to_plain(&self.head.bytes, Some(&route.target()), true);
        let verdict = verdict.unwrap_or(Verdict::WRONG_PROTOCOL);
        let is_target_a_proxy = self.head.get("x-squid-error").is_some_and(|own| own.starts_with(NOT_A_PROXY_REQUEST));
        let is_plain_via_proxy = route.url.scheme == Scheme::Http && route.proxy.is_some();
        // Behind a public certificate, a proxy's marks are those of the site's own front end.
        if inspection == Inspection::Absent || (is_target_a_proxy && !is_plain_via_proxy) {
            return Attribution { author: Author::Server, product: None, has_proxy_marks: false, verdict };
        }
        let page_owner = self.owner_of_page();
        let relay = FILTERS.iter().find(|filter| filter.via.is_some_and(|mark| self.head.has("via", mark)));
        let product = page_owner.or_else(|| self.owner_of_server_header()).or(relay).map(|filter| filter.name);
        let is_signed = matches!(verdict.outcome, Outcome::Denied | Outcome::AuthRequired)
            || self.head.get("x-squid-error").is_some()
            || self.head.status == NETWORK_LOGIN;
        let author = if is_signed || (page_owner.is_some() && self.head.status >= 300) {
            Author::Proxy
        } else if page_owner.is_some() {
            // A filter may answer with 200, and a site may write about filters.
            Author::Unknown
        } else if self.is_servers_own(route, inspection, relay) {
            Author::Server
        } else {
            Author::Unknown
        };
        let names_proxy = route.proxy.as_ref().is_some_and(|proxy| {
            let host = proxy.target.host.to_string();
            self.head.all("via").any(|via| via.split([' ', ',', ':']).any(|word| word.eq_ignore_ascii_case(&host)))
        });
        let has_proxy_marks = author == Author::Proxy || relay.is_some() || names_proxy;
        Attribution { author, product, has_proxy_marks, verdict }
    }

    fn owner_of_page(&self) -> Option<&'static Filter> {
        let mut text = self.head.redirect().unwrap_or_default().to_owned();
        if self.is_page() {
            text += &String::from_utf8_lossy(&self.body[..self.body.len().min(PAGE_START)]);
        }
        text.make_ascii_lowercase();
        FILTERS.iter().find(|filter| filter.pages.iter().any(|mark| text.contains(mark)))
    }

    fn owner_of_server_header(&self) -> Option<&'static Filter> {
        let server = self.head.get("server")?.to_ascii_lowercase();
        FILTERS.iter().find(|filter| filter.server.is_some_and(|mark| server.starts_with(mark)))
    }

    /// Whether an answer that no filter has signed can be credited to the server.
    /// `Via` is no evidence of that, because some proxies put it on their own answers too.
    fn is_servers_own(&self, route: &Route, inspection: Inspection, relay: Option<&Filter>) -> bool {
        if self.head.get("docker-distribution-api-version").is_some() {
            return true;
        }
        if let Some(location) = self.head.redirect() {
            return self.is_servers_redirect(route, location);
        }
        let hints_at_proxy = inspection == Inspection::Likely || self.head.get("via").is_some();
        match self.head.status {
            401 if WINDOWS_LOGINS.iter().any(|scheme| self.offers_login(scheme)) => false,
            401 if self.offers_login("bearer") || !hints_at_proxy => true,
            401 | 403 | 451 | 500.. => self.is_servers_refusal(relay),
            _ => true,
        }
    }

    fn offers_login(&self, scheme: &str) -> bool {
        let challenges = self.head.all("www-authenticate").flat_map(|value| value.split(','));
        challenges
            .filter_map(|challenge| challenge.split_whitespace().next())
            .any(|own| own.eq_ignore_ascii_case(scheme))
    }

    fn is_servers_redirect(&self, route: &Route, location: &str) -> bool {
        let Some(next) = Page::new(&route.url, "/").join(location) else { return false };
        // registry.k8s.io sends its clients to another registry, with none of a registry's headers.
        if self.head.status == 307 && next.path.starts_with("/v2/") {
            return true;
        }
        // A filter may serve its page at a port of its own, under the name that was asked for.
        let has_usual_port = [route.url.port(), 80, 443].contains(&next.url.port());
        has_usual_port && wire::http::redirects_within_site(&self.head.bytes, &route.url.target.host)
    }

    fn is_servers_refusal(&self, relay: Option<&Filter>) -> bool {
        // Filters write for people, and a filter behind Squid is passed on like a server.
        let is_for_programs = self.head.has("content-type", "json") || self.head.has("content-type", "xml");
        let was_passed_on = relay.is_some_and(|relay| relay.name == SQUID) && !self.head.has("via", "icap/");
        !self.is_page() && (is_for_programs || was_passed_on)
    }
}

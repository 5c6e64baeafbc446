//! A URL with its path and query. Those may hold a secret, so a page has no `Display` and no `Debug`.

use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use proxytrace_core::target::{Url, is_link_local};

const LONGEST_URL: usize = 16 << 10;
/// What may not stand in a request's first line.
const NOT_IN_TARGET: &AsciiSet = &CONTROLS.add(b' ');

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Page {
    pub url: Url,
    /// It starts with a slash, and includes the query.
    pub(super) path: String,
}

impl Page {
    pub(super) fn new(url: &Url, path: &str) -> Self {
        let path = path.split('#').next().unwrap_or(path);
        let slash = if path.starts_with('/') { "" } else { "/" };
        Self { url: url.clone(), path: format!("{slash}{}", utf8_percent_encode(path, NOT_IN_TARGET)) }
    }

    /// The page that an answer to this one names. A link-local address, such as a cloud's metadata, is refused.
    pub(super) fn join(&self, location: &str) -> Option<Self> {
        let scheme = self.url.scheme.name();
        let before_query = location.split(['?', '#']).next().unwrap_or(location);
        let own_path = self.path.split('?').next().unwrap_or(&self.path);
        let next: Self = if location.starts_with("//") {
            format!("{scheme}:{location}").parse().ok()?
        } else if location.starts_with('/') {
            Self::new(&self.url, location)
        } else if before_query.contains("://") {
            location.parse().ok()?
        } else if before_query.is_empty() {
            Self::new(&self.url, &format!("{own_path}{location}"))
        } else {
            Self::new(&self.url, &format!("{}/{location}", own_path.rsplit_once('/')?.0))
        };
        if next.url.target.host.address().is_some_and(is_link_local) { None } else { Some(next) }
    }

    pub(super) fn with_parameter(mut self, name: &str, value: &str) -> Self {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        self.path += &format!("{separator}{name}={}", utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC));
        self
    }
}

impl FromStr for Page {
    type Err = &'static str;

    /// Without a scheme, https is meant.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() > LONGEST_URL {
            return Err("a URL has at most 16 KiB");
        }
        let url: Url = text.parse()?;
        if !url.target.host.is_plain() {
            return Err("a host has only letters, digits, dots and dashes");
        }
        let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
        Ok(Self::new(&url, rest.find(['/', '?', '#']).map_or("", |start| &rest[start..])))
    }
}

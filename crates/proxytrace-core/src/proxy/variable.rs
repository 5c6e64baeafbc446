//! A variable that proxytrace may keep, or a *key*, which is the like in a program's own settings.
//!
//! There is no way to build one that holds a secret.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    garble::Garble,
    list,
    tool::Tool,
    url::{self, Flaw, ProxyUrl},
};
use crate::target::Url;

const CONTAINERD_PREFIX: &str = "containerd_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Proxy,
    Exemptions,
    ApiServer,
}

impl Purpose {
    /// `None` for every variable that is none of proxytrace's business.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match name.strip_prefix(CONTAINERD_PREFIX).unwrap_or(&name) {
            "http_proxy" | "https_proxy" | "all_proxy" => Some(Self::Proxy),
            "no_proxy" => Some(Self::Exemptions),
            _ => (name == "kubernetes_service_host").then_some(Self::ApiServer),
        }
    }
}

fn purpose_of(tool: Option<Tool>, name: &str) -> Option<Purpose> {
    match tool {
        None => Purpose::of(name),
        Some(tool) if tool.is_list(name) => Some(Purpose::Exemptions),
        Some(tool) if tool.is_proxy(name) => Some(Purpose::Proxy),
        Some(_) => None,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
pub struct Variable {
    name: String,
    value: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masked: Vec<Flaw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    garble: Option<Garble>,
    /// Set for a key: the program whose own setting it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool: Option<Tool>,
    /// The one host or URL that a key is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scope: Option<Box<str>>,
}

#[derive(Deserialize, JsonSchema)]
struct Unchecked {
    name: String,
    /// With credentials, and anything that ran into the value, replaced by `***`.
    value: String,
    /// What was wrong with the masked part.
    #[serde(default)]
    masked: Vec<Flaw>,
    /// Set where the value cannot be what its writer meant.
    #[serde(default)]
    garble: Option<Garble>,
    /// Set where it is no variable, but a key in this program's own settings.
    #[serde(default)]
    tool: Option<Tool>,
    /// The one host or URL that a key is for.
    #[serde(default)]
    scope: Option<String>,
}

impl TryFrom<Unchecked> for Variable {
    type Error = &'static str;

    fn try_from(unchecked: Unchecked) -> Result<Self, Self::Error> {
        let mut variable =
            Self::build(unchecked.tool, &unchecked.name, &unchecked.value).ok_or("not a proxy variable")?;
        if let Some(scope) = unchecked.scope {
            variable = variable.scoped(&scope).ok_or("not a host or a URL")?;
        }
        Ok(Self { masked: unchecked.masked, garble: unchecked.garble, ..variable })
    }
}

impl Variable {
    pub fn new(name: &str, raw: &str) -> Option<Self> {
        Self::build(None, name, raw)
    }

    /// `None` for a key that has no part in this tool's routes.
    pub fn key(tool: Tool, name: &str, raw: &str) -> Option<Self> {
        Self::build(Some(tool), name, raw)
    }

    fn build(tool: Option<Tool>, name: &str, raw: &str) -> Option<Self> {
        let mask = match purpose_of(tool, name)? {
            Purpose::Proxy => url::mask,
            Purpose::Exemptions | Purpose::ApiServer => |raw: &str| (list::mask(raw), Vec::new()),
        };
        let (first, masked) = mask(raw);
        // A trace's reader masks again, and must arrive at the same value.
        let rounds = std::iter::successors(Some(first), |value| Some(mask(value).0).filter(|next| next != value));
        let value = rounds.take(4).last()?;
        let garble = match purpose_of(tool, name)? {
            Purpose::Exemptions => Garble::of_list(raw),
            Purpose::Proxy if !tool.is_some_and(|tool| tool.is_word(name, &value)) => Garble::of_url(raw, &value),
            _ => None,
        };
        Some(Self { name: name.to_owned(), value: value.into(), masked, garble, tool, scope: None })
    }

    /// Why its value cannot be what its writer meant.
    pub fn garble(&self) -> Option<Garble> {
        self.garble
    }

    /// For what only its file's reader can tell.
    pub fn set_garble(&mut self, garble: Garble) {
        self.garble = Some(garble);
    }

    /// Whether its value holds text that no new value may replace.
    pub fn holds_other_text(&self) -> bool {
        self.garble.is_some_and(Garble::holds_other_text)
    }

    /// The same key for one host or URL, of which no login and no path is kept.
    pub fn scoped(self, scope: &str) -> Option<Self> {
        let url: Url = scope.parse().ok()?;
        let host = url.target.host.to_string();
        if !crate::target::Host::new(host.trim_start_matches("*.")).is_plain() {
            return None;
        }
        let scope = if scope.contains("://") { url.to_string() } else { host };
        Some(Self { scope: Some(scope.into()), ..self })
    }

    pub fn tool(&self) -> Option<Tool> {
        self.tool
    }

    pub fn is_key(&self) -> bool {
        self.tool.is_some()
    }

    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// Whether it is a key for just the host or URL that this one belongs to.
    pub fn is_scoped_to(&self, url: &Url) -> bool {
        let Some(scope) = &self.scope else { return false };
        let Ok(own) = scope.parse::<Url>() else { return false };
        let host = url.target.host.to_string();
        let is_host = match own.target.host.to_string().strip_prefix("*.") {
            Some(domain) => host.split_once('.').is_some_and(|(_, rest)| rest == domain),
            None => own.target.host == url.target.host,
        };
        is_host && (!scope.contains("://") || (own.scheme == url.scheme && own.port() == url.port()))
    }

    /// Its name as its file has it, which for some keys includes the scope.
    pub fn full_name(&self) -> String {
        match (self.tool, &self.scope) {
            (Some(Tool::Apt), Some(host)) => format!("{}::{host}", self.name),
            (Some(Tool::Git), Some(url)) => format!("http.{url}.proxy"),
            _ => self.name.clone(),
        }
    }

    /// Whether one of the two would replace the other.
    pub fn is_same_setting(&self, other: &Self) -> bool {
        self.name == other.name && self.tool == other.tool && self.scope == other.scope
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// The value, without a copy of its text.
    pub fn shared_value(&self) -> Arc<str> {
        self.value.clone()
    }

    /// The same variable, with an equal value that is stored elsewhere.
    pub(super) fn with_shared_value(&self, value: Arc<str>) -> Self {
        Self { value, ..self.clone() }
    }

    pub fn is(&self, name: &str) -> bool {
        !self.is_key() && self.name.eq_ignore_ascii_case(name)
    }

    pub fn purpose(&self) -> Purpose {
        purpose_of(self.tool, &self.name).unwrap_or(Purpose::ApiServer)
    }

    pub fn url(&self) -> Option<ProxyUrl> {
        let is_word = self.tool.is_some_and(|tool| tool.is_word(&self.name, &self.value));
        if self.purpose() != Purpose::Proxy || self.value.is_empty() || is_word {
            return None;
        }
        Some(ProxyUrl::parse(&self.value, &self.masked))
    }

    pub fn has_same_value(&self, other: &Self) -> bool {
        self.value == other.value && self.masked == other.masked
    }

    /// The same variable with another value, masked like any other.
    pub fn with_value(&self, raw: &str) -> Self {
        Self { masked: self.masked.clone(), garble: self.garble, ..self.rewritten(raw) }
    }

    /// Like [`Self::with_value`], but nothing of the old value's flaws stays.
    pub fn rewritten(&self, raw: &str) -> Self {
        let fresh = Self::build(self.tool, &self.name, raw).unwrap_or_else(|| self.clone());
        Self { scope: self.scope.clone(), ..fresh }
    }

    /// What k3s, RKE2 and k0s hand to containerd for a `CONTAINERD_` variable.
    pub fn for_containerd(&self) -> Option<Self> {
        let (prefix, name) = self.name.split_at_checked(CONTAINERD_PREFIX.len())?;
        prefix.eq_ignore_ascii_case(CONTAINERD_PREFIX).then(|| Self { name: name.to_owned(), ..self.clone() })
    }
}

//! A variable that proxytrace may keep. There is no way to build one that holds a secret.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    list,
    url::{self, Flaw, ProxyUrl},
};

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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Unchecked")]
pub struct Variable {
    name: String,
    value: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masked: Vec<Flaw>,
}

#[derive(Deserialize, JsonSchema)]
struct Unchecked {
    name: String,
    /// With credentials, and anything that ran into the value, replaced by `***`.
    value: String,
    /// What was wrong with the masked part.
    #[serde(default)]
    masked: Vec<Flaw>,
}

impl TryFrom<Unchecked> for Variable {
    type Error = &'static str;

    fn try_from(unchecked: Unchecked) -> Result<Self, Self::Error> {
        let variable = Self::new(&unchecked.name, &unchecked.value).ok_or("not a proxy variable")?;
        Ok(Self { masked: unchecked.masked, ..variable })
    }
}

impl Variable {
    pub fn new(name: &str, raw: &str) -> Option<Self> {
        let mask = match Purpose::of(name)? {
            Purpose::Proxy => url::mask,
            Purpose::Exemptions | Purpose::ApiServer => |raw: &str| (list::mask(raw), Vec::new()),
        };
        let (first, masked) = mask(raw);
        // A trace's reader masks again, and must arrive at the same value.
        let rounds = std::iter::successors(Some(first), |value| Some(mask(value).0).filter(|next| next != value));
        let value = rounds.take(4).last()?;
        Some(Self { name: name.to_owned(), value: value.into(), masked })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// The value, without a copy of its text.
    pub(crate) fn shared_value(&self) -> Arc<str> {
        self.value.clone()
    }

    /// The same variable, with an equal value that is stored elsewhere.
    pub(super) fn with_shared_value(&self, value: Arc<str>) -> Self {
        Self { value, ..self.clone() }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn purpose(&self) -> Purpose {
        Purpose::of(&self.name).unwrap_or(Purpose::ApiServer)
    }

    pub fn url(&self) -> Option<ProxyUrl> {
        (self.purpose() == Purpose::Proxy && !self.value.is_empty()).then(|| ProxyUrl::parse(&self.value, &self.masked))
    }

    pub fn has_same_value(&self, other: &Self) -> bool {
        self.value == other.value && self.masked == other.masked
    }

    /// The same variable with another value, masked like any other.
    pub fn with_value(&self, raw: &str) -> Self {
        let fresh = Self::new(&self.name, raw).unwrap_or_else(|| self.clone());
        Self { masked: self.masked.clone(), ..fresh }
    }

    /// What k3s, RKE2 and k0s hand to containerd for a `CONTAINERD_` variable.
    pub fn for_containerd(&self) -> Option<Self> {
        let (prefix, name) = self.name.split_at_checked(CONTAINERD_PREFIX.len())?;
        prefix.eq_ignore_ascii_case(CONTAINERD_PREFIX).then(|| Self { name: name.to_owned(), ..self.clone() })
    }
}

/// The proxy variables of one environment, each name once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Variables(Arc<Vec<Variable>>);

impl Variables {
    /// From NUL-separated `NAME=value` strings. As with `getenv`, a name's first value counts.
    pub fn from_block(block: &[u8]) -> Self {
        let pairs = block.split(|byte| *byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().take(32).position(|byte| *byte == b'=')?);
            let name = str::from_utf8(name).ok().filter(|name| Purpose::of(name).is_some())?;
            Variable::new(name, &String::from_utf8_lossy(&value[1..]))
        });
        let mut variables: Self = pairs.take(64).collect::<Vec<_>>().into_iter().rev().collect();
        Arc::make_mut(&mut variables.0).sort_by(|a, b| a.name.cmp(&b.name));
        variables
    }

    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        pairs.into_iter().filter_map(|(name, value)| Variable::new(name, value)).collect()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Variable> {
        self.0.iter()
    }

    pub(super) fn map(&self, change: impl FnMut(&Variable) -> Variable) -> Self {
        Self(Arc::new(self.iter().map(change).collect()))
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.iter().find(|variable| variable.name == name)
    }

    /// The first of `names` that is set and not empty.
    pub fn first_of(&self, names: &[&str]) -> Option<&Variable> {
        names.iter().find_map(|name| self.get(name).filter(|variable| !variable.value.is_empty()))
    }

    /// The first of `names` that is set, unless it is empty: it then hides the rest.
    pub fn first_present(&self, names: &[&str]) -> Option<&Variable> {
        names.iter().find_map(|name| self.get(name)).filter(|variable| !variable.value.is_empty())
    }

    /// Every spelling of `name`.
    pub fn spellings<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Variable> {
        self.iter().filter(move |variable| variable.is(name))
    }

    pub fn proxies(&self) -> impl Iterator<Item = (&Variable, ProxyUrl)> {
        self.iter().filter_map(|variable| Some((variable, variable.url()?)))
    }

    /// Whether a proxy is set for this process itself, not only for a containerd below it.
    pub fn has_proxy(&self) -> bool {
        self.proxies().any(|(variable, _)| variable.for_containerd().is_none())
    }

    pub fn set(&mut self, variable: Variable) {
        let variables = Arc::make_mut(&mut self.0);
        match variables.iter_mut().find(|known| known.name == variable.name) {
            Some(known) => *known = variable,
            None => variables.push(variable),
        }
    }

    pub fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.0).retain(|variable| variable.name != name);
    }

    /// These variables with both spellings of `NO_PROXY` set to `list`.
    pub fn with_exemptions(&self, list: &str) -> Self {
        let both = ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| Variable::new(name, list));
        self.iter().cloned().chain(both).collect()
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|variable| size_of::<Variable>() + variable.name.len() + variable.value.len()).sum()
    }
}

/// A later value replaces an earlier one.
impl FromIterator<Variable> for Variables {
    fn from_iter<T: IntoIterator<Item = Variable>>(iterator: T) -> Self {
        let mut variables = Self::default();
        iterator.into_iter().for_each(|variable| variables.set(variable));
        variables
    }
}

//! The proxy variables of one environment, with any keys of its program.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    tool::Tool,
    url::ProxyUrl,
    variable::{Purpose, Variable},
};

/// The variables that name a proxy. A missing list is added beside the first one that is set.
pub const PROXIES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
/// The variables that hold the list, in the order in which Go reads them.
pub const LISTS: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// No proxy variable has a name this long, so the search for `=` stops here.
const NAME_LIMIT: usize = 32;
/// How many variables are taken from one environment.
const MAX_VARIABLES: usize = 64;

/// The proxy variables of one environment. Each name occurs once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Variables(Arc<Vec<Variable>>);

impl Variables {
    /// Reads NUL-separated `NAME=value` strings. As with `getenv`, a name's first value counts.
    pub fn from_block(block: &[u8]) -> Self {
        let found: Vec<Variable> = block.split(|byte| *byte == 0).filter_map(parse_entry).take(MAX_VARIABLES).collect();
        // Collecting keeps the last value of a name, so collect backwards.
        let mut variables: Self = found.into_iter().rev().collect();
        Arc::make_mut(&mut variables.0).sort_by(|a, b| a.name().cmp(b.name()));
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
        self.iter().find(|variable| !variable.is_key() && variable.name() == name)
    }

    /// The keys of this tool with this name, whatever their scope.
    pub fn keys(&self, tool: Tool, name: &'static str) -> impl DoubleEndedIterator<Item = &Variable> {
        self.iter().filter(move |key| key.tool() == Some(tool) && key.name() == name)
    }

    /// The key of this tool with this name that applies to every host.
    pub fn key(&self, tool: Tool, name: &'static str) -> Option<&Variable> {
        self.keys(tool, name).find(|key| key.scope().is_none())
    }

    /// This tool's own list of exemptions.
    pub fn list_key(&self, tool: Tool) -> Option<&Variable> {
        self.key(tool, tool.list_key()?)
    }

    /// Only the variables of the environment.
    pub fn without_keys(&self) -> Self {
        if !self.iter().any(Variable::is_key) {
            return self.clone();
        }
        self.iter().filter(|variable| !variable.is_key()).cloned().collect()
    }

    /// The first of `names` that is set and not empty.
    pub fn first_of(&self, names: &[&str]) -> Option<&Variable> {
        names.iter().find_map(|name| self.get(name).filter(|variable| !variable.value().is_empty()))
    }

    /// Every spelling of `name`.
    pub fn spellings<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Variable> {
        self.iter().filter(move |variable| variable.is(name))
    }

    pub fn proxies(&self) -> impl Iterator<Item = (&Variable, ProxyUrl)> {
        self.iter().filter_map(|variable| Some((variable, variable.url()?)))
    }

    /// Whether a proxy is set for this process itself, and not only for gRPC or for a containerd that it starts.
    pub fn has_proxy(&self) -> bool {
        self.proxies().any(|(variable, _)| variable.is_general())
    }

    pub fn set(&mut self, variable: Variable) {
        let variables = Arc::make_mut(&mut self.0);
        match variables.iter_mut().find(|known| known.is_same_setting(&variable)) {
            Some(known) => *known = variable,
            None => variables.push(variable),
        }
    }

    pub fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.0).retain(|variable| variable.name() != name);
    }

    /// These variables with both spellings of `NO_PROXY` set to `list`.
    pub fn with_exemptions(&self, list: &str) -> Self {
        let both = LISTS.into_iter().filter_map(|name| Variable::new(name, list));
        self.iter().cloned().chain(both).collect()
    }

    /// About how much memory the variables take.
    pub fn bytes(&self) -> usize {
        self.iter().map(|variable| size_of::<Variable>() + variable.name().len() + variable.value().len()).sum()
    }
}

/// Reads one `NAME=value`, if it is a proxy variable.
fn parse_entry(entry: &[u8]) -> Option<Variable> {
    let equals = entry.iter().take(NAME_LIMIT).position(|byte| *byte == b'=')?;
    let name = str::from_utf8(&entry[..equals]).ok()?;
    // The values of other variables are not even decoded.
    Purpose::of(name)?;
    Variable::new(name, &String::from_utf8_lossy(&entry[equals + 1..]))
}

/// A later value replaces an earlier one.
impl FromIterator<Variable> for Variables {
    fn from_iter<T: IntoIterator<Item = Variable>>(iterator: T) -> Self {
        let mut variables = Self::default();
        for variable in iterator {
            variables.set(variable);
        }
        variables
    }
}

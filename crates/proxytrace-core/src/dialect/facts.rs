//! What a file in `clients/` says of its library, apart from the rules of its dialects.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{url_rules::UrlForm, version::Version};
use crate::runtime::Runtime;

/// A library, or a program with rules of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Facts {
    /// Traces hold this name, so it can never change.
    pub name: String,
    /// Its name in a sentence.
    pub title: String,
    /// The upstream files that its rules were checked against.
    pub source: Option<String>,
    /// Whose rules choose its trust store.
    pub trust: Option<Runtime>,
    /// The name of the interpreter whose programs may have it.
    pub runs_on: Option<String>,
    /// It keeps its own rules, whichever library its User-Agent names.
    #[serde(default)]
    pub is_program: bool,
    /// It speaks SOCKS without an added package.
    #[serde(default)]
    pub speaks_socks: bool,
    /// It dials nothing but the API server of Kubernetes.
    #[serde(default)]
    pub is_for_api_server: bool,
    /// It has no rules of its own, and may follow any of these dialects.
    #[serde(default)]
    pub one_of: Vec<String>,
    /// The forms of a proxy's URL that a library in such a process may refuse.
    #[serde(default)]
    pub some_libraries_fail_on: Vec<UrlForm>,
    /// Without this, it logs in to a proxy only with Basic.
    pub logins: Option<LoginSupport>,
    #[serde(default)]
    pub found_by: FoundBy,
    #[serde(default)]
    pub advice: Advice,
}

/// The signs by which a library is recognised. In an executable or a User-Agent, a final `*` is any ending.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FoundBy {
    /// The executable's file name. After a space may follow the name that it must have been started as.
    pub executables: Vec<String>,
    /// The first product of a User-Agent, as `NAME` or as `NAME/VERSION`.
    pub user_agents: Vec<String>,
    /// The name of the second product of a User-Agent, for a library that puts its runtime first.
    pub second_products: Vec<String>,
    /// The text in the executable that its version follows.
    pub banner: Option<String>,
    /// The options with which its runtime turns it on, on the command line or in `NODE_OPTIONS`.
    pub options: Vec<String>,
    /// The variables with which its runtime turns it on, when they are `1`.
    pub variables: Vec<String>,
    /// The names of its packages.
    pub packages: BTreeMap<PackageKind, Vec<String>>,
    /// Only the releases below this one count.
    pub below: Option<Version>,
}

/// The ways in which a library is shipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PackageKind {
    /// A module in a Go program's build information. Go itself is the module `go`.
    Go,
    /// A crate whose folder a Rust program names in its panics.
    Crate,
    Python,
    Npm,
    Jar,
    /// A shared object that the process has loaded, by its name before `.so`.
    SharedObject,
}

/// What a person can do where no variable helps.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Advice {
    pub to_use_proxy: Option<String>,
    pub to_go_direct: Option<String>,
    /// For a client that asks the proxy for an `https://` URL without a tunnel.
    pub to_open_tunnel: Option<String>,
    /// The first release that opens a tunnel, where earlier ones need `to_open_tunnel`.
    pub tunnels_from: Option<Version>,
    /// For a client that sends no Basic login with `CONNECT` by default.
    pub to_log_in_to_tunnel: Option<String>,
    /// For a client that looks a name up, and matches its list against the address.
    pub to_match_name: Option<String>,
}

/// What it takes for a client to answer a challenge other than Basic.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoginSupport {
    /// It chooses among the offered schemes, once it has a login.
    Automatic,
    /// It must be given this.
    Needs(String),
}

/// The releases of a library that have one dialect.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Releases {
    /// Traces hold this name, so it can never change.
    pub name: String,
    pub title: String,
    from: Option<Version>,
    below: Option<Version>,
    /// Single releases outside that range. Of two dialects that include a release, the first one counts.
    #[serde(default)]
    also: Vec<Version>,
}

impl Releases {
    pub fn include(&self, version: Version) -> bool {
        let is_in_range =
            self.from.is_none_or(|from| from <= version) && self.below.is_none_or(|below| version < below);
        is_in_range || self.also.contains(&version)
    }
}

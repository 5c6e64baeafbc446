//! What a file in `clients/` says of its library, apart from the rules of its dialects.

use serde::Deserialize;

use super::{url_rules::UrlForm, version::Version};
use crate::runtime::Runtime;

/// A library, or a program with rules of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Library {
    /// Traces hold this name, so it can never change.
    pub name: String,
    /// Its name in a sentence.
    pub title: String,
    /// The upstream files that its rules were checked against.
    pub source: Option<String>,
    /// Whose rules choose its trust store.
    pub trust: Option<Runtime>,
    /// It keeps its own rules, whichever library its User-Agent names.
    #[serde(default)]
    pub is_program: bool,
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

/// The signs by which a library is recognised. In each, a final `*` stands for any ending.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FoundBy {
    /// The executable's file name. After a space may follow the name that it must have been started as.
    pub executables: Vec<String>,
    /// The first product of a User-Agent, as `NAME` or as `NAME/VERSION`.
    pub user_agents: Vec<String>,
    /// The text in the executable that its version follows.
    pub banner: Option<String>,
}

/// What a person can do where no variable helps.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Advice {
    pub to_use_proxy: Option<String>,
    pub to_go_direct: Option<String>,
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
}

impl Releases {
    pub fn include(&self, version: Version) -> bool {
        self.from.is_none_or(|from| from <= version) && self.below.is_none_or(|below| version < below)
    }
}

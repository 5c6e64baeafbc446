//! The table of dialects.

use super::{apt, curl, dnf, git, go, java, node, npm, pip, python, reqwest, rules::Dialect, snapd, wget};

/// etcdctl reads no proxy variable.
const ETCDCTL: Dialect = Dialect::ignoring_variables(&["etcdctl"]);

/// Every dialect, in the order in which `check` prints them.
pub const DIALECTS: &[&Dialect] = &[
    &go::NET_HTTP,
    &go::GRPC,
    &curl::V7_85,
    &curl::V7_88,
    &curl::V8,
    &wget::GNU,
    &wget::BUSYBOX,
    &python::URLLIB,
    &python::REQUESTS,
    &python::HTTPX,
    &reqwest::REQWEST,
    &java::URL_CONNECTION,
    &java::HTTP_CLIENT,
    &node::BUILT_IN,
    &node::USE_ENV_PROXY,
    &node::UNDICI,
    &ETCDCTL,
    &apt::APT,
    &dnf::DNF,
    &git::GIT,
    &pip::NEWER,
    &pip::OLDER,
    &npm::NPM,
    &npm::UPPER_CASE_LAST,
    &snapd::NEWER,
    &snapd::OLDER,
    &go::CLIENT_GO,
];

impl Dialect {
    /// The dialect that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS.iter().copied().find(|dialect| dialect.names.contains(&name))
    }
}

/// The clients whose route no dialect can tell: how each one's name starts, and the reason.
const UNDECIDABLE: [(&str, &str); 1] =
    [("ruby", "Ruby's route depends on what the name resolves to, and proxytrace asks no resolver")];

/// Why `check` cannot decide the route of the client that has this name.
pub fn why_undecidable(name: &str) -> Option<&'static str> {
    UNDECIDABLE.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|(_, reason)| *reason)
}

//! The table of dialects, with those of the clients that ignore the variables.

use super::{
    apt, curl, dnf, git, go, java, node, npm, pip, python, reqwest,
    rules::{Acceptance, Dialect, Keys},
    snapd, wget,
};

/// Its built-in clients read no variable unless a flag says so.
pub const NODE: Dialect = ignoring(&["node20-http", "node24-http", "node"]);
const ETCDCTL: Dialect = ignoring(&["etcdctl"]);

/// Every dialect, in the order in which `check` prints them.
pub const DIALECTS: [&Dialect; 17] = [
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
    &NODE,
    &node::USE_ENV_PROXY,
    &node::UNDICI,
    &ETCDCTL,
];

/// Those of single programs, which `check` prints where they are asked for or have keys.
pub const OF_TOOLS: [&Dialect; 10] = [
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

const fn ignoring(names: &'static [&'static str]) -> Dialect {
    Dialect {
        names,
        proxy: |_, _| None,
        exemptions: |_| None,
        exempts: |_, _| None,
        exempts_loopback: false,
        rejects: |_, _| false,
        accepts: |_, _| Acceptance::Ignores,
        keys: Keys::NONE,
    }
}

impl Dialect {
    /// The dialect that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS.into_iter().chain(OF_TOOLS).find(|dialect| dialect.names.contains(&name))
    }
}

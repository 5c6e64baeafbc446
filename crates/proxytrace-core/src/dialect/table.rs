//! The table of dialects.

use super::{apt, curl, dnf, git, go, java, node, npm, pip, python, reqwest, rules::Dialect, snapd, wget};

/// etcdctl reads no proxy variable.
const ETCDCTL: Dialect = Dialect::ignoring_variables(&["etcdctl"]);

/// The dialects that `check` always prints, in that order.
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
];

/// The dialects of single programs. `check` prints one only if it is asked for, or if that program has keys.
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

impl Dialect {
    /// The dialect that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        DIALECTS.iter().copied().chain(OF_TOOLS).find(|dialect| dialect.names.contains(&name))
    }
}

//! The programs and libraries that have rules for choosing a trust store.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The program or library whose rules choose a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    Go,
    #[default]
    OpenSsl,
    GnuTls,
    /// This is Python's own `ssl` module.
    Python,
    Requests,
    Pip,
    Node,
    Npm,
    Java,
    Git,
    Curl,
    Wget,
    Apt,
    Dnf,
    DotNet,
    Containerd,
    Docker,
    CriO,
    K3s,
    Rke2,
}

//! Which store of authorities a program reads, and whether that has the authority of `audit --ca`.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{UnixMillis, is_default},
    settings::{Problem, Syntax},
};
use crate::runtime::Runtime;

/// Distributions that keep their authorities in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Debian,
    Alpine,
    RedHat,
    Suse,
    Flatcar,
    Arch,
}

/// The variables that choose a trust store, by name. Of a variable that holds options, only those options are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TrustSettings(pub(crate) Arc<BTreeMap<String, String>>);

/// Where one program takes its authorities from. The paths are inside the program's own root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustStore {
    pub runtime: Runtime,
    /// The program's TLS library was not recognised, so `runtime` is only the most common one.
    #[serde(skip_serializing_if = "is_default")]
    pub is_assumed: bool,
    /// The family of the system or image that the program runs in.
    #[serde(skip_serializing_if = "is_default")]
    pub family: Option<Family>,
    /// The files and folders that the program reads.
    pub sources: Vec<Source>,
    /// The program also has public roots that are compiled into it.
    #[serde(skip_serializing_if = "is_default")]
    pub has_built_in_roots: bool,
    /// The setting with which the program checks no certificate at all.
    #[serde(skip_serializing_if = "is_default")]
    pub unchecked_by: Option<String>,
    /// The folder in which a container runtime looks for the authorities of the registry in question.
    #[serde(skip_serializing_if = "is_default")]
    pub registry_folder: Option<String>,
    /// When the sources that the program loads at its start last changed, in milliseconds since 1970.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Option<UnixMillis>,
    /// When the process started, in milliseconds since 1970. It is absent for a program that does not run.
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<UnixMillis>,
    /// The process had ended before its arguments were read, and they may name another store.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_arguments: bool,
    /// The program may read other sources than these. A problem says why.
    #[serde(skip_serializing_if = "is_default")]
    pub is_doubtful: bool,
    /// The bundles and settings that the program cannot use whole, each with what it does about that.
    #[serde(skip_serializing_if = "is_default")]
    pub defects: Vec<Problem>,
    /// One of the defects makes every TLS connection fail.
    #[serde(skip_serializing_if = "is_default")]
    pub is_broken: bool,
    /// What could not be read or understood.
    #[serde(skip_serializing_if = "is_default")]
    pub problems: Vec<Problem>,
}

/// One file or folder of authorities.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub path: String,
    pub kind: SourceKind,
    pub origin: Origin,
    /// The variable, option or key that names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setting: Option<String>,
    /// The system's command for authorities generates it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_system: bool,
    /// There is no such file or folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_missing: bool,
}

/// How a source holds its authorities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    /// It is one PEM file.
    Bundle,
    /// It is a folder, and every file in it counts.
    Folder,
    /// It is a folder, and only the names that `openssl rehash` makes count.
    HashedFolder,
    /// It is a JKS or PKCS#12 file.
    Keystore,
}

/// Why a program reads a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The program looks for the system's authorities there.
    System,
    /// It is installed with the program.
    Program,
    /// A variable, an option or a key names it.
    Setting,
    /// A container runtime reads it for one registry.
    Registry,
}

/// What `audit --ca` read: the authorities that the user gave, and each consumer's store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustAudit {
    pub authorities: Vec<Authority>,
    pub checks: Vec<TrustCheck>,
    /// The login or a container runtime has a proxy. Otherwise only a gateway can inspect, and it meets every program.
    pub node_has_proxy: bool,
    /// Why consumers may be missing from `checks`.
    #[serde(skip_serializing_if = "is_default")]
    pub problems: Vec<Problem>,
}

/// A certificate authority that the user gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Authority {
    pub subject: String,
    /// The SHA-256 hash of the certificate, as `openssl x509 -fingerprint` prints it.
    pub fingerprint: String,
    /// The end of its validity, in milliseconds since 1970.
    pub expires: UnixMillis,
    /// It is its own issuer.
    pub is_root: bool,
}

/// One consumer's store, and whether that has the authorities.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustCheck {
    pub holder: Holder,
    /// The program's file name.
    pub program: String,
    /// The path of the program's file.
    #[serde(skip_serializing_if = "is_default")]
    pub executable: Option<String>,
    /// The PID of the first such process.
    #[serde(skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// The pod, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// The consumer's variables or keys name a proxy.
    #[serde(skip_serializing_if = "is_default")]
    pub has_proxy: bool,
    /// The only registry that the check is about.
    #[serde(skip_serializing_if = "is_default")]
    pub registry: Option<String>,
    pub store: TrustStore,
    /// The lines of the unit's or the login's files that set a trust variable.
    #[serde(skip_serializing_if = "is_default")]
    pub lines: Vec<TrustLine>,
    pub standing: Standing,
}

/// What kind of consumer a store is checked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    /// It is the system's own bundle.
    System,
    /// It is an installed program, as a login runs it.
    Installed,
    /// It is a unit that is known only from its files.
    Unit,
    /// It is a running process.
    #[default]
    Process,
}

/// Whether a consumer trusts the authorities.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Trusts,
    /// Its store or its unit has them, and the process started before that.
    AfterRestart,
    Lacks,
    /// Its store lacks them, and it checks no certificate.
    Unchecked,
    /// A problem of its store hides the answer.
    #[default]
    Unknown,
}

/// The line of a file that gives a trust variable or key its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct TrustLine {
    pub name: String,
    /// The value. Of a variable that holds options, only those that choose a store are kept.
    pub value: String,
    pub path: String,
    /// The line's number, from 1.
    pub line: u32,
    /// The column at which the value starts, from 1.
    pub column: u32,
    pub syntax: Syntax,
    /// The value depends on a condition or on a command.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertain: bool,
}

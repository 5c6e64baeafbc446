//! The codes, severities and other terms that findings are given in. Their JSON names are a public interface.

use serde::Serialize;

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// What happened. Later releases may add codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The code as reports and `--allow` spell it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    InternalViaProxy = "internal-via-proxy",
    ExternalDirect = "external-direct",
    ProxyUnreachable = "proxy-unreachable",
    ProxyRefused = "proxy-refused",
    ProxyAuth = "proxy-auth",
    ProxyScheme = "proxy-scheme",
    ClientDefect = "client-defect",
    TlsRejected = "tls-rejected",
    TunnelCut = "tunnel-cut",
    NotTheProxy = "not-the-proxy",
    UnexplainedFailure = "unexplained-failure",
    MalformedSetting = "malformed-setting",
    StaleSetting = "stale-setting",
    UnexpectedProxy = "unexpected-proxy",
    UnknownSetting = "unknown-setting",
    UntrustedAuthority = "untrusted-authority",
}

impl Code {
    /// Whether the code is about a setting alone, and so has no target.
    pub fn is_about_setting(self) -> bool {
        matches!(self, Self::MalformedSetting | Self::StaleSetting | Self::UnexpectedProxy | Self::UnknownSetting)
    }
}

/// How grave a finding is. A note leaves the outcome as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    /// The severity as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// What a finding rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The fault was seen in the traffic.
    Observed,
    /// Traffic was seen, and the finding is its likeliest meaning.
    Inferred,
    /// The finding comes from files and variables alone.
    Predicted,
}

/// In what way a setting is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Cause {
    #[serde(rename = "missing-setting")]
    Missing,
    #[serde(rename = "malformed-setting")]
    Malformed,
    #[serde(rename = "shadowed-setting")]
    Shadowed,
    #[serde(rename = "stale-setting")]
    Stale,
    #[serde(rename = "client-quirk")]
    Quirk,
}

impl Cause {
    /// The cause as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing-setting",
            Self::Malformed => "malformed-setting",
            Self::Shadowed => "shadowed-setting",
            Self::Stale => "stale-setting",
            Self::Quirk => "client-quirk",
        }
    }
}

/// What makes two findings the same one while a watch goes on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FindingKey {
    pub code: Code,
    pub is_note: bool,
    pub is_predicted: bool,
    /// The pod, container or unit, and the program.
    pub owner: String,
}

/// What following a fix risks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Safety {
    /// The fix edits the user's own files, and running pods survive its restarts.
    Safe,
    /// The fix restarts the control plane or running containers.
    Disruptive,
    /// Another tool owns the setting, or a person must decide.
    #[default]
    Manual,
}

/// What a fix would have done to the recorded attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Replay {
    /// Accused attempts that would take the right route.
    pub repaired: u64,
    /// Connections that worked, and would take another route. A fix that is offered has none.
    pub rerouted: u64,
    /// Accused attempts of clients whose reading of the variables is not known.
    pub unknown: u64,
}

//! The programs that take a proxy from settings of their own, and the keys that they read there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::target::Scheme;

/// A program that reads proxy settings from its own configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    Apt,
    Dnf,
    Zypper,
    Git,
    Pip,
    Npm,
    Curl,
    Wget,
    Snapd,
    Kubeconfig,
    Java,
}

/// Java reads this list for `https://` too, though people expect it to read [`JAVA_UNREAD_LIST`].
const JAVA_LIST: &str = "http.nonProxyHosts";
pub const JAVA_UNREAD_LIST: &str = "https.nonProxyHosts";
/// The properties that Java falls back on, in this order.
pub const JAVA_FALLBACKS: [&str; 2] = ["proxyHost", "socksProxyHost"];
/// Every property that has a part in Java's choice of a proxy, or that people expect to.
pub const JAVA_PROPERTIES: [&str; 10] = [
    "https.proxyHost",
    "https.proxyPort",
    "http.proxyHost",
    "http.proxyPort",
    JAVA_LIST,
    JAVA_UNREAD_LIST,
    "proxyHost",
    "proxyPort",
    "socksProxyHost",
    "socksProxyPort",
];
/// The key that names a script which prints apt's proxy.
pub const APT_SCRIPT: &str = "Acquire::http::Proxy-Auto-Detect";
/// The key that turns wget's proxy on or off.
pub const WGET_SWITCH: &str = "use_proxy";
/// The key without which nothing in SUSE's `/etc/sysconfig/proxy` counts.
pub const SYSCONFIG_SWITCH: &str = "PROXY_ENABLED";

impl Tool {
    /// What separates the entries of the tool's list.
    pub fn list_separator(self) -> &'static str {
        if self == Self::Java { "|" } else { "," }
    }

    /// Whether the tool can be given a proxy in arguments that are not read, as with `curl -x` or `git -c`.
    pub fn takes_proxy_argument(self) -> bool {
        !matches!(self, Self::Snapd | Self::Kubeconfig | Self::Java)
    }

    /// The tool's name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Apt => "apt",
            Self::Dnf => "dnf",
            Self::Zypper => "zypper",
            Self::Git => "git",
            Self::Pip => "pip",
            Self::Npm => "npm",
            Self::Curl => "curl",
            Self::Wget => "wget",
            Self::Snapd => "snapd",
            Self::Kubeconfig => "kubeconfig",
            Self::Java => "Java",
        }
    }

    /// The key that names the tool's proxy for this scheme.
    pub fn proxy_key(self, scheme: Scheme) -> &'static str {
        let [http, https] = match self {
            Self::Apt => ["Acquire::http::Proxy", "Acquire::https::Proxy"],
            Self::Dnf | Self::Pip | Self::Curl => ["proxy"; 2],
            Self::Zypper => ["HTTP_PROXY", "HTTPS_PROXY"],
            Self::Git => ["http.proxy"; 2],
            Self::Npm => ["proxy", "https-proxy"],
            Self::Wget => ["http_proxy", "https_proxy"],
            Self::Snapd => ["proxy.http", "proxy.https"],
            Self::Kubeconfig => ["proxy-url"; 2],
            Self::Java => ["http.proxyHost", "https.proxyHost"],
        };
        if scheme == Scheme::Http { http } else { https }
    }

    /// The key of the tool's list of exemptions, if it has one.
    pub fn list_key(self) -> Option<&'static str> {
        match self {
            Self::Npm | Self::Curl => Some("noproxy"),
            Self::Zypper => Some("NO_PROXY"),
            Self::Wget => Some("no_proxy"),
            Self::Snapd => Some("proxy.no-proxy"),
            Self::Java => Some(JAVA_LIST),
            Self::Apt | Self::Dnf | Self::Git | Self::Pip | Self::Kubeconfig => None,
        }
    }

    /// The value that sends one host direct, if the tool exempts hosts one key at a time.
    pub fn direct_value(self) -> Option<&'static str> {
        match self {
            Self::Apt => Some("DIRECT"),
            Self::Git => Some(""),
            _ => None,
        }
    }

    /// Whether this key is a list.
    pub(super) fn is_list(self, name: &str) -> bool {
        self.list_key() == Some(name) || (self == Self::Java && name == JAVA_UNREAD_LIST)
    }

    /// Whether this key has a part in the choice of a proxy, and is not a list.
    pub(super) fn is_proxy(self, name: &str) -> bool {
        let is_other = match self {
            Self::Apt => name == APT_SCRIPT,
            Self::Wget => name == WGET_SWITCH,
            Self::Java => JAVA_FALLBACKS.contains(&name),
            _ => false,
        };
        is_other || name == self.proxy_key(Scheme::Http) || name == self.proxy_key(Scheme::Https)
    }

    /// Whether this key's value is not meant as a URL, as with apt's `DIRECT`.
    pub(super) fn is_keyword(self, name: &str, value: &str) -> bool {
        match self {
            Self::Apt => name == APT_SCRIPT || matches!(value, "DIRECT" | "false"),
            Self::Dnf => value.eq_ignore_ascii_case("_none_"),
            Self::Npm => matches!(value, "null" | "false"),
            Self::Wget => name == WGET_SWITCH,
            _ => false,
        }
    }
}

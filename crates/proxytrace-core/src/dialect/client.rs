//! Recognises a process's client from its file or its User-Agent, and says which dialects that client may have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    apt, curl, dnf, git, go, java, node, npm, pip, python,
    rules::{Acceptance, Decision, Dialect},
    snapd, wget,
};
use crate::{
    proxy::{Flaw, ProxyUrl, Variable, Variables},
    target::{Host, Scheme, Url},
};

/// The HTTP library or program that reads the proxy settings, as far as it could be recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    Go,
    /// This is a curl of an unknown version.
    Curl,
    /// This is a curl before 7.86, which does not understand CIDR ranges.
    Curl785,
    /// This is a curl 7 from 7.86 on, which understands IPv4 ranges but not IPv6 ranges.
    Curl788,
    Curl8,
    GnuWget,
    BusyboxWget,
    /// This is Python with an unknown HTTP library.
    Python,
    Urllib,
    Requests,
    Java,
    Node,
    Apt,
    Dnf,
    Git,
    Pip,
    Npm,
    Snapd,
}

impl Client {
    /// The first flaw of the URL that matters to a client.
    pub fn flaw_in(client: Option<Self>, url: &ProxyUrl) -> Option<Flaw> {
        if client == Some(Self::Go) { url.flaws.first().copied() } else { url.common_flaws().next().copied() }
    }

    /// The dialects that the client may have.
    pub fn dialects(self) -> &'static [&'static Dialect] {
        match self {
            Self::Go => &[&go::NET_HTTP],
            Self::Curl => &[&curl::V7_85, &curl::V7_88, &curl::V8],
            Self::Curl785 => &[&curl::V7_85],
            Self::Curl788 => &[&curl::V7_88],
            Self::Curl8 => &[&curl::V8],
            Self::GnuWget => &[&wget::GNU],
            Self::BusyboxWget => &[&wget::BUSYBOX],
            Self::Python => &[&python::URLLIB, &python::REQUESTS],
            Self::Urllib => &[&python::URLLIB],
            Self::Requests => &[&python::REQUESTS],
            Self::Java => &[&java::URL_CONNECTION],
            Self::Node => &[&node::BUILT_IN],
            Self::Apt => &[&apt::APT],
            Self::Dnf => &[&dnf::DNF],
            Self::Git => &[&git::GIT],
            Self::Pip => &[&pip::NEWER, &pip::OLDER],
            Self::Npm => &[&npm::NPM, &npm::UPPER_CASE_LAST],
            Self::Snapd => &[&snapd::NEWER, &snapd::OLDER],
        }
    }

    /// The decision, if all of the client's possible dialects take the same route.
    pub fn decide<'a>(self, variables: &'a Variables, url: &Url) -> Option<Decision<'a>> {
        let mut decisions = self.dialects().iter().map(|dialect| dialect.decide(variables, url));
        let first = decisions.next()?;
        if decisions.all(|other| other.route() == first.route()) { Some(first) } else { None }
    }

    /// The spelling of `NO_PROXY` that the client reads.
    pub fn list(self, variables: &Variables) -> Option<&Variable> {
        (self.dialects().first()?.exemptions)(variables)
    }

    /// Whether the client reads no proxy variable unless an added library does.
    pub fn ignores_variables(self) -> bool {
        matches!(self, Self::Java | Self::Node)
    }

    /// Whether the client uses a proxy, but reads no list of exemptions.
    pub fn reads_no_list(self) -> bool {
        self == Self::BusyboxWget
    }

    /// Whether some of the client's libraries refuse a proxy URL without a port.
    pub fn needs_port(self) -> bool {
        self == Self::Java
    }

    /// Whether some of the client's libraries refuse a proxy URL without a scheme.
    pub fn needs_scheme(self) -> bool {
        self == Self::Python
    }

    /// Whether all of the client's possible dialects use this URL, flawed or not.
    pub fn uses(self, proxy: &ProxyUrl) -> bool {
        self.dialects().iter().all(|dialect| matches!((dialect.accepts)(proxy, Scheme::Https), Acceptance::Uses))
    }

    /// Whether the client reads this variable or key, and then fails before it dials.
    pub fn fails_on(self, variables: &Variables, variable: &Variable) -> bool {
        let target = match variable.scope().map(str::parse::<Url>) {
            Some(Ok(scope)) => scope.target,
            _ => Host::new("any.invalid").into(),
        };
        [Scheme::Http, Scheme::Https].into_iter().any(|scheme| {
            self.decide(variables, &Url { scheme, target: target.clone() }) == Some(Decision::Fails(variable))
        })
    }

    /// Whether the client is one program with rules of its own, whichever library its User-Agent names.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Apt | Self::Dnf | Self::Git | Self::Pip | Self::Npm | Self::Snapd)
    }

    /// The client in a file. `name` is what the program was started as, and `executable` is the file that this led to.
    pub fn from_executable(name: &str, executable: &str) -> Option<Self> {
        Some(match executable {
            "busybox" if name == "wget" => Self::BusyboxWget,
            "wget" => Self::GnuWget,
            "curl" => Self::Curl,
            "java" => Self::Java,
            "node" | "nodejs" => Self::Node,
            _ if executable.starts_with("python") => Self::Python,
            _ => return None,
        })
    }

    /// The client's name in a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Go => "Go",
            Self::Curl | Self::Curl8 => "curl",
            Self::Curl785 => "curl before 7.86",
            Self::Curl788 => "this curl",
            Self::GnuWget => "GNU wget",
            Self::BusyboxWget => "BusyBox wget",
            Self::Python => "Python",
            Self::Urllib => "Python's urllib",
            Self::Requests => "Python's requests",
            Self::Java => "Java",
            Self::Node => "Node",
            Self::Apt => "apt",
            Self::Dnf => "dnf",
            Self::Git => "git",
            Self::Pip => "pip",
            Self::Npm => "npm",
            Self::Snapd => "snapd",
        }
    }

    /// The client that sends this User-Agent, if it is a known one.
    pub fn from_user_agent(agent: &str) -> Option<Self> {
        let product = agent.split(' ').next()?;
        let (name, version) = product.split_once('/').unwrap_or((product, ""));
        Some(match name {
            "Go-http-client" | "kubectl" | "kubeadm" | "kubelet" | "kube-probe" | "containerd" => Self::Go,
            "curl" | "libcurl" => curl_of_version(version),
            "Wget" if version.is_empty() => Self::BusyboxWget,
            "Wget" if version.starts_with("1.") => Self::GnuWget,
            "Python-urllib" => Self::Urllib,
            "python-requests" => Self::Requests,
            _ => return None,
        })
    }
}

fn curl_of_version(version: &str) -> Client {
    let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    match (numbers.next(), numbers.next()) {
        (Some(..=6), _) | (Some(7), Some(..=85)) => Client::Curl785,
        (Some(7), Some(_)) => Client::Curl788,
        (Some(8..), Some(_)) => Client::Curl8,
        _ => Client::Curl,
    }
}

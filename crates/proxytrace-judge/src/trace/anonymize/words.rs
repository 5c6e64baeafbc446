//! Replaces names word by word, which keeps every suffix relation between them.

use std::{net::IpAddr, sync::LazyLock};

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;

use super::addresses::Addresses;

/// Words that name nobody, and that diagnosis or a reader needs.
const KEPT: &str = "svc cluster local localhost localdomain internal default kubernetes kube k8s system apiserver controller \
    manager scheduler proxy etcd kubelet kubeadm containerd docker crio k3s rke2 k0s microk8s snap daemon server agent service \
    unknown http https socks socks4 socks4a socks5 socks5h com org net edu gov io example etc usr var lib run home root proc \
    systemd d conf yaml json env environment profile sh manifests config hosts hostname no all of in the is a not it to s range ip cidr pod";

/// The characters at the end of a pattern such as `10.*`.
const WILDCARD_END: [char; 2] = ['*', '.'];

static KEPT_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| KEPT.split_whitespace().collect());

#[derive(Default)]
pub struct Words {
    pub addresses: Addresses,
    known: HashMap<String, usize>,
    namespaces: HashSet<String>,
}

/// What happens to a word that was not met before.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Replace,
    /// For prose and paths.
    Keep,
}

impl Words {
    /// A namespace may be spelled like a public suffix, and is replaced at the end of a name all the same.
    pub fn note_namespace(&mut self, namespace: &str) {
        self.namespaces.insert(namespace.to_owned());
    }

    /// A number that stands for this whole text.
    pub fn number_of(&mut self, text: &str) -> usize {
        let next = self.known.len() + 1;
        *self.known.entry(text.to_owned()).or_insert(next)
    }

    /// Replaces the names and addresses in any text, and leaves its punctuation.
    pub fn text(&mut self, text: &str, unknown: Unknown) -> String {
        let is_token = |c: char| c.is_alphanumeric() || ".-_:/*[]".contains(c);
        map_runs(text, is_token, |token| self.token(token, unknown))
    }

    /// A token is a range, or else parts that slashes separate, as in a URL or a path.
    fn token(&mut self, token: &str, unknown: Unknown) -> String {
        if let Ok(range) = token.parse::<IpNet>() {
            return self.addresses.replace_range(range).to_string();
        }
        let starts_with_address = token.split('/').next().is_some_and(|first| first.parse::<IpAddr>().is_ok());
        let mut parts_seen = 0;
        let replace = |part: &str| {
            parts_seen += 1;
            if starts_with_address && parts_seen > 1 { part.to_owned() } else { self.authority(part, unknown) }
        };
        map_runs(token, |c| c != '/', replace)
    }

    fn authority(&mut self, text: &str, unknown: Unknown) -> String {
        map_runs(text, |c| c != '[' && c != ']', |part| self.host_and_port(part, unknown))
    }

    fn host_and_port(&mut self, text: &str, unknown: Unknown) -> String {
        if let Ok(address) = text.parse::<IpAddr>() {
            return self.addresses.replace(address).to_string();
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => text.split_at(host.len()),
            _ => (text, ""),
        };
        map_runs(host, |c| c != ':', |host| self.host(host, unknown)) + port
    }

    /// Replaces an IPv4 address, or a pattern such as `10.*`. `None` for any other text.
    fn ipv4_pattern(&self, text: &str) -> Option<String> {
        let fixed = text.trim_end_matches(WILDCARD_END);
        let octets: Vec<u8> = fixed.split('.').map(|octet| octet.parse().ok()).collect::<Option<_>>()?;
        let has_wildcard = fixed.len() < text.len();
        if octets.len() > 4 || (octets.len() < 4 && !has_wildcard) {
            return None;
        }
        let mut padded = [0; 4];
        padded[..octets.len()].copy_from_slice(&octets);
        let IpAddr::V4(replaced) = self.addresses.replace(IpAddr::from(padded)) else { return None };
        let replaced = replaced.octets().map(|octet| octet.to_string());
        Some(replaced[..octets.len()].join(".") + &text[fixed.len()..])
    }

    /// A public suffix such as `.com` stays.
    fn host(&mut self, text: &str, unknown: Unknown) -> String {
        if let Some(replaced) = self.ipv4_pattern(text) {
            return replaced;
        }
        let fixed = text.trim_end_matches(WILDCARD_END);
        let is_suffix =
            |last: &str| psl::suffix(last.to_ascii_lowercase().as_bytes()).is_some_and(|suffix| suffix.is_known());
        let suffix = fixed.rsplit_once('.').filter(|(_, last)| is_suffix(last) && !self.namespaces.contains(*last));
        let (name, suffix) = text.split_at(suffix.map_or(text.len(), |(name, _)| name.len()));
        map_runs(name, char::is_alphanumeric, |word| self.word(word, unknown)) + suffix
    }

    fn word(&mut self, word: &str, unknown: Unknown) -> String {
        let lower = word.to_lowercase();
        let next = self.known.len() + 1;
        match self.known.get(&lower).copied() {
            Some(_) if unknown == Unknown::Keep && word.parse::<u32>().is_ok() => word.to_owned(),
            Some(number) => format!("x{number}"),
            None if unknown == Unknown::Keep || KEPT_WORDS.contains(lower.as_str()) => word.to_owned(),
            None => format!("x{}", self.known.entry(lower).or_insert(next)),
        }
    }
}

/// Maps each longest run of characters that are `inside`.
fn map_runs(text: &str, inside: impl Fn(char) -> bool, mut map: impl FnMut(&str) -> String) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(&inside) {
        let end = rest[start..].find(|c| !inside(c)).map_or(rest.len(), |length| start + length);
        result += &rest[..start];
        result += &map(&rest[start..end]);
        rest = &rest[end..];
    }
    result + rest
}

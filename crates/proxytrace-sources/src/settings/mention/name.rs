//! Tells from a key's name, together with its value, whether the key sets an outbound proxy.

use proxytrace_core::catalog::ports;

use super::value::{is_address, is_host_name, is_local_application, is_placeholder, is_service_url, is_set};

/// Before "proxy", these words always mean an outbound proxy, as in `https_proxy` and `nonProxyHosts`.
const OUTBOUND: [&str; 9] = ["http", "https", "all", "ftp", "socks", "socks5", "grpc", "no", "non"];
/// Before "proxy", these words mean something else.
const OTHER_PROXIES: [&str; 17] = [
    "rest", "kube", "reverse", "trusted", "auth", "oauth", "oauth2", "rbac", "ha", "envoy", "istio", "sql", "go",
    "dns", "api", "nginx", "ingress",
];
/// Before "proxy", these words make even a bare host name a setting.
const LIKELY_OUTBOUND: [&str; 5] = ["outbound", "egress", "corp", "corporate", "forward"];
/// After "proxy", these words add nothing, as in `proxyConfig.url`.
const FILLERS: [&str; 6] = ["configuration", "config", "settings", "setting", "options", "spec"];
/// After "proxy", these words name its address.
const ADDRESS_WORDS: [&str; 10] =
    ["url", "uri", "host", "hostname", "server", "address", "addr", "endpoint", "http", "https"];
/// After "proxy", these words name its address only if the value is plainly a host.
const HOST_WORDS: [&str; 5] = ["name", "ip", "ipaddress", "fqdn", "dnsname"];
/// After "proxy", these words name its exemptions.
const LIST_WORDS: [&str; 6] = ["bypass", "bypasslist", "exceptions", "exclude", "excludes", "exclusions"];
/// After an outbound proxy's name, these words still mean its value, as in `noProxyList` and `http_proxy.default`.
pub const VALUE_WORDS: [&str; 7] = ["value", "valuefrom", "default", "list", "hosts", "domains", "extra"];

/// Whether this key and value set a proxy. A nested key is given with its parent, as `proxy.host`.
pub fn is_setting(key: &str, value: &str) -> bool {
    let value = value.trim();
    match NameKind::of(key) {
        NameKind::Outbound | NameKind::List => is_set(value),
        NameKind::Address | NameKind::Bare if has_qualifier(key) && is_service_url(value) => false,
        NameKind::Address => is_address(value) || is_host_name(value) || is_placeholder(value),
        NameKind::Host => is_address(value) || (is_host_name(value) && value.contains('.') && value != "127.0.0.1"),
        NameKind::Port => value == ports::SQUID_TEXT,
        NameKind::Bare => is_address(value) && !(key == "proxy" && is_local_application(value)),
        NameKind::Other => false,
    }
}

/// Whether any value of this key would set a proxy.
pub fn is_outbound_name(key: &str) -> bool {
    NameKind::of(key) == NameKind::Outbound
}

/// Whether the text is spelled as the proxy variables are, such as `https_proxy`.
pub fn is_variable(text: &str) -> bool {
    text.contains('_') && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && is_outbound_name(text)
}

/// Whether this key holds exemptions, and not a proxy.
pub fn is_list_name(key: &str) -> bool {
    let letters = key.to_ascii_lowercase().replace(['_', '-', '.'], "");
    NameKind::of(key) == NameKind::List || letters.contains("noproxy") || letters.contains("nonproxy")
}

/// Whether an object with this name, such as `corp-proxy-env`, is likely to hold an outbound proxy.
pub fn suggests_proxy(name: &str) -> bool {
    let end = name.to_ascii_lowercase().rfind("proxy").map_or(0, |start| start + "proxy".len());
    NameKind::of(&name[..end]) != NameKind::Other
}

/// What a name says by itself.
#[derive(Clone, Copy, PartialEq)]
pub enum NameKind {
    /// Such as `HTTPS_PROXY`, `noProxy` or `Acquire::http::Proxy`.
    Outbound,
    /// Such as `proxy-bypass-list`.
    List,
    /// Such as `proxy_url` or `proxy.host`.
    Address,
    /// Such as `proxy.name` or `proxy_ip`.
    Host,
    /// Such as `proxy.port`.
    Port,
    /// Such as `proxy` or `egressProxy`, which only an address makes a setting.
    Bare,
    Other,
}

impl NameKind {
    pub fn of(name: &str) -> Self {
        let name = name.strip_prefix("-D").unwrap_or(name);
        let lower = name.to_ascii_lowercase();
        let Some(start) = lower.rfind("prox") else { return Self::Other };
        let rest = &lower[start..];
        let Some(after) = rest.strip_prefix("proxy").or(rest.strip_prefix("proxies")) else { return Self::Other };
        let after: String = after.chars().filter(char::is_ascii_alphanumeric).collect();
        let after = FILLERS.iter().find_map(|word| after.strip_prefix(word)).unwrap_or(&after);
        let before = last_word(&name[..start]).to_ascii_lowercase();
        let names_address = ADDRESS_WORDS.contains(&after);
        if OUTBOUND.contains(&before.as_str()) && (after.is_empty() || names_address || VALUE_WORDS.contains(&after)) {
            return Self::Outbound;
        }
        if OTHER_PROXIES.contains(&before.as_str()) {
            return Self::Other;
        }
        if names_address || (after.is_empty() && LIKELY_OUTBOUND.contains(&before.as_str())) {
            return Self::Address;
        }
        if LIST_WORDS.contains(&after) {
            return Self::List;
        }
        if HOST_WORDS.contains(&after) {
            return Self::Host;
        }
        if after == "port" {
            return Self::Port;
        }
        let is_bare = after.is_empty() || VALUE_WORDS.contains(&after) || OUTBOUND.contains(&before.as_str());
        if is_bare { Self::Bare } else { Self::Other }
    }
}

/// The last word of a name in any style: `https` of `my_https_`, `myHttps` and `myHTTPS`.
fn last_word(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if letters.ends_with(|c: char| c.is_ascii_uppercase()) {
        return &name[letters.trim_end_matches(|c: char| c.is_ascii_uppercase()).len()..];
    }
    let before = letters.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let before = before.strip_suffix(|c: char| c.is_ascii_uppercase()).unwrap_or(before);
    &name[before.len()..]
}

/// Whether a word says which proxy is meant, as in `tail_proxy_url`. A parent key is no such word.
fn has_qualifier(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let before = lower.rsplit_once("prox").map_or("", |(before, _)| before);
    before.trim_end_matches(['_', '-']).ends_with(|c: char| c.is_ascii_alphanumeric())
}

//! Tells a proxy's address by its name, scheme or port, as in `proxy.corp.example:8080` or `socks5://gw:1080`.

use proxytrace_core::{
    catalog::{self, ports},
    proxy::login::after_login,
    target::Target,
};

use super::{name::suggests_proxy, value::is_host_name};

/// A host whose name starts with one of these labels is a proxy.
const PROXY_HOSTS: [&str; 3] = ["proxy", "webproxy", "httpproxy"];

/// Whether this word is a proxy's address, whatever key it stands under.
pub fn is_proxy_address(word: &str) -> bool {
    let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
    let authority = after_login(rest).trim_end_matches('/');
    let Some((host, port)) = authority.rsplit_once(':') else { return false };
    if port.parse::<u16>().is_err() || authority.contains('/') || Target::from_authority(authority).is_none() {
        return false;
    }
    let label = host.split('.').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    let is_outside = host.matches('.').count() >= 2 && !host.contains(".svc");
    if is_outside && suggests_proxy(label) {
        return true;
    }
    if scheme.is_empty() {
        return port == ports::SQUID_TEXT && host.contains('.') && is_host_name(host);
    }
    let is_socks = scheme.trim_end_matches(['4', '5', 'a', 'h']).ends_with("socks");
    is_socks || port == ports::SQUID_TEXT || PROXY_HOSTS.contains(&label) || catalog::is_proxy_server(label)
}

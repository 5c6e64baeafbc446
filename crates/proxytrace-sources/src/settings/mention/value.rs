//! Tells from a value's shape whether it may be a proxy's address.

use proxytrace_core::proxy::login::after_login;

/// These values switch something on or off, or name a type.
const NOT_SET: [&str; 12] =
    ["null", "nil", "none", "false", "true", "off", "on", "no", "yes", "direct", "string", "str"];
/// On these ports of the same machine, the `proxy` of a development server is the application behind it.
const APPLICATION_PORTS: [&str; 8] = ["3000", "3001", "4000", "4200", "5000", "5001", "5173", "8000"];

/// Whether the value is a URL with a port and without a path, as a proxy's is.
pub fn has_port_and_scheme(text: &str) -> bool {
    let has_port = text.trim_end_matches('/').rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
    text.contains("://") && has_port && is_address(text)
}

/// Whether the value names a Service of the cluster, as the target of a reverse proxy does.
pub fn is_service_url(value: &str) -> bool {
    let Some((_, rest)) = value.split_once("://") else { return false };
    let host = rest.split([':', '/']).next().unwrap_or_default();
    let is_inside = !host.contains('.') || host.contains(".svc");
    is_inside && !rest.contains('@') && !host.contains("prox")
}

pub fn is_local_application(value: &str) -> bool {
    let authority = value.trim_start_matches("http://").trim_end_matches('/');
    let port = authority.strip_prefix("localhost:").or(authority.strip_prefix("127.0.0.1:"));
    port.is_some_and(|port| APPLICATION_PORTS.contains(&port))
}

pub fn is_set(value: &str) -> bool {
    let has_content = value.contains(|c: char| c.is_alphabetic() || c == '*') || value.matches('.').count() >= 3;
    let is_word = NOT_SET.iter().any(|word| value.eq_ignore_ascii_case(word));
    (has_content || is_placeholder(value)) && !is_word
}

pub fn is_placeholder(value: &str) -> bool {
    ["$", "{{", "ENC[", "<path:", "vault:"].iter().any(|start| value.starts_with(start))
}

pub fn is_host_name(value: &str) -> bool {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    is_plain && is_set(value) && value != "0.0.0.0"
}

/// Whether the value is `HOST:PORT`, or a URL without a path. A proxy's URL has none.
pub fn is_address(value: &str) -> bool {
    let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
    let authority = after_login(rest).trim_end_matches('/');
    if !scheme.is_empty() {
        let is_proxy_scheme = scheme.to_ascii_lowercase().starts_with("http") || scheme.starts_with("socks");
        return is_proxy_scheme && !authority.is_empty() && !authority.contains('/');
    }
    let Some((host, port)) = authority.rsplit_once(':') else { return false };
    is_host_name(host) && port.parse::<u16>().is_ok_and(|port| port >= 80)
}

//! Finds where text of any format sets an outbound proxy, or its exemptions. It returns only line numbers, so it
//! cannot leak a value.
//!
//! The word alone is not enough. Reverse proxies, `kube-proxy`, comments, prose and empty values are no settings.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use proxytrace_core::{catalog, target::Target};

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
const VALUE_WORDS: [&str; 7] = ["value", "valuefrom", "default", "list", "hosts", "domains", "extra"];
const NOT_SET: [&str; 12] =
    ["null", "nil", "none", "false", "true", "off", "on", "no", "yes", "direct", "string", "str"];
const PROXY_HOSTS: [&str; 3] = ["proxy", "webproxy", "httpproxy"];
const SQUID_PORT: &str = "3128";
/// On these ports of the same machine, the `proxy` of a development server is the application behind it.
const APPLICATION_PORTS: [&str; 8] = ["3000", "3001", "4000", "4200", "5000", "5001", "5173", "8000"];

/// How many lines after a name may hold its value.
const BLOCK_LINES: usize = 8;
/// How far from the word "proxy" its name and its value are looked for.
const WINDOW: usize = 512;
const SHORTEST_BASE64: usize = 20;
/// Encoders wrap base64 at 60 columns or more.
const WRAPPED_BASE64: usize = 60;
/// How many encodings may lie on top of each other. Whatever lies deeper, or unpacks larger, counts as a setting.
const MAX_LAYERS: usize = 8;
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// The numbers, from 1, of the lines that set a proxy. It looks inside base64, gzip, escapes and percent-encoding.
pub fn lines(text: &str) -> Vec<u32> {
    lines_in_layer(text, 0)
}

/// Whether any line sets a proxy.
pub fn is_in(text: &str) -> bool {
    !lines(text).is_empty()
}

/// Like [`is_in`], for bytes that may be packed with gzip.
pub fn is_in_bytes(bytes: &[u8]) -> bool {
    is_in_layer(bytes, 0)
}

/// Whether this key and value set a proxy. A nested key is given with its parent, as `proxy.host`.
pub fn is_setting(key: &str, value: &str) -> bool {
    let value = value.trim();
    match Name::of(key) {
        Name::Outbound | Name::List => is_set(value),
        Name::Address | Name::Bare if has_qualifier(key) && is_service_url(value) => false,
        Name::Address => is_address(value) || is_host_name(value) || is_placeholder(value),
        Name::Host => is_address(value) || (is_host_name(value) && value.contains('.') && value != "127.0.0.1"),
        Name::Port => value == SQUID_PORT,
        Name::Bare => is_address(value) && !(key == "proxy" && is_local_application(value)),
        Name::Other => false,
    }
}

/// Whether any value of this key would set a proxy.
pub fn is_outbound_name(key: &str) -> bool {
    Name::of(key) == Name::Outbound
}

/// Whether it is spelled as the proxy variables are, such as `https_proxy`.
pub fn is_variable(text: &str) -> bool {
    text.contains('_') && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && is_outbound_name(text)
}

/// Whether it is a URL with a port and without a path, as a proxy's is.
pub fn has_port_and_scheme(text: &str) -> bool {
    let has_port = text.trim_end_matches('/').rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
    text.contains("://") && has_port && is_address(text)
}

/// Whether this key holds exemptions, and not a proxy.
pub fn is_list_name(key: &str) -> bool {
    let letters = key.to_ascii_lowercase().replace(['_', '-', '.'], "");
    Name::of(key) == Name::List || letters.contains("noproxy") || letters.contains("nonproxy")
}

/// Whether an object with this name, such as `corp-proxy-env`, is likely to hold an outbound proxy.
pub fn suggests_proxy(name: &str) -> bool {
    let end = name.to_ascii_lowercase().rfind("proxy").map_or(0, |start| start + "proxy".len());
    Name::of(&name[..end]) != Name::Other
}

/// What a name says by itself.
#[derive(Clone, Copy, PartialEq)]
enum Name {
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

impl Name {
    fn of(name: &str) -> Self {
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

/// Whether it names a Service of the cluster, as the target of a reverse proxy does.
fn is_service_url(value: &str) -> bool {
    let Some((_, rest)) = value.split_once("://") else { return false };
    let host = rest.split([':', '/']).next().unwrap_or_default();
    let is_inside = !host.contains('.') || host.contains(".svc");
    is_inside && !rest.contains('@') && !host.contains("prox")
}

fn is_local_application(value: &str) -> bool {
    let authority = value.trim_start_matches("http://").trim_end_matches('/');
    let port = authority.strip_prefix("localhost:").or(authority.strip_prefix("127.0.0.1:"));
    port.is_some_and(|port| APPLICATION_PORTS.contains(&port))
}

fn is_set(value: &str) -> bool {
    let has_content = value.contains(|c: char| c.is_alphabetic() || c == '*') || value.matches('.').count() >= 3;
    let is_word = NOT_SET.iter().any(|word| value.eq_ignore_ascii_case(word));
    (has_content || is_placeholder(value)) && !is_word
}

fn is_placeholder(value: &str) -> bool {
    ["$", "{{", "ENC[", "<path:", "vault:"].iter().any(|start| value.starts_with(start))
}

fn is_host_name(value: &str) -> bool {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    is_plain && is_set(value) && value != "0.0.0.0"
}

/// Whether it is `HOST:PORT`, or a URL without a path. A proxy's URL has none.
fn is_address(value: &str) -> bool {
    let (scheme, rest) = value.split_once("://").unwrap_or(("", value));
    let authority = without_login(rest).trim_end_matches('/');
    if !scheme.is_empty() {
        let is_proxy_scheme = scheme.to_ascii_lowercase().starts_with("http") || scheme.starts_with("socks");
        return is_proxy_scheme && !authority.is_empty() && !authority.contains('/');
    }
    let Some((host, port)) = authority.rsplit_once(':') else { return false };
    is_host_name(host) && port.parse::<u16>().is_ok_and(|port| port >= 80)
}

fn without_login(rest: &str) -> &str {
    rest.rsplit_once('@').map_or(rest, |(_, authority)| authority)
}

/// Whether this word is a proxy's address, whatever key it stands under.
fn is_proxy_address(word: &str) -> bool {
    let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
    let authority = without_login(rest).trim_end_matches('/');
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
        return port == SQUID_PORT && host.contains('.') && is_host_name(host);
    }
    let is_socks = scheme.trim_end_matches(['4', '5', 'a', 'h']).ends_with("socks");
    is_socks || port == SQUID_PORT || PROXY_HOSTS.contains(&label) || catalog::is_proxy_server(label)
}

fn lines_in_layer(text: &str, layer: usize) -> Vec<u32> {
    let all: Vec<&str> = text.lines().map(without_comment).collect();
    let mut found = Vec::new();
    let mut base64 = Base64Runs::default();
    for (index, line) in all.iter().enumerate() {
        let number = index as u32 + 1;
        let following = &all[index + 1..all.len().min(index + 1 + BLOCK_LINES)];
        if line_has_setting(line, following, layer) {
            found.push(number);
        }
        base64.add(line, number);
    }
    for (number, run) in base64.runs {
        if STANDARD_NO_PAD.decode(&run).is_ok_and(|bytes| is_in_layer(&bytes, layer + 1)) {
            found.push(number);
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn is_in_layer(bytes: &[u8], layer: usize) -> bool {
    if layer > MAX_LAYERS {
        return true;
    }
    if !bytes.starts_with(b"\x1f\x8b\x08") {
        return !lines_in_layer(&String::from_utf8_lossy(bytes), layer).is_empty();
    }
    let mut unpacked = Vec::new();
    let is_whole = MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut unpacked).is_ok();
    !is_whole || unpacked.len() as u64 > MAX_UNPACKED_BYTES || is_in_layer(&unpacked, layer + 1)
}

/// The stretches of a text that may be base64, each with its first line.
#[derive(Default)]
struct Base64Runs {
    runs: Vec<(u32, String)>,
    /// The line before ended in a run that may go on.
    is_open: bool,
}

impl Base64Runs {
    fn add(&mut self, line: &str, number: u32) {
        let words = line.trim().split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
        let mut goes_on = self.is_open;
        for word in words {
            match self.runs.last_mut() {
                Some((_, run)) if goes_on && !line.contains(':') => run.push_str(word),
                _ if word.len() >= SHORTEST_BASE64 => self.runs.push((number, word.to_owned())),
                _ => {}
            }
            goes_on = false;
            self.is_open = word.len() >= WRAPPED_BASE64 && word.len().is_multiple_of(4);
        }
    }
}

fn without_comment(line: &str) -> &str {
    let content = line.trim_start();
    if ["#", "//", ";"].iter().any(|start| content.starts_with(start)) && !content.contains("\\n") {
        return "";
    }
    match line.split_once(" # ") {
        Some((before, _)) if !before.contains(['"', '\'']) || before.trim_end().ends_with(['"', '\'']) => before,
        _ => line,
    }
}

fn line_has_setting(line: &str, following: &[&str], layer: usize) -> bool {
    let lower = line.to_ascii_lowercase();
    if !["prox", "://", SQUID_PORT, "curl ", "\\n"].iter().any(|sign| lower.contains(sign)) {
        return false;
    }
    if line.contains("\\n") || line.contains("\\\"") {
        return is_in_layer(line.replace("\\n", "\n").replace("\\\"", "\"").as_bytes(), layer + 1);
    }
    if lower.contains("%3d") || lower.contains("%3a") {
        let decoded: Vec<u8> = percent_decode_str(line).collect();
        if is_in_layer(&decoded, layer + 1) {
            return true;
        }
    }
    if words(line).any(is_proxy_address) {
        return true;
    }
    if line.split_once("curl ").is_some_and(|(_, options)| options.split_whitespace().any(|word| word == "-x")) {
        return true;
    }
    lower.match_indices("prox").any(|(position, _)| name_has_value(line, position, following))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`<>,;()=".contains(c))
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Whether the name around this position is given a value, on its line or in the block that it opens.
fn name_has_value(line: &str, position: usize, following: &[&str]) -> bool {
    let head = &line[line.floor_char_boundary(position.saturating_sub(WINDOW))..position];
    let tail = &line[position..line.floor_char_boundary(position + WINDOW)];
    // apt writes `Acquire::http::Proxy`.
    let before = head.strip_suffix("::").unwrap_or(head).trim_end_matches(is_in_name);
    let rest = tail.trim_start_matches(is_in_name);
    let name = format!("{}{}", &head[before.len()..], &tail[..tail.len() - rest.len()]);
    let kind = Name::of(&name);
    if kind == Name::Other || before.ends_with("</") || before.ends_with("://") {
        return false;
    }
    // `$NO_PROXY` only reads the variable.
    if before.ends_with('$') && rest.starts_with(" $") {
        return false;
    }
    let (is_assigned, value) = value_after(rest);
    if is_assigned && is_setting(&name, value) {
        return true;
    }
    // Prose has words after a name too, so without `=` or `:` the value must look like one.
    let is_list = value == "localhost" || value.trim_end_matches(',').contains(',');
    let is_option = name.starts_with("--") && is_placeholder(value);
    if (is_address(value) && is_setting(&name, value))
        || (kind == Name::Outbound && (is_list || value.starts_with('$') || is_option))
    {
        return true;
    }
    // Code gives a variable its value in many ways, such as `setenv("HTTPS_PROXY", url)`.
    if is_variable(&name) && !is_assigned {
        let is_argument = before.trim_end_matches(['"', '\'']).ends_with('(') && rest.starts_with(['"', '\'']);
        let has_second = is_argument && rest[1..].starts_with(',') && is_set(value);
        if has_second || words(rest).any(has_port_and_scheme) {
            return true;
        }
    }
    let opens_section = before.ends_with(['[', '<']) || rest.trim_start().starts_with('{');
    let opens_block = opens_section || (is_assigned && !is_set(value));
    if !opens_block && (is_assigned || kind != Name::Outbound) {
        return false;
    }
    let is_nested = is_assigned && !opens_section;
    block_has_value(&name, rest, block_after(line, following, is_nested), opens_block)
}

/// Whether `=`, `:` or the like follows a name, and the value after that.
fn value_after(rest: &str) -> (bool, &str) {
    let rest = rest.trim_start_matches(['"', '\'', ']']);
    let spaced = rest.trim_start();
    let separator = ["=>", ":=", "?=", "+=", "=", ":", ">"].iter().find_map(|separator| spaced.strip_prefix(separator));
    // A shell's `NAME= command` leaves the variable empty.
    if rest.starts_with("= ") || spaced.starts_with("==") {
        return (true, "");
    }
    let value = separator.unwrap_or(spaced.trim_start_matches(',')).trim_start();
    let value = value.strip_prefix('[').unwrap_or(value).trim_start();
    let value = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next(),
        None if value.starts_with('{') && !value.starts_with("{{") => None,
        None => value.split(|c: char| c.is_whitespace() || "\"'<;".contains(c)).next(),
    };
    (separator.is_some(), value.unwrap_or_default().trim_end_matches([',', ')', ']']))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The lines that belong to this one. Those of a nested block are indented further, or are items of a list.
fn block_after<'a>(line: &str, following: &'a [&'a str], is_nested: bool) -> &'a [&'a str] {
    let belongs = |other: &&&str| {
        let content = other.trim_start();
        if is_nested {
            return indent(other) > indent(line) || (indent(other) == indent(line) && content.starts_with("- "));
        }
        indent(other) >= indent(line) && !content.starts_with(['[', '}', '-'])
    };
    &following[..following.iter().take_while(belongs).count()]
}

/// Whether a key in the rest of the line, or in the block, completes the name to a setting.
fn block_has_value(name: &str, rest: &str, block: &[&str], opens_block: bool) -> bool {
    // A list of hosts, or one long value, may stand on the next line.
    if let Some(first) = block.first().map(|line| line.trim().trim_start_matches("- ").trim_matches(['"', '\'', ',']))
        && opens_block
        && !first.contains([' ', '=', '<', '{'])
        && !first.ends_with(':')
        && is_setting(name, first)
    {
        return true;
    }
    // What is nested deeper belongs to another key.
    let depth = block.first().map_or(0, |line| indent(line));
    let members = block.iter().filter(|line| indent(line) <= depth || line.trim_start().starts_with('<'));
    for line in [rest].iter().chain(members) {
        let mut rest = &line[..line.floor_char_boundary(WINDOW)];
        while let Some(start) = rest.find(is_in_name) {
            let after = rest[start..].trim_start_matches(is_in_name);
            let key = &rest[start..rest.len() - after.len()];
            rest = after;
            let (is_assigned, value) = value_after(after);
            if !is_assigned {
                continue;
            }
            let is_value_key = VALUE_WORDS.contains(&key.to_ascii_lowercase().as_str());
            if key == "valueFrom" || ((opens_block || is_value_key) && is_setting(&format!("{name}.{key}"), value)) {
                return true;
            }
            // In a list of names and values, the next name starts another variable.
            if !opens_block && (is_value_key || key == "name") {
                return false;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn a_setting_is_found_in_any_format() {
        let settings = [
            "export https_proxy=http://gw:8080",
            "ENV HTTP_PROXY http://gw:8080",
            "ENV NO_PROXY localhost,.svc",
            "Environment=\"A=b\" \"NO_PROXY=.svc\"",
            "HTTPS_PROXY ?= $(CORP)",
            "  httpsProxy: \"{{ .Values.egress }}\"",
            "- name: HTTPS_PROXY\n  value: gw:8080",
            "- name: HTTPS_PROXY\n  valueFrom:\n    secretKeyRef: {}",
            "env {\n  name  = \"NO_PROXY\"\n  value = var.list\n}",
            "variable \"http_proxy\" {\n  type = string\n  default = \"http://gw:8080\"\n}",
            "<env name=\"HTTP_PROXY\" value=\"gw\"/>",
            "<proxy>\n  <id>corp</id>\n  <host>gw.example</host>\n</proxy>",
            "[proxy]\nhttps = \"http://gw:8080\"",
            "proxies = {\"https\": \"http://gw:8080\"}",
            "os.Setenv(\"HTTPS_PROXY\", \"http://gw:8080\")",
            "proxy:\n  name: gw.example\n  port: 8080",
            "<proxy>\n  <name>gw</name>\n  <port>3128</port>\n</proxy>",
            "PROXY_IP=10.1.1.1",
            "proxy=http://localhost:8118",
            "proxy:\n  enabled: true\n  url: http://gw:8080",
            "noProxy:\n- .svc",
            "no_proxy = [\"localhost\"]",
            "systemProp.https.proxyHost=gw",
            "java -Dhttp.nonProxyHosts=localhost -jar a.jar",
            "Acquire::http::Proxy \"http://gw:8080\";",
            "git config --global http.proxy http://gw:8080",
            "proxy_url: http://svc:pw@gw:8080/",
            "chrome --proxy-server=gw:8080",
            "pip install --proxy http://gw:8080 a",
            "curl -x gw:8080 example.com",
            "egress = \"http://10.0.0.1:3128\"",
            "via: socks5h://gw:1080",
            "via: corp-proxy.example.com:8080",
            "outbound_proxy: gw.example",
            "https_proxy_prod = http://gw.example:8080",
            "envVar.new('HTTPS_PROXY', url)",
            "for v in http_proxy https_proxy; do export $v=http://gw:8080; done",
            r##"{"content": "# ours\nHTTPS_PROXY=\"gw:8080\"\n"}"##,
            "source: data:,%5BService%5D%0AEnvironment%3DHTTP_PROXY%3Dgw%3A8080",
        ];
        let missed: Vec<_> = settings.iter().filter(|text| !is_in(text)).collect();
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn the_word_alone_is_no_setting() {
        let harmless = [
            "# HTTPS_PROXY=http://proxy.example.com:3128",
            "httpProxy: \"\" # http://proxy.example.com:3128",
            "http_proxy:\nhttps_proxy: null\nno_proxy: []\nimage: a",
            "HTTP_PROXY= curl example.com",
            "Environment=\"HTTP_PROXY=\" \"NO_PROXY=\"",
            "- name: HTTP_PROXY\n  value: \"\"\n- name: A\n  value: b",
            "unset http_proxy https_proxy",
            "ARG HTTP_PROXY\nARG NO_PROXY\nRUN make",
            "echo \"${HTTP_PROXY:-}\"",
            "It honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY.",
            "httpProxy:\n  description: The URL of the proxy.\n  type: string",
            "nginx.ingress.kubernetes.io/proxy-body-size: 8m",
            "proxy_pass http://backend:8080;\nproxy_set_header Host $host;",
            "kind: HTTPProxy\nmetadata:\n  name: web",
            "image: registry.k8s.io/kube-proxy:v1.34.0",
            "kube-proxy: 127.0.0.1:10249",
            "access: proxy\nurl: http://prometheus:9090",
            "proxy:\n  enabled: false\nurl: http://web:8080",
            "GOPROXY=https://proxy.golang.org,direct",
            "auth-url: http://oauth2-proxy.auth.svc:4180",
            "trino-proxy: small",
            "proxy:\n  name: web\n  ip: 0.0.0.0\n  port: 8080",
            "devServer: { proxy: 'http://localhost:4000' }",
            "tail_proxy_url: http://loki-querier:3100",
            "proxy:\n  admin_api:\n    url: http://admin.example:3100",
            "--proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt",
        ];
        let accused: Vec<_> = harmless.iter().filter(|text| is_in(text)).collect();
        assert!(accused.is_empty(), "{accused:#?}");
    }

    #[test]
    fn an_encoded_setting_is_found_at_the_line_where_it_starts() {
        let script = format!("{}\nexport HTTPS_PROXY=gw:8080\n", "echo a b c; ".repeat(9));
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(script.as_bytes()).unwrap();
        let plain = STANDARD.encode(&script);
        let wrapped = format!("|\n  {}\n  {}\n  {}", &plain[..76], &plain[76..152], &plain[152..]);
        for (encoded, line) in [(plain, 2), (STANDARD.encode(packer.finish().unwrap()), 2), (wrapped, 3)] {
            assert_eq!(lines(&format!("a: b\ndata: {encoded}\nc: d")), [line], "{encoded}");
        }
    }
}

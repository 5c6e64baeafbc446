//! The marks by which proxies and web filters are known in an answer or a certificate. All are in lower case.

pub struct Filter {
    pub name: &'static str,
    /// How the `Server` header of its own answers starts.
    pub server: Option<&'static str>,
    /// What it adds to `Via`.
    pub via: Option<&'static str>,
    /// Pieces of its block pages, or of the address that it redirects to.
    pub pages: &'static [&'static str],
}

/// It marks each error of its own, so an answer that has only its `Via` was passed on.
pub const SQUID: &str = "Squid";

const BLANK: Filter = Filter { name: "", server: None, via: None, pages: &[] };

pub const FILTERS: [Filter; 8] = [
    Filter { name: SQUID, server: Some("squid"), via: Some("(squid"), pages: &["<body id=err_", "<body id=\"err_"] },
    Filter { name: "tinyproxy", server: Some("tinyproxy"), via: Some("(tinyproxy"), ..BLANK },
    Filter { name: "Privoxy", server: Some("privoxy"), ..BLANK },
    Filter { name: "Zscaler", server: Some("zscaler"), pages: &["internet security by zscaler"], ..BLANK },
    Filter { name: "FortiGate", pages: &["<title>web filter violation"], ..BLANK },
    Filter { name: "Palo Alto", pages: &["has been blocked in accordance with company policy"], ..BLANK },
    Filter { name: "McAfee Web Gateway", pages: &["<title>mcafee web gateway - notification"], ..BLANK },
    Filter { name: "Cisco Umbrella", pages: &["//block.opendns.com/?"], ..BLANK },
];

/// Words in the names of authorities that sign for an inspecting proxy.
pub const INSPECTING_ISSUERS: [&str; 10] = [
    "inspect",
    "intercept",
    "decrypt",
    "forward trust",
    "mitmproxy",
    "zscaler",
    "fortinet",
    "netskope",
    "cisco umbrella",
    "web gateway",
];

/// Squid's name for a body that is over its limit.
pub const BODY_TOO_LARGE: &str = "ERR_TOO_BIG";
/// Squid's name for a request that has only a path. It says so only where it is itself the target.
pub const NOT_A_PROXY_REQUEST: &str = "ERR_INVALID_URL";

/// The first labels that proxies' hosts usually have, without their numbers.
pub const PROXY_HOST_NAMES: [&str; 6] = ["proxy", "webproxy", "web-proxy", "httpproxy", "http-proxy", "squid"];

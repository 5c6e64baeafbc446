//! What listens on well-known ports.

/// Whether etcd, the API server, a supervisor or the kubelet listens there.
pub fn is_cluster(port: u16) -> bool {
    [2379, 2380, API_SERVER, 9345, 10250].contains(&port)
}

/// Whether a component answers health checks there.
pub fn is_health(port: u16) -> bool {
    [10248, 10255, 10256, 10257, 10259].contains(&port)
}

/// Whether HTTP or HTTPS is usual there.
pub fn is_web(port: u16) -> bool {
    [80, 443, 8080, 8443].contains(&port)
}

/// Whether proxies often listen there, as other servers do too.
pub fn is_usual_for_proxy(port: u16) -> bool {
    [1080, SQUID, 8080, 8118, 8888].contains(&port)
}

/// The port that the API server usually has.
pub const API_SERVER: u16 = 6443;

/// Squid's default port, which many other proxies use too.
pub const SQUID: u16 = 3128;
/// [`SQUID`] as text, to search files for.
pub const SQUID_TEXT: &str = "3128";

/// The port of apt-cacher-ng, which serves packages and nothing else.
pub const PACKAGE_CACHE: u16 = 3142;

pub const SSH: &str = "SSH";
pub const DNS: &str = "DNS";
pub const DATABASE: &str = "a database";

/// What usually listens on this port, if it is a service whose clients never use the proxy variables.
pub fn non_http_service(port: u16) -> Option<&'static str> {
    Some(match port {
        22 => SSH,
        25 | 110 | 143 | 465 | 587 | 993 | 995 => "mail",
        53 | 853 => DNS,
        88 | 389 | 636 => "a directory",
        111 | 445 | 2049 | 3260 => "storage",
        123 => "NTP",
        1433 | 1521 | 3306 | 5432 | 6379 | 6432 | 9042 | 11211 | 26257 | 27017 => DATABASE,
        1883 | 4222 | 5671 | 5672 | 8883 | 9092 => "a message broker",
        _ => return None,
    })
}

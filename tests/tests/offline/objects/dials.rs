//! The URLs that a workload is given are routed as its client would route them.

use proxytrace_lab::canary;
use serde_json::json;

use super::{PROXY, WHOLE, audit, audit_stored, pod};

#[test]
fn a_bare_name_of_a_service_would_go_to_the_proxy() {
    let report = audit_stored("short-service-name.yaml");
    assert_eq!(report.only("warning internal-via-proxy missing-setting web")["targets"], json!(["stock:8081"]));
}

#[test]
fn only_the_host_of_a_url_is_judged_and_shown() {
    let list = format!("{{name: NO_PROXY, value: '{WHOLE}'}}");
    let plain = PROXY.replace("HTTPS", "HTTP");
    let store = "---\nkind: ConfigMap\nmetadata: {name: c}\ndata: {STOCK: 'https://a:qzqz@stock/qzqz?qzqz'}\n\
                 ---\nkind: Namespace\nmetadata: {name: shop}\n";
    for (proxy, more, code) in [
        (PROXY, "args: ['--to=https://a:qzqz@stock/qzqz']", Some("internal-via-proxy")),
        (PROXY, "envFrom: [{configMapRef: {name: c}}]", Some("internal-via-proxy")),
        (PROXY, "args: ['https://stock.shop:8081']", Some("internal-via-proxy")),
        (PROXY, "args: ['https://stock.shop.svc.cluster.local.']", Some("internal-via-proxy")),
        (PROXY, "args: ['https://example.shop']", None),
        (&plain, "args: ['https://api.github.com/qzqz']", Some("external-direct")),
        (PROXY, "args: ['https://api.github.com', 'https://stock.shop.svc', 'http://localhost:80']", None),
        (PROXY, "args: ['http://stock']", None),
        (PROXY, "args: ['--advertise-url=https://stock']", None),
    ] {
        let report = audit(&(pod("a", &format!("{more}, env: [{proxy}, {list}]")) + store), "");
        assert_eq!(report.findings().first().and_then(|finding| finding["code"].as_str()), code, "{more}");
        assert_eq!(canary::leak(&report.0.to_string()), None);
    }
}

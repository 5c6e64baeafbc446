//! What counts as a setting, and what does not.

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
        "curl -fsSx gw:8080 example.com",
        "curl -x10.0.0.1:80 example.com",
        "curl --socks5-hostname gw example.com",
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
        "curl -XPOST -oexample.tar example.com | tar -x",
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

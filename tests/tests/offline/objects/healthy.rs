//! What merely has the word, or nothing to do with a proxy, is clean.

use super::{Folder, listed, pod};

const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: agents.example.com}
spec:
  versions:
  - schema:
      openAPIV3Schema:
        properties:
          httpProxy: {type: string, description: 'Such as HTTP_PROXY=http://proxy.example.com:3128', default: ''}
          noProxy: {type: array, items: {type: string}, example: [localhost]}
          containers: {type: array, items: {properties: {env: {type: array}, image: {type: string}}}}
";
const INGRESS: &str = "
kind: Ingress
metadata:
  name: web
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 8m
    nginx.ingress.kubernetes.io/auth-url: http://oauth2-proxy.auth.svc:4180/oauth2/auth
    nginx.ingress.kubernetes.io/configuration-snippet: proxy_pass http://backend:8080;
";
const KUBE_PROXY: &str = "
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec: {template: {spec: {containers: [{name: kube-proxy, command: [kube-proxy, --proxy-mode=ipvs]}]}}}
---
kind: ConfigMap
metadata: {name: kube-proxy, namespace: kube-system}
data:
  config.conf: |
    kind: KubeProxyConfiguration
    metricsBindAddress: 127.0.0.1:10249
";
const EMPTY_VALUES: &str = "
kind: ConfigMap
metadata: {name: core}
data: {HTTP_PROXY: '', HTTPS_PROXY: '', NO_PROXY: 'core,localhost'}
";
const TEMPLATE: &str = "kind: Pod
spec:
  containers:
  - name: {{ .Release.Name }}
    env:
    {{- with .Values.proxy.https }}
    - name: HTTPS_PROXY
      value: {{ . }}
    {{- end }}
";

#[track_caller]
fn assert_clean(folder: &Folder, arguments: &str) {
    let output = folder.run(&format!("proxytrace audit --strict {arguments}"));
    assert!(output.status == 0 && output.stdout.contains("no fault is predicted"), "{output:?}");
}

#[test]
fn an_object_that_only_has_the_word_is_clean() {
    let from_secret = pod("a", "envFrom: [{secretRef: {name: keys}}, {secretRef: {name: oauth2-proxy}}]");
    let empty = pod("a", "env: [{name: HTTPS_PROXY, value: ''}, {name: http_proxy}, {name: NO_PROXY, value: a}]");
    for text in [DEFINITION, INGRESS, KUBE_PROXY, EMPTY_VALUES, &from_secret, &empty, "kind: Service\n"] {
        assert_clean(Folder::new().write("a.yaml", text), "-f a.yaml");
    }
}

#[test]
fn a_repository_without_a_proxy_is_clean_even_without_a_container() {
    let folder = Folder::new();
    folder.write("README.md", "The tool honours HTTP_PROXY and NO_PROXY.\n");
    assert_clean(&folder, "-f .");
    folder.write("Dockerfile", "FROM scratch\nARG HTTP_PROXY\nENV GOPROXY=https://proxy.golang.org\n");
    folder.write("tsconfig.json", "{\n  // a: comment: here\n  \"strict\": true,\n}\n");
    folder.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\xff");
    folder.write(".git/config", "[http]\nproxy = http://proxy.corp:3128\n");
    folder.write("chart/templates/web.yaml", "kind: Pod\n{{- if .Values.a }}\nspec: {{ .Values.b }}\n{{- end }}\n");
    assert_eq!(folder.run("ln -s .. chart/loop").status, 0);
    assert_clean(&folder, "-f .");
}

#[test]
fn a_chart_is_clean_while_its_proxy_values_are_empty() {
    let folder = Folder::new();
    folder.write("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}\n").write("templates/web.yaml", TEMPLATE);
    assert_clean(folder.write("values.yaml", "proxy:\n  https: ''\n  httpProxy:\n  noProxy: localhost\n"), "-f .");
    assert_eq!(folder.write("values.yaml", "proxy:\n  https: http://gw:8080\n").audit("-f .").outcome(), "faults");
}

#[test]
fn copies_and_records_of_a_judged_setting_are_clean() {
    let applied = r#"annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"name":"HTTPS_PROXY","value":"gw:8080"}'}"#;
    let more = "{name: GW, value: 'http://proxy.corp:3128'}, {name: http_proxy, value: $(GW)}, {name: ftp_proxy, value: $(GW)}";
    let text =
        listed("a").replace("name: a}", &format!("name: a, {applied}}}")).replace("env: [", &format!("env: [{more}, "));
    let folder = Folder::new();
    folder.write("a.yaml", text).write("b/c.yaml", "");
    assert_eq!(folder.run("ln -s ../a.yaml b/a.yaml").status, 0);
    assert_clean(&folder, "-f . -f a.yaml");
    // A report that names the proxy is no input of the next run.
    folder.write("report.json", r#"{"HTTPS_PROXY": "http://proxy.corp:3128"}"#);
    assert_eq!(folder.run("proxytrace audit -f . --format json -o report.json").status, 0);
}

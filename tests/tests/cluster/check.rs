//! `kubectl proxytrace check`.

use proxytrace_lab::{Node, canary};
use serde_json::{Value, json};

use super::{PROXY, apply, cluster, deployment};

fn check(node: &Node, arguments: &str) -> Value {
    let command = format!("kubectl proxytrace -n shop --token reader check {arguments}");
    let output = node.run(&format!("{command} >&2; {command} --format json"));
    println!("{}", output.stderr);
    assert_eq!(canary::leak(&(output.stdout.clone() + &output.stderr)), None);
    serde_json::from_str(&output.stdout).unwrap()
}

fn policy(name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: {name}, namespace: shop}}, spec: {spec}}}\n"
    )
}

#[test]
fn each_route_has_its_reason_and_its_source() {
    let node = cluster();
    apply(&node, &deployment("hidden", "", "envFrom: [{secretRef: {name: keys}}]"));
    apply(&node, &deployment("lacking", "", "envFrom: [{configMapRef: {name: ghost}}]"));
    node.sh("kubectl -n shop create service externalname alias --external-name pay.example.com");
    let both = "env: [{name: HTTP_PROXY, value: 'http://proxy.corp.example:3128'}, {name: NO_PROXY, value: .svc}, {name: no_proxy, value: a}]";
    apply(&node, &deployment("both", "", both));
    let service = |name: &str, spec: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}, namespace: shop}}, spec: {{{spec}}}}}\n"
        )
    };
    apply(&node, &service("udp", "ports: [{port: 80, protocol: UDP}]"));
    apply(&node, &service("bare", "clusterIP: None, ports: [{port: 80, targetPort: 9090}]"));
    for (arguments, route, outcome) in [
        ("http://backend.shop.svc:8080 both --client python-requests", "proxy", "faults"),
        ("http://backend.shop.svc:8080 both --client go", "direct", "clean"),
        ("http://backend:8080 both --client curl", "direct", "clean"),
        ("https://10.96.0.1 shortname --client python-urllib", "proxy", "faults"),
        ("http://udp.shop.svc shortname", "direct", "faults"),
        ("http://bare.shop.svc shortname", "direct", "faults"),
        ("http://bare.shop.svc:9090 shortname", "direct", "clean"),
        ("http://a.bare.shop.svc:9090 shortname", "direct", "inconclusive"),
        ("http://a.backend.shop.svc:8080 shortname", "direct", "faults"),
        ("https://a:qzqz@pay.example.com/qzqz frontend", "proxy", "clean"),
        ("http://backend:8080 deployment/frontend", "proxy", "faults"),
        ("http://backend.shop:8080 deploy/shortname", "proxy", "faults"),
        ("http://backend.shop.svc:8080 shortname", "direct", "clean"),
        ("https://10.96.0.1 helmed", "proxy", "faults"),
        ("https://pay.example.com httponly", "direct", "faults"),
        ("https://backend.shop.svc java", "proxy", "faults"),
        ("http://backend.shop.svc:9999 shortname", "direct", "faults"),
        ("http://10.96.77.77 shortname", "direct", "inconclusive"),
        ("https://alias.shop.svc shortname", "direct", "inconclusive"),
        ("http://backend:8080 lacking", "direct", "inconclusive"),
        ("https://pay.example.com noproxy", "direct", "inconclusive"),
        ("https://pay.example.com hidden", "unknown", "inconclusive"),
        ("http://ghost.shop.svc shortname", "direct", "inconclusive"),
        ("http://pay.example.com frontend", "proxy", "inconclusive"),
        ("http://pay.example.com frontend --client go", "proxy", "clean"),
    ] {
        let answer = check(&node, arguments);
        assert_eq!([&answer["containers"][0]["route"], &answer["outcome"]], [route, outcome], "{arguments}");
    }
    node.sh("kubectl -n shop create service clusterip empty --tcp 80");
    let notes = check(&node, "http://empty.shop.svc shortname")["containers"][0]["notes"].to_string();
    assert!(notes.contains("has no ready pod"), "{notes}");
    // Only the last of these has the port, and it lies past the one page of pods that is read.
    let pod = |number: u32| {
        let port = if number == 160 { "web" } else { "other" };
        let container = format!("{{name: a, image: a, ports: [{{name: {port}, containerPort: 80}}]}}");
        let metadata = format!("{{name: many{number}, namespace: shop, labels: {{app: many}}}}");
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{container}]}}}}\n")
    };
    apply(&node, &(100..=160).map(pod).collect::<String>());
    apply(&node, &service("many", "selector: {app: many}, ports: [{port: 80, targetPort: web}]"));
    let answer = check(&node, "http://many.shop.svc shortname");
    assert!(answer["outcome"] == "inconclusive" && !answer.to_string().contains("no ready pod"), "{answer:#}");
    let answer = check(&node, "http://backend:8080 frontend");
    let source = json!({"variable": "NO_PROXY", "value": "localhost,127.0.0.1", "object": "configmap/proxy-env", "key": "NO_PROXY"});
    assert!(answer["containers"][0]["settings"].as_array().unwrap().contains(&source));
    for command in answer["plan"]["commands"].as_array().unwrap() {
        node.sh(command.as_str().unwrap());
    }
    assert_eq!(check(&node, "http://backend:8080 frontend")["outcome"], "clean");

    for arguments in ["a secret/keys", "a ghost", "a frontend -c ghost", "a configmap/proxy-env", "a frontend --probe"]
    {
        let output = node.run(&format!("kubectl proxytrace check -n shop --token reader {arguments}"));
        assert!(output.status == 2 && output.stderr.contains("help: "), "{output:?}");
    }
    let output = node.run("kubectl proxytrace --context lab check -n shop http://backend:8080 shortname");
    assert!(output.stdout.contains("kubectl --context=lab -n shop set env"), "{output:?}");
    let output = node.run("sed 's|server:|proxy-url: \"http://a:qzqz%zz@b\", &|' ~/.kube/config >odd; kubectl proxytrace --kubeconfig odd --audit");
    assert_eq!((output.status, canary::leak(&output.stderr)), (2, None));
    let requests = node.take_requests();
    assert!(
        requests.iter().all(|own| (own.starts_with("get ") || own.starts_with("list ")) && !own.contains("secret"))
    );
}

#[test]
fn a_pod_with_other_values_than_its_template_is_shown_too() {
    let node = cluster();
    let owner = "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: noproxy, uid: a, controller: true}]";
    let metadata = format!("{{name: noproxy-a, namespace: shop, labels: {{app: noproxy}}, {owner}}}");
    apply(
        &node,
        &format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{{name: main, image: a, env: [{PROXY}]}}]}}}}"
        ),
    );
    let answer = check(&node, "https://backend noproxy");
    let routes = answer["containers"].as_array().unwrap().iter().map(|own| [&own["object"], &own["route"]]);
    assert_eq!(routes.collect::<Vec<_>>(), [["deployment/noproxy", "direct"], ["pod/noproxy-a", "proxy"]]);
    assert_eq!(answer["outcome"], "faults");
}

#[test]
fn a_network_policy_that_keeps_the_pod_from_its_peer_is_named() {
    let node = cluster();
    let variables =
        "env: [{name: HTTPS_PROXY, value: 'http://10.20.0.2:3128'}, {name: NO_PROXY, value: '.svc,10.96.0.0/12'}]";
    let stock = "---\n{apiVersion: v1, kind: Service, metadata: {name: stock, namespace: shop}, spec: {clusterIP: 10.96.6.6, selector: {app: stock}, ports: [{port: 443, targetPort: tls}]}}\n\
                 ---\n{apiVersion: v1, kind: Pod, metadata: {name: stock, namespace: shop, labels: {app: stock}}, spec: {containers: [{name: a, image: a, ports: [{name: tls, containerPort: 8443}]}]}}\n";
    apply(&node, &(deployment("web", "", variables) + stock));
    node.sh(r#"kubectl -n shop patch pod stock --subresource status --type merge -p '{"status": {"podIP": "10.96.200.5"}}'"#);
    let egress = |rules: &str| {
        format!("{{podSelector: {{matchLabels: {{app: web}}}}, policyTypes: [Egress], egress: [{rules}]}}")
    };
    let dns = "{ports: [{port: 53, protocol: UDP}]}";
    let ingress = |app: &str| {
        format!("{{podSelector: {{}}, ingress: [{{from: [{{podSelector: {{matchLabels: {{app: {app}}}}}}}]}}]}}")
    };
    let (outside, inside) = ("https://pay.example.com web", "https://stock.shop.svc web");
    for (spec, arguments, outcome) in [
        (egress(""), outside, "faults"),
        (egress("{to: [{ipBlock: {cidr: 10.20.0.0/24}}], ports: [{port: 3000, endPort: 4000}]}"), outside, "clean"),
        (egress("{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}"), outside, "faults"),
        (egress("{to: [{namespaceSelector: {}}]}"), outside, "faults"),
        (
            egress(&format!("{dns}, {{to: [{{ipBlock: {{cidr: 10.20.0.0/24}}}}]}}")),
            "https://pay.example.com frontend",
            "clean",
        ),
        (egress(&format!("{dns}, {{to: [{{podSelector: {{}}}}], ports: [{{port: 8443}}]}}")), inside, "clean"),
        (egress(&format!("{dns}, {{to: [{{podSelector: {{}}}}], ports: [{{port: 443}}]}}")), inside, "faults"),
        (egress("{to: [{podSelector: {}}]}"), inside, "faults"),
        (ingress("web"), inside, "clean"),
        (ingress("other"), inside, "faults"),
        (ingress("other"), "https://10.96.6.6 web", "faults"),
        (ingress("other"), "https://10.96.200.5:8443 web", "faults"),
        (ingress("web"), "https://10.96.200.5:8443 web", "clean"),
        (
            "{podSelector: {}, egress: [{to: [{ipBlock: {cidr: 10.20.0.0/24}}]}]}".to_owned(),
            "https://pay.example.com frontend",
            "inconclusive",
        ),
    ] {
        node.sh("kubectl -n shop delete networkpolicies --all");
        apply(&node, &policy("walls", &spec));
        let answer = check(&node, arguments);
        assert_eq!(answer["outcome"], outcome, "{spec}");
        assert!(outcome == "clean" || answer["containers"].to_string().contains("networkpolicy/walls"));
    }
    node.sh("kubectl -n shop delete networkpolicies --all; kubectl delete clusterrolebinding reader
             kubectl -n shop create rolebinding reader --clusterrole proxytrace-reader --user reader");
    assert_eq!(check(&node, "https://metrics.kube-system.svc web")["outcome"], "inconclusive");
    assert_eq!(check(&node, "https://github.com web")["outcome"], "clean");
    assert!(
        super::audit(&node, "-n shop --token reader").0["nodes"][0]["unread_files"]
            .to_string()
            .contains("service range")
    );
}

//! The declarative formats: each fault is found at its line, and `fix -f` makes the file clean.

use super::{Folder, WHOLE, audit, gaps, listed, places, stored};

const RANGES: &str = "--node-cidr 192.168.50.0/24";
const URL: &str = "http://proxy.corp:3128";

/// The line that has the list `localhost` is at fault. `URL` and `ENV` are filled in.
const FAULTY: [&str; 17] = [
    "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n  patches:\n  - patch: |\n      \
     kind: Deployment\n      metadata: {name: a}\n      spec: {template: {spec: {containers: [{name: a, env: ENV}]}}}",
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  source:\n    helm:\n      values: |\n        \
     proxy:\n          httpsProxy: URL\n          noProxy: localhost",
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec:\n  sources:\n  - helm:\n      valuesObject:\n        \
     env: ENV",
    "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: a}\nspec:\n  valuesContent: |-\n    env: ENV",
    "apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nmetadata: {name: a}\nspec:\n  hosts:\n  - role: worker\n    \
     environment:\n      HTTPS_PROXY: URL\n      NO_PROXY: localhost",
    "apiVersion: provisioning.cattle.io/v1\nkind: Cluster\nmetadata: {name: a}\nspec:\n  rkeConfig: {a: b}\n  agentEnvVars: ENV",
    "apiVersion: containerservice.azure.com/v1api20231001\nkind: ManagedCluster\nmetadata: {name: a}\nspec:\n  httpProxyConfig:\n    \
     httpsProxy: URL\n    noProxy:\n    - localhost",
    "apiVersion: v1alpha1\nkind: EnvironmentConfig\nvariables:\n  https_proxy: URL\n  no_proxy: localhost",
    "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfig\nmetadata: {name: a}\nspec:\n  preKubeadmCommands:\n  \
     - export HTTPS_PROXY=URL\n  - export NO_PROXY=\"localhost\"",
    "#cloud-config\nruncmd:\n- export https_proxy=URL no_proxy=localhost\n- kubeadm init",
    "apiVersion: operator.example/v1\nkind: Runner\nmetadata: {name: a}\nspec:\n  agent:\n    env: ENV",
    "apiVersion: operator.example/v1\nkind: Runner\nmetadata: {name: a}\nspec:\n  proxy: {https: 'URL', noProxy: [localhost]}",
    "controller:\n  extraEnv: ENV",
    "\u{feff}# ours\r\nproxy:\r\n  httpsProxy: \"URL\"\r\n  noProxy: 'localhost' # short\r\n",
    "kind: Pod\nspec:\n  containers:\n  - name: a\n    command: [java, -Dhttps.proxyHost=proxy.corp, -Dhttp.nonProxyHosts=localhost]",
    "services:\n  stock: {image: stock}\n  web:\n    image: web\n    environment:\n      STOCK: http://stock:8081\n      \
     HTTP_PROXY: URL\n      NO_PROXY: localhost",
    "kind: ConfigMap\nmetadata: {name: a}\ndata:\n  values.yaml: |\n    env: ENV",
];

#[test]
fn each_stored_definition_has_its_fault_at_its_line() {
    let folder = stored();
    for (name, lines, code) in [
        ("declarative/capi.yaml", &[19, 21, 26, 38][..], "internal-via-proxy"),
        ("declarative/cloud-init.yaml", &[8], "internal-via-proxy"),
        ("declarative/helmrelease.yaml", &[9], "internal-via-proxy"),
        ("declarative/install-config.yaml", &[4], "malformed-setting"),
        ("declarative/kind.yaml", &[9], "internal-via-proxy"),
        ("declarative/kubespray.yml", &[4], "internal-via-proxy"),
        ("declarative/openshift-proxy.yaml", &[4], "malformed-setting"),
        ("declarative/talos.yaml", &[4], "internal-via-proxy"),
        ("java-options.yaml", &[8], "internal-via-proxy"),
    ] {
        let arguments = format!("-f inputs/{name} {RANGES}");
        let report = folder.audit(&arguments);
        let expected: Vec<String> = lines.iter().map(|line| format!("inputs/{name}:{line}")).collect();
        assert_eq!(places(&report), expected);
        assert!(report.findings().iter().all(|finding| finding["code"] == code), "{name}");
        assert_eq!(folder.run(&format!("proxytrace fix {arguments} --apply")).status, 0, "{name}");
        assert_eq!(folder.audit(&arguments).outcome(), "clean", "{name}");
    }
}

#[test]
fn each_format_is_accused_at_its_list_and_mended_there() {
    for text in FAULTY {
        let variables = "[{name: HTTPS_PROXY, value: 'URL'}, {name: NO_PROXY, value: localhost}]";
        let text = text.replace("ENV", variables).replace("URL", URL);
        let line = text.lines().position(|line| line.contains("localhost")).unwrap();
        let folder = Folder::new();
        let report = folder.write("values.yaml", &text).audit(&format!("-f . {RANGES}"));
        assert_eq!(places(&report), [format!("values.yaml:{}", line + 1)], "{text}");

        let output = folder.run(&format!("proxytrace fix -f . {RANGES} --apply >&2; cat values.yaml"));
        assert_eq!(output.status, 0, "{text}\n{output:?}");
        let kept: String = text.split_inclusive('\n').take(line).collect();
        assert!(output.stdout.starts_with(&kept), "{output:?}");
        assert_eq!(folder.audit(&format!("-f . {RANGES}")).outcome(), "clean", "{}", output.stdout);
    }
}

#[test]
fn what_a_platform_adds_by_itself_is_not_asked_for() {
    for text in [
        "apiVersion: config.openshift.io/v1\nkind: Proxy\nmetadata: {name: a}\nspec: {httpsProxy: 'URL', noProxy: .corp.example}",
        "apiVersion: anywhere.eks.amazonaws.com/v1alpha1\nkind: Cluster\nmetadata: {name: a}\nspec: {proxyConfiguration: {httpsProxy: 'URL'}}",
        "https_proxy: URL\nadditional_no_proxy: .corp.example",
        "services:\n  web: {image: web, environment: {HTTPS_PROXY: 'URL'}}",
    ] {
        assert_eq!(audit(&text.replace("URL", URL), "").outcome(), "clean", "{text}");
    }
}

#[test]
fn a_list_that_other_values_may_add_is_a_gap() {
    let text = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: a}}\nspec:\n  \
         valuesFrom: [{{kind: Secret, name: a}}]\n  values: {{env: {{HTTPS_PROXY: '{URL}'}}}}\n"
    );
    assert_eq!(audit(&text, "").outcome(), "inconclusive");
}

#[test]
fn each_cluster_of_a_repository_has_its_own_ranges() {
    let cluster = |range: &str, list: &str| {
        format!(
            "machine:\n  env: {{https_proxy: '{URL}', no_proxy: '{list},api.example'}}\ncluster:\n  \
             controlPlane: {{endpoint: 'https://api.example'}}\n  network: {{serviceSubnets: [{range}]}}\n"
        )
    };
    let folder = Folder::new();
    folder.write("east.yaml", cluster("10.1.0.0/16", "10.1.0.0/16"));
    folder.write("west.yaml", cluster("10.2.0.0/16", "10.1.0.0/16"));
    assert_eq!(places(&folder.audit("-f .")), ["west.yaml:2"]);
}

#[test]
fn a_broken_or_templated_file_is_named_and_the_others_are_judged() {
    let folder = stored();
    folder.write("more/broken.yaml", format!("a: b\nproxy:\n  httpsProxy: {URL}\n b: [\n"));
    folder.write("more/all.yml.j2", format!("{{% if a %}}\nhttps_proxy: {URL}\n{{% endif %}}\n"));
    let report = folder.audit("-f more -f inputs/declarative/helmrelease.yaml");
    assert_eq!(places(&report), ["inputs/declarative/helmrelease.yaml:9"]);
    assert!(gaps(&report).contains("more/broken.yaml:") && gaps(&report).contains("more/all.yml.j2:2 "));
}

#[test]
fn the_override_file_of_compose_is_merged_in() {
    let service = |variables: &str| format!("services:\n  web:\n    environment: {{{variables}}}\n");
    for (first, second, outcome) in [
        ("TO: 'http://api'", "HTTP_PROXY: 'URL', NO_PROXY: localhost", "faults"),
        ("TO: 'http://api', HTTP_PROXY: 'URL', NO_PROXY: localhost", "NO_PROXY: 'localhost,api'", "clean"),
    ] {
        let folder = Folder::new();
        folder.write("compose.yaml", service(&first.replace("URL", URL)));
        folder.write("compose.override.yaml", service(&second.replace("URL", URL)));
        assert_eq!(folder.audit("-f .").outcome(), outcome);
    }
}

#[test]
fn a_platform_is_judged_by_its_own_defaults_and_rules() {
    let rancher = format!(
        "apiVersion: provisioning.cattle.io/v1\nkind: Cluster\nspec:\n  kubernetesVersion: v1.30.1+rke2r1\n  \
         agentEnvVars: [{{name: HTTPS_PROXY, value: '{URL}'}}, {{name: NO_PROXY, value: '{WHOLE}'}}]"
    );
    let openshift = format!("baseDomain: a.example\nproxy:\n  httpsProxy: {URL}\n  noProxy: a.example, .b.example");
    for (text, expected) in [(rancher, "10.43.0.0/16"), (openshift, "+  noProxy: a.example,.b.example")] {
        let output = Folder::new().write("a.yaml", text).run("proxytrace fix -f a.yaml --apply");
        assert!(output.status == 0 && output.stdout.contains(expected), "{output:?}");
    }
}

#[test]
fn the_ranges_of_a_cluster_for_tests_hold_only_where_it_is_named() {
    let folder = Folder::new();
    let cluster = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnetworking: {serviceSubnet: 10.7.0.0/16}\n";
    folder.write("hack/kind.yaml", cluster).write("prod/a.yaml", listed("a"));
    assert_eq!(folder.audit("-f .").outcome(), "clean");
    assert_eq!(folder.audit("-f prod -f hack").outcome(), "faults");
    assert_eq!(folder.audit("-f prod -f ./hack/kind.yaml").outcome(), "faults");
}

#[test]
fn a_file_with_the_keys_of_a_chart_is_taken_for_its_values() {
    let folder = Folder::new();
    folder
        .write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("shop/values.yaml", "proxy: {}");
    folder.write("envs/prod.yaml", format!("proxy:\n  https: {URL}\n  noProxy: localhost\n"));
    assert_eq!(places(&folder.audit("-f .")), ["envs/prod.yaml:3"]);
}

//! A proxy setting is judged for a container, or else it is a gap at its line.

use proxytrace_lab::canary;

use super::{Folder, PROXY, WHOLE, audit, audit_stored, faulty, findings, gaps, listed, pod};

#[test]
fn a_store_without_a_required_key_is_a_gap_at_its_line() {
    let report = audit_stored("required-key-missing plain.yaml");
    assert!(report.outcome() == "inconclusive" && gaps(&report).contains("web.yaml:17 "), "{}", gaps(&report));
}

#[test]
fn each_stored_manifest_has_its_verdict() {
    for (path, outcome, words) in [
        ("spellings-disagree", "faults", "shadowed-setting"),
        ("two-servicecidrs", "faults", "nothing in NO_PROXY covers 10.96.0.0/12"),
        ("two-servicecidrs-false-alarm", "clean", "10.200.0.0/16, from servicecidr/extra"),
        ("kubeadm-v1beta3-extraenvs", "faults", "kubeadm ignores extraEnvs"),
        ("sops-secret.yaml", "inconclusive", "unknown-setting"),
        ("flux-substitution.yaml", "inconclusive", "unknown-setting"),
        ("wrapped-quote.yaml", "faults", "\"line\":15"),
        ("empty-variable.yaml", "clean", "of which 0 with a proxy"),
        ("other-default-range.yaml", "clean", "the service range is assumed to be 172."),
    ] {
        let report = audit_stored(path);
        assert!(report.outcome() == outcome && report.0.to_string().contains(words), "{path}");
    }
}

#[test]
fn a_container_is_judged_wherever_it_stands() {
    let container = format!("image: a, env: [{PROXY}]");
    let spec = format!("{{containers: [{{name: app, {container}}}]}}");
    let inner = format!("{{kind: Pod, metadata: {{name: inner}}, spec: {spec}}}");
    for (kind, body, expected) in [
        ("Service", format!("spec: {{template: {{spec: {{containers: [{{{container}}}]}}}}}}"), "service/a container"),
        ("Workflow", format!("spec: {{templates: [{{name: build, container: {{{container}}}}}]}}"), "workflow/a build"),
        ("Workflow", format!("spec: {{templates: [{{name: run, script: {{{container}}}}}]}}"), "workflow/a run"),
        ("Task", format!("spec: {{steps: [{{name: clone, {container}}}]}}"), "task/a clone"),
        ("Task", format!("spec: {{stepTemplate: {{env: [{PROXY}]}}, steps: [{{name: b}}]}}"), "task/a b"),
        ("ClusterServiceVersion", format!("spec: {spec}\nstatus: {{phase: Succeeded}}"), "clusterserviceversion/a app"),
        ("Template", format!("objects: [{inner}]"), "pod/inner app"),
        ("List", format!("items: [{{kind: List, items: [{inner}]}}]"), "pod/inner app"),
        ("Odd", format!("data: {}{spec}{}", "{a: [".repeat(20), "]}".repeat(20)), "odd/a app"),
    ] {
        let report = audit(&format!("kind: {kind}\nmetadata: {{name: a}}\n{body}\n"), "");
        assert_eq!(findings(&report), [format!("warning internal-via-proxy {expected} a.yaml:3")]);
        assert_eq!(gaps(&report), "[]");
    }
    let list = format!("{{name: NO_PROXY, value: '{WHOLE}'}}");
    let task = format!("kind: Task\nspec: {{stepTemplate: {{env: [{list}]}}, steps: [{{name: b, {container}}}]}}\n");
    assert_eq!(audit(&task, "").outcome(), "clean");
}

#[test]
fn a_value_that_is_filled_in_later_accuses_nothing() {
    for value in [
        "'${LIST},.svc'",
        "$LIST",
        "'{{ join \",\" .Values.list }}'",
        "{{ .Values.list }}",
        "'{{workflow.parameters.list}}'",
        "$(params.list)",
        "'<path:secret/data/corp#list>'",
        "'vault:secret/data/corp#list'",
        "'ENC[AES256_GCM,data:YWJj,type:str]'",
        "REDACTED",
        "'***'",
        "__LIST__",
    ] {
        let report = audit(&pod("a", &format!("env: [{PROXY}, {{name: NO_PROXY, value: {value}}}]")), "");
        assert_eq!(findings(&report), ["note unknown-setting pod/a app a.yaml:4"], "{value}");
        assert_eq!((report.outcome(), report.edits().len()), ("inconclusive", 0), "{value}");
    }
    let sealed =
        "---\nkind: SealedSecret\nmetadata: {name: s}\nspec: {encryptedData: {HTTPS_PROXY: AgBy, NO_PROXY: AgCx}}\n";
    let report = audit(&(pod("a", "envFrom: [{secretRef: {name: s}}]") + sealed), "");
    assert_eq!(findings(&report), ["note unknown-setting pod/a app a.yaml:8"]);
}

#[test]
fn no_fix_writes_over_a_value_that_is_filled_in_later() {
    let lists = "{name: NO_PROXY, value: '${LIST}'}, {name: no_proxy, value: 'a.example b.example'}";
    let report = audit(&pod("a", &format!("env: [{PROXY}, {lists}]")), "");
    let edits = report.0["plan"]["edits"].as_array().unwrap();
    assert_eq!(edits.iter().map(|edit| &edit["variable"]).collect::<Vec<_>>(), ["no_proxy"]);
}

#[test]
fn a_pod_with_other_values_than_its_owner_is_judged_too() {
    let owned = "name: b, ownerReferences: [{controller: true, kind: Pod, name: a}]";
    let report = audit(&(listed("a") + &faulty("b").replace("name: b", owned)), "");
    assert_eq!(findings(&report), ["warning internal-via-proxy pod/b app a.yaml:8"]);
}

#[test]
fn either_spelling_and_any_proxy_variable_can_be_at_fault() {
    for variables in [
        format!("{PROXY}, {{name: NO_PROXY, value: '{WHOLE}'}}, {{name: no_proxy, value: localhost}}"),
        "{name: ALL_PROXY, value: 'socks5://proxy.corp:1080'}".to_owned(),
    ] {
        assert_eq!(findings(&audit(&pod("a", &format!("env: [{variables}]")), "")).len(), 1, "{variables}");
    }
}

#[test]
fn two_clusters_in_one_input_are_no_all_clear() {
    let config = |range: &str| format!("---\nkind: ClusterConfiguration\nnetworking: {{serviceSubnet: {range}}}\n");
    let report = audit(&(listed("a") + &config("10.96.0.0/12") + &config("10.7.0.0/16")), "");
    assert!(report.outcome() == "inconclusive" && gaps(&report).contains("10.7.0.0/16"));
}

#[test]
fn yaml_that_kubernetes_takes_is_read_at_its_own_positions() {
    let text = "kind: Pod\nmetadata:\n  name: a\n  labels:\n    a: \"one \\\"\ntwo\"\nspec:\n  containers:\n  - name: app\n    \
                env: [\n{name: HTTPS_PROXY,\n value: gw:8080}\n]\n";
    let report = audit(&format!("kind: List\nitems:\n- {{kind: Secret}}\n- a: 'b\n  c'\n---\n{text}"), "");
    let place = &report.only("warning internal-via-proxy missing-setting app")["settings"][0];
    assert_eq!((place["line"].as_u64(), place["column"].as_u64()), (Some(18), Some(9)));
    assert_eq!(audit(&format!("{}{}\0\nb: c", listed("a"), listed("b")), "").outcome(), "inconclusive");
}

#[test]
fn a_fault_behind_a_link_or_in_an_odd_env_file_is_found() {
    let folder = Folder::new();
    folder.write("elsewhere/a.yaml", faulty("a")).write("repo/b.yaml", listed("b"));
    assert_eq!(folder.run("ln -s ../elsewhere repo/linked").status, 0);
    assert_eq!(findings(&folder.audit("-f repo")), ["warning internal-via-proxy pod/a app repo/linked/a.yaml:4"]);
    for first in ["set -a", "app.name=web", "source ./other"] {
        let report = Folder::new().write(".env", format!("{first}\nHTTPS_PROXY=gw:8080\n")).audit("-f .");
        assert_eq!(findings(&report), ["warning internal-via-proxy - .env .env:2"]);
    }
}

#[test]
fn what_cannot_be_listed_or_opened_is_a_gap() {
    for (script, place) in [("ln -s ghost repo/base", "repo/base "), ("mkfifo repo/b.yaml", "repo/b.yaml ")] {
        let folder = Folder::new();
        assert_eq!(folder.write("repo/a.yaml", listed("a")).run(script).status, 0);
        let report = folder.audit("-f repo");
        assert!(report.outcome() == "inconclusive" && gaps(&report).contains(place), "{script}");
    }
}

#[test]
fn a_gap_has_its_own_status_until_it_is_allowed() {
    let folder = Folder::new();
    folder.write("a.yaml", listed("a")).write("image/Dockerfile", "ENV HTTPS_PROXY=http://svc:qzqz@gw:8080\n");
    for (options, status) in [
        ("", 3),
        ("--strict", 1),
        ("--strict --format sarif -o proxytrace.sarif", 1),
        ("--allow unread-file:other", 3),
        ("--strict --allow unread-file:image", 0),
    ] {
        let output = folder.run(&format!("proxytrace audit -f . {options}"));
        assert_eq!((output.status, canary::leak(&output.stdout)), (status, None), "{options}");
        folder.run("rm -f proxytrace.sarif");
    }
}

#[test]
fn a_manifest_has_one_verdict_as_a_file_and_on_a_node() {
    let base = format!("{{name: BASE, value: '{WHOLE},localhost,127.0.0.1,10.0.0.5'}}, ");
    let of_pod = "{name: BASE, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, ";
    for (before, code) in [("", Some("malformed-setting")), (&base, None), (of_pod, Some("unknown-setting"))] {
        let text = pod(
            "kube-apiserver, namespace: kube-system",
            &format!("env: [{before}{PROXY}, {{name: NO_PROXY, value: $(BASE)}}]"),
        );
        let folder = Folder::new();
        folder.write("node/etc/kubernetes/manifests/a.yaml", text.replace("name: app", "name: kube-apiserver"));
        folder.write("node/etc/systemd/system/kubelet.service", "[Service]\nExecStart=/usr/bin/kubelet\n");
        for arguments in ["-f node/etc/kubernetes/manifests", "--root node"] {
            let report = folder.audit(&format!("{arguments} --service-cidr 10.96.0.0/12"));
            let is_about_list = |code: &&str| code.ends_with("-setting");
            let own = report.findings().iter().filter(|finding| finding["process"]["name"] == "kube-apiserver");
            let codes = own.flat_map(|finding| [&finding["code"], &finding["cause"]]);
            assert_eq!(codes.filter_map(|code| code.as_str()).find(is_about_list), code, "{before} {arguments}");
        }
    }
}

#[test]
fn markdown_names_no_kernel_for_objects() {
    let output = Folder::new().write("a.yaml", listed("a")).run("proxytrace audit -f a.yaml --format markdown");
    assert!(
        output.stdout.contains(concat!("Kubernetes objects, proxytrace ", env!("CARGO_PKG_VERSION"))),
        "{output:?}"
    );
}

#[test]
fn a_setting_of_a_static_pod_is_not_hidden_by_a_variable_on_its_line() {
    let folder = Folder::new();
    folder.write("etc/kubernetes/manifests/a.yaml", listed("a").replace("env:", "args: [--proxy, 'gw:8080'], env:"));
    folder.write("etc/systemd/system/kubelet.service", "[Service]\nExecStart=/usr/bin/kubelet\n");
    assert!(gaps(&folder.audit("--root .")).contains("manifests/a.yaml:4 "));
}

//! Charts and overlays, rendered by real helm and kustomize.

use std::net::TcpListener;

use proxytrace_lab::{canary, proxytrace};

use super::{Folder, faulty, gaps, places, stored};

#[test]
fn an_overlay_is_accused_at_the_line_of_its_source() {
    let folder = stored();
    for (name, line) in [("kustomize-inline", 14), ("kustomize-generator", 5)] {
        let report = folder.audit(&format!("-f inputs/{name}"));
        assert_eq!(places(&report), [format!("inputs/{name}/kustomization.yaml:{line}")]);
        assert!(report.0["nodes"][0]["notices"].to_string().contains("kustomize build"));
        assert_eq!(gaps(&report), "[]");
    }
}

#[test]
fn a_chart_is_accused_in_the_values_file_that_wins() {
    let folder = stored();
    assert_eq!(places(&folder.audit("-f chart")), ["chart/values.yaml:4"]);
    folder.write("a.yaml", "proxy:\n  exempt: [localhost]\n").write("b.yaml", "\nproxy:\n  exempt: [localhost]\n");
    let report = folder.audit("-f chart --values a.yaml --values b.yaml");
    assert_eq!(places(&report), ["b.yaml:3"]);
    assert_eq!(canary::leak(&report.0.to_string()), None);
}

#[test]
fn the_output_of_helm_is_one_mistake_that_names_the_templates() {
    let folder = stored();
    let text = folder.run("proxytrace audit -f - <inputs/helm-output.yaml").stdout;
    assert_eq!(text.matches("warning[").count(), 1);
    assert!(text.contains("shop/templates/web.yaml") && text.contains("shop/templates/worker.yaml"), "{text}");
    let report = folder.audit("-f inputs/helm-output.yaml");
    assert_eq!(report.edits(), [""; 0]);
    let output = folder.run("proxytrace fix -f inputs/helm-output.yaml --apply");
    assert_eq!((output.status, &*output.stdout), (1, ""));
}

#[test]
fn nothing_is_downloaded() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let chart = format!(
        "{{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{{name: b, version: 1.0.0, repository: '{url}'}}]}}"
    );
    for (file, text, command) in [
        ("kustomization.yaml", format!("resources: ['{url}/a.yaml']"), "kustomize build a | proxytrace audit -f -"),
        ("kustomization.yaml", format!("patches: [{{path: '{url}/a.yaml'}}]"), "kustomize build a"),
        ("kustomization.yaml", format!("helmCharts: [{{name: b, repo: '{url}'}}]"), "--enable-helm"),
        ("Chart.yaml", chart, "helm dependency build a"),
    ] {
        let report = Folder::new().write(&format!("a/{file}"), &text).audit("-f a");
        assert!(report.outcome() == "inconclusive" && gaps(&report).contains(command), "{text}");
    }
    assert!(server.accept().is_err());
}

#[test]
fn a_missing_program_is_a_gap_that_gives_the_command() {
    let folder = stored();
    for (path, command) in [("chart", "helm template chart"), ("inputs/kustomize-inline", "kustomize build")] {
        let output = folder.run(&format!("COLUMNS=400 PATH=/nowhere '{}' audit -f {path}", proxytrace().display()));
        assert!(output.status == 3 && output.stdout.contains(command), "{output:?}");
    }
}

#[test]
fn kubectl_stands_in_for_kustomize() {
    let script =
        "mkdir bin; ln -s $(command -v kubectl) bin; PATH=$PWD/bin proxytrace audit -f inputs/kustomize-inline";
    let output = stored().run(script);
    assert!(
        output.stdout.contains("kubectl kustomize") && output.stdout.contains("kustomization.yaml:14"),
        "{output:?}"
    );
}

#[test]
fn a_chart_that_does_not_render_is_named_without_the_error_of_helm() {
    let folder = stored();
    folder
        .write("chart/templates/odd.yaml", "a: b\nc: {{ fail .Values.proxy.password }}\n")
        .write("a.yaml", faulty("a"));
    let report = folder.audit("-f chart -f a.yaml");
    assert!(gaps(&report).contains("chart/templates/odd.yaml:2") && places(&report).contains(&"a.yaml:4".to_owned()));
    assert_eq!(canary::leak(&report.0.to_string()), None);
}

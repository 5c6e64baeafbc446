//! `fix -f`: the diff is one that Git takes, changes only the source, and leaves the output clean.

use proxytrace_lab::{Output, canary, repository};

use super::{Folder, PROXY, faulty, pod, stored};

const ADDED: &str = "127.0.0.1,10.96.0.0/12,.svc,.cluster.local";
const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const BASE: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers:\n  - name: web\n    \
                    envFrom: [{configMapRef: {name: proxy}}]\n";

/// Gives the diff to `git apply`, checks that `--apply` does the same, and returns the lines that changed.
#[track_caller]
fn mend(folder: &Folder, arguments: &str, render: &str) -> String {
    let output = folder.run(&format!(
        "git init -q; git add -A
         proxytrace fix {arguments} >.git/fix.diff || [ $? = 1 ]
         cat .git/fix.diff >&2
         git apply .git/fix.diff; git diff >.git/first; git checkout -q .
         proxytrace fix {arguments} --apply >&2
         git diff | cmp - .git/first
         {render} | proxytrace audit -f - --strict >&2
         git diff -U0 | grep -a '^[-+]' | grep -av '^---'"
    ));
    assert_eq!((output.status, canary::leak(&output.stderr)), (0, None), "{}", output.stderr);
    output.stdout
}

fn chart(variables: &str, values: &str) -> Folder {
    let folder = Folder::new();
    let template = format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec:\n  containers:\n  - name: a\n    env:\n{variables}"
    );
    folder
        .write("chart/Chart.yaml", CHART)
        .write("chart/templates/a.yaml", template)
        .write("chart/values.yaml", values);
    folder
}

#[test]
fn a_list_in_the_values_stays_a_list() {
    let changed = mend(&stored(), "-f chart", "helm template chart");
    let expected = "+++ b/chart/values.yaml\n-  exempt: [localhost, .svc, .cluster.local]\n\
                    +  exempt: [localhost, .svc, .cluster.local, \"127.0.0.1\", \"10.96.0.0/12\"]\n";
    assert_eq!(changed, expected);
}

#[test]
fn an_anchored_value_keeps_its_anchor_and_mends_its_aliases() {
    for quote in ["", "\""] {
        let folder = Folder::new();
        let data = format!(
            "  HTTPS_PROXY: http://proxy.corp:3128\n  NO_PROXY: &list {quote}localhost{quote}\n  no_proxy: *list\n"
        );
        folder.write(
            "a.yaml",
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: proxy}}\ndata:\n{data}---\n{BASE}"),
        );
        assert!(folder.run("proxytrace fix -f a.yaml").stdout.contains("\n   no_proxy: *list\n"));
        let changed = mend(&folder, "-f a.yaml", "cat a.yaml");
        assert!(changed.ends_with(&format!("\n+  NO_PROXY: &list {quote}localhost,{ADDED}{quote}\n")), "{changed}");
    }
    let variables = "    - {name: HTTPS_PROXY, value: 'http://proxy.corp:3128'}\n    \
                     - {name: NO_PROXY, value: {{ join \",\" .Values.exempt | quote }} }\n";
    let folder = chart(variables, "exempt: &exempt [localhost]\n");
    let changed = mend(&folder, "-f chart", "helm template chart");
    assert!(changed.contains("+exempt: &exempt [localhost, \"127.0.0.1\""), "{changed}");
}

#[test]
fn an_anchor_that_feeds_another_value_is_left_to_the_user() {
    let store = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: proxy, annotations: {host: &host localhost}}\n\
                 data: {HTTPS_PROXY: 'http://proxy.corp:3128', NO_PROXY: *host}\n";
    let folder = Folder::new();
    folder.write("a.yaml", format!("{store}---\n{BASE}"));
    let output = folder.run("proxytrace fix -f a.yaml");
    assert!(output.stdout.is_empty() && output.stderr.contains("left to you"), "{}", output.stderr);
    for text in [output.stderr, folder.run("proxytrace audit -f a.yaml").stdout] {
        assert!(text.contains("this value has a YAML anchor"), "{text}");
    }
}

#[test]
fn a_new_key_goes_into_the_values_of_the_user_without_what_the_template_adds() {
    let variables = "    - {name: HTTPS_PROXY, value: {{ .Values.proxy.url | quote }} }\n    \
                     - {name: NO_PROXY, value: \"own,{{ .Values.proxy.noProxy }}\"}\n";
    let folder = chart(variables, "proxy:\n  url: ''\n  noProxy: localhost\n");
    folder.write("prod.yaml", "# ours\r\nproxy:\r\n  url: http://proxy.corp:3128 # corp\r\n");
    let changed = mend(&folder, "-f chart --values prod.yaml", "helm template chart --values prod.yaml");
    assert_eq!(changed, format!("+++ b/prod.yaml\n+  noProxy: \"localhost,{ADDED}\"\r\n"));
}

#[test]
fn a_chart_without_a_key_gets_a_patch_that_kustomize_takes() {
    let variables = "    - {name: HTTPS_PROXY, value: {{ .Values.httpsProxy | quote }} }\n";
    let folder = chart(variables, "httpsProxy: http://proxy.corp:3128\n");
    let Output { status, stdout, stderr } = folder.run("proxytrace fix -f chart --apply");
    assert_eq!((status, &*stdout), (1, ""));
    let patch = stderr.split_once("---\n").unwrap().1.split_once("...\n").unwrap().0;
    folder.write("post/patch.yaml", patch);
    folder.write("post/kustomization.yaml", "resources: [all.yaml]\npatches: [{path: patch.yaml}]\n");
    let script = "helm template chart >post/all.yaml; kustomize build post | proxytrace audit -f - --strict";
    assert_eq!(folder.run(script).status, 0, "{patch}");
}

#[test]
fn a_patch_and_a_generator_are_mended() {
    for name in ["kustomize-inline", "kustomize-generator"] {
        let changed = mend(&stored(), &format!("-f inputs/{name}"), &format!("kustomize build inputs/{name}"));
        assert!(changed.starts_with(&format!("+++ b/inputs/{name}/kustomization.yaml\n")), "{changed}");
        assert_eq!(changed.lines().count(), 3);
    }
}

#[test]
fn the_env_file_of_an_overlay_is_mended_and_no_password_is_shown() {
    let folder = Folder::new();
    let generator = "configMapGenerator: [{name: proxy, envs: [proxy.env]BEHAVIOUR}]\n";
    folder.write("base/web.yaml", BASE).write("base/proxy.env", "NO_PROXY=localhost\n");
    folder.write("base/kustomization.yaml", "resources: [web.yaml]\n".to_owned() + &generator.replace("BEHAVIOUR", ""));
    let merged = generator.replace("BEHAVIOUR", ", behavior: merge");
    folder.write("prod/kustomization.yaml", "resources: [../base]\n".to_owned() + &merged);
    folder.write("prod/proxy.env", "NO_PROXY=localhost\nHTTPS_PROXY=http://a:qzqz@proxy.corp:3128\nTOKEN=qzqz\n");
    let changed = mend(&folder, "-f .", "kustomize build prod");
    assert_eq!(changed, format!("+++ b/prod/proxy.env\n-NO_PROXY=localhost\n+NO_PROXY=localhost,{ADDED}\n"));
}

#[test]
fn the_list_of_java_survives_a_start_script_with_or_without_eval() {
    let folder = Folder::new();
    folder.write("a.yaml", pod("a", "env: [{name: JAVA_OPTS, value: \"-Dhttps.proxyHost=proxy.corp\"}]"));
    let changed = mend(&folder, "-f a.yaml", "cat a.yaml");
    let options = changed.lines().last().unwrap().split('"').nth(1).unwrap();
    let main = "class A { public static void main(String[] a) { \
                System.out.println(java.net.ProxySelector.getDefault().select(java.net.URI.create(\"https://a.cluster.local\"))); } }";
    folder.write("A.java", main).write("options", options);
    let output = folder.run("java $(cat options) A.java; eval \"java $(cat options) A.java\"");
    assert_eq!(output.stdout, "[DIRECT]\n[DIRECT]\n", "{output:?}");
}

#[test]
fn a_gap_that_remains_is_no_proof() {
    let folder = Folder::new();
    folder.write("a.yaml", faulty("a")).write("Dockerfile", "ENV HTTPS_PROXY=http://gw:8080\n");
    let output = folder.run("proxytrace fix -f . --apply");
    assert!(output.status == 3 && !output.stderr.contains("proved"), "{output:?}");
    folder.refuses("proxytrace fix -f - <a.yaml", "stdin has no file");
}

#[test]
fn the_hook_of_the_guide_judges_what_is_staged() {
    let guide = std::fs::read_to_string(repository().join("docs/pull-request.md")).unwrap();
    let hook = guide.split_once("#!/bin/sh\n").unwrap().1.split_once("```").unwrap().0;
    let folder = Folder::new();
    folder.write("a.yaml", faulty("a")).write(".git/hook", hook);
    let script = "git init -q; git add a.yaml; proxytrace fix -f . --apply >&2; (. .git/hook >&2) || echo refused
                  git add a.yaml; (. .git/hook >&2) && echo passed";
    assert_eq!(folder.run(script).stdout, "refused\npassed\n");
}

#[test]
fn a_value_that_something_else_reads_too_is_left_alone() {
    let proxy = "    - {name: HTTPS_PROXY, value: 'http://proxy.corp:3128'}\n";
    let shared =
        "    - {name: NO_PROXY, value: 'localhost,{{ .Values.host }}'}\n    - {name: DB, value: {{ .Values.host }} }\n";
    let by_key = |name| format!("{{name: {name}, valueFrom: {{configMapKeyRef: {{name: c, key: host}}}}}}");
    let manifest = pod("a", &format!("env: [{PROXY}, {}, {}]", by_key("NO_PROXY"), by_key("DB")))
        + "---\nkind: ConfigMap\nmetadata: {name: c}\ndata: {host: db.corp.example}\n";
    let plain = Folder::new();
    plain.write("a.yaml", manifest);
    for folder in [chart(&format!("{proxy}{shared}"), "host: db.corp.example\n"), plain] {
        let output = folder.run("proxytrace fix -f . --apply");
        assert_eq!((output.status, &*output.stdout), (1, ""), "{}", output.stderr);
    }
}

#[test]
fn the_entries_in_the_defaults_of_a_packed_chart_are_kept() {
    let variables = "    - {name: HTTPS_PROXY, value: {{ .Values.httpsProxy | quote }} }\n    \
                     - {name: NO_PROXY, value: {{ .Values.noProxy | quote }} }\n";
    let folder = chart(variables, "httpsProxy: ''\nnoProxy: localhost,db.corp.example\n");
    folder.write("top/Chart.yaml", CHART.replace("shop", "top"));
    folder.write("top/values.yaml", "shop:\n  httpsProxy: http://proxy.corp:3128\n");
    assert_eq!(folder.run("helm package chart -d top/charts; rm -r chart").status, 0);
    let changed = mend(&folder, "-f top", "helm template top");
    assert_eq!(changed, format!("+++ b/top/values.yaml\n+  noProxy: \"localhost,db.corp.example,{ADDED}\"\n"));
}

//! Plants a proxy setting in a random place of a healthy repository. It must be judged, or be a gap that names its file.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;
use proxytrace_lab::{Report, canary};
use serde_json::{Value, json};

use super::{Folder, WHOLE, gaps};

const CASES: u64 = 200;
const HOST: &str = "planted.example";
const VARIABLES: [&str; 5] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY"];
const KEYS: [&str; 6] = ["httpsProxy", "http-proxy", "proxy", "proxy_url", "egressProxy", "HTTP_PROXY"];
/// `NAME` and `URL` are filled in.
const LINES: [&str; 10] = [
    "NAME=URL",
    "export NAME='URL'",
    "ENV NAME URL",
    "Environment=\"A=b\" \"NAME=URL\"",
    "NAME: URL",
    "  NAME = \"URL\"",
    "- name: NAME\n  value: URL",
    "<NAME>URL</NAME>",
    "fetch --proxy URL",
    "[proxy]\nurl = \"URL\"",
];
const FILES: [&str; 12] = [
    "Dockerfile",
    "main.tf",
    "config.toml",
    "app.properties",
    "run.sh",
    "Makefile",
    "web.yaml.j2",
    "values.yaml",
    "pom.xml",
    "extra.json",
    ".env",
    "prod.env",
];
const FOLDERS: [&str; 5] = ["repo", "repo/base", "repo/.ci", "repo/a/b/c/d/e/f/g/h/i", "outside"];

fn healthy_objects() -> Vec<(&'static str, Value)> {
    let object =
        |kind: &str, name: &str, key: &str, body: Value| json!({"kind": kind, "metadata": {"name": name}, key: body});
    let arguments: Vec<String> = (0..600).map(|number| format!("--flag{number}")).collect();
    let container = json!({"name": "web", "image": "web", "args": arguments, "env": [{"name": "A", "value": "b"}],
                           "envFrom": [{"configMapRef": {"name": "proxy"}}]});
    let plain = json!({"name": "job", "image": "job", "command": ["sh"], "env": []});
    let job =
        json!({"jobTemplate": {"spec": {"template": {"spec": {"initContainers": [plain], "containers": [plain]}}}}});
    let schema = json!({"openAPIV3Schema": {"properties": {"httpProxy": {"type": "string"}}}});
    let deep = (0..30).fold(json!({}), |inner, _| json!({"a": [inner]}));
    vec![
        ("web", object("Deployment", "web", "spec", json!({"template": {"spec": {"containers": [container]}}}))),
        (
            "proxy",
            object("ConfigMap", "proxy", "data", json!({"HTTPS_PROXY": "http://proxy.corp:3128", "NO_PROXY": WHOLE})),
        ),
        ("job", object("CronJob", "job", "spec", job)),
        ("keys", object("Secret", "keys", "data", json!({"token": "YWJj"}))),
        ("crd", object("CustomResourceDefinition", "a", "spec", json!({"versions": [{"schema": schema}]}))),
        (
            "list",
            json!({"kind": "List", "items": [object("Odd", "a", "spec", deep), object("Service", "a", "spec", json!({}))]}),
        ),
        ("settings", json!({"replicas": 2, "hosts": ["a"], "image": {"tag": "1"}})),
    ]
}

fn pick<'a>(random: &mut Rng, items: &[&'a str]) -> &'a str {
    items[random.usize(..items.len())]
}

/// Some lines of a file, of which one sets the proxy.
fn text(random: &mut Rng, url: &str) -> String {
    let line = pick(random, &LINES).replace("NAME", pick(random, &VARIABLES)).replace("URL", url);
    format!("{}{line}\n", "# a comment\n".repeat(random.usize(..300)))
}

fn encoded(random: &mut Rng, text: String) -> String {
    match random.u8(..4) {
        0 => STANDARD.encode(text),
        1 => {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(text.as_bytes()).unwrap();
            STANDARD.encode(packer.finish().unwrap())
        }
        _ => text,
    }
}

/// The pointer of each map and list.
fn collections(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, inner)| collections(inner, format!("{pointer}/{key}"), found))
        }
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(inner, index)| collections(inner, format!("{pointer}/{index}"), found))
        }
        _ => return,
    }
    found.push(pointer);
}

fn plant_in_object(random: &mut Rng, object: &mut Value, url: &str) {
    let variable = json!({"name": pick(random, &VARIABLES), "value": url});
    let file = text(random, url);
    let (key, setting) = match random.u8(..5) {
        0 => (pick(random, &KEYS), json!(url)),
        1 => ("extraEnv", json!([variable])),
        2 => ("sidecar", json!({"image": "a", "env": [variable]})),
        3 => ("options", json!(["--proxy", url])),
        _ => ("content", json!(encoded(random, file))),
    };
    let mut pointers = Vec::new();
    collections(object, String::new(), &mut pointers);
    match object.pointer_mut(&pointers[random.usize(..pointers.len())]).unwrap() {
        Value::Array(items) if key == "extraEnv" => items.push(variable),
        Value::Array(items) if key == "content" => items.push(setting),
        Value::Array(items) => items.push(json!({key: setting})),
        map => map[key] = setting,
    }
}

fn audit(folder: &Folder, objects: &[(&str, Value)]) -> (i32, Report) {
    for (name, object) in objects {
        folder.write(&format!("repo/base/{name}.yaml"), format!("{object:#}\n"));
    }
    let output = folder.run("mkdir -p outside; ln -s ../outside repo/linked; proxytrace audit -f repo --format json");
    assert_eq!(canary::leak(&(output.stderr + &output.stdout)), None);
    (output.status, Report::parse(&output.stdout))
}

#[test]
fn a_planted_setting_is_judged_or_named() {
    assert_eq!(audit(&Folder::new(), &healthy_objects()).0, 0);
    for seed in 0..CASES {
        let mut random = Rng::with_seed(seed);
        let url = format!("http://{}{HOST}:8080", pick(&mut random, &["", "svc:qzqz@"]));
        let folder = Folder::new();
        let mut objects = healthy_objects();
        let file = if random.u8(..3) == 0 {
            let name = pick(&mut random, &FILES);
            folder.write(&format!("{}/{name}", pick(&mut random, &FOLDERS)), text(&mut random, &url));
            name.to_owned()
        } else {
            let index = random.usize(..objects.len());
            plant_in_object(&mut random, &mut objects[index].1, &url);
            format!("{}.yaml", objects[index].0)
        };
        let (status, report) = audit(&folder, &objects);
        let is_judged = report.0["nodes"][0]["proxies"].to_string().contains(HOST);
        let is_named = status != 0 && gaps(&report).contains(&format!("/{file}:"));
        assert!(is_judged || is_named, "seed {seed}, in {file}: {}", report.0);
    }
}

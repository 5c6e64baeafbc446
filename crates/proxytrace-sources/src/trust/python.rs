//! Finds the bundle of certifi that a Python, or its pip, would import.

use proxytrace_core::{
    event::Problem,
    text::{file_name, parent},
    trust::{Origin, Runtime},
};

use super::{
    launch::Launch,
    selection::{Defaults, Selection},
    system::real_path,
};
use crate::{
    libraries::{Script, python},
    settings::glob,
};

/// From this version on, pip reads OpenSSL's store too, if its Python is new enough.
const FIRST_PIP_WITH_SYSTEM_STORE: [u32; 2] = [24, 2];
const FIRST_PYTHON_WITH_TRUSTSTORE: [u32; 2] = [3, 10];

pub fn add_requests_store(selection: &mut Selection) {
    // A distribution may change either package to name the system's bundle.
    let redirected = package(selection, "requests").and_then(|own| system_path(selection, &format!("{own}/certs.py")));
    let bundle = redirected.or_else(|| certifi_bundle(selection, &package(selection, "certifi")?));
    add_bundle(selection, Runtime::Requests, bundle);
}

pub fn add_pip_store(selection: &mut Selection) {
    let own_keys = selection.launch.invoked_as.as_ref().map(|path| format!("{}/pip.conf", parent(parent(path))));
    if let Some(path) =
        own_keys.filter(|path| selection.root.label_text(path).is_some_and(|text| text.contains("cert")))
    {
        selection.doubt(Problem::new(path, "it may choose another store, and proxytrace does not follow it"));
    }
    let pip = package(selection, "pip");
    let bundle = pip.as_ref().and_then(|pip| certifi_bundle(selection, &format!("{pip}/_vendor/certifi")));
    let source = pip.and_then(|pip| selection.root.label_text(&format!("{pip}/__init__.py"))).unwrap_or_default();
    let version = source.lines().find_map(|line| numbers(line.strip_prefix("__version__ = ")?.trim_matches('"')));
    let is_new_python = python_version(selection).is_none_or(|version| version >= FIRST_PYTHON_WITH_TRUSTSTORE);
    add_bundle(selection, Runtime::Pip, bundle);
    if is_new_python && version.is_some_and(|version| version >= FIRST_PIP_WITH_SYSTEM_STORE) {
        selection.add_plain_openssl_store();
    }
}

fn add_bundle(selection: &mut Selection, runtime: Runtime, bundle: Option<(String, Origin)>) {
    let rules = runtime.rules();
    if bundle.is_none() && selection.first_set(rules, rules.bundle).is_none() {
        let reason = format!("no copy of it was found for {}", rules.name);
        return selection.doubt(Problem::new("the bundle of certifi", reason));
    }
    selection.add_replaceable(rules, Defaults { bundle, folders: Vec::new() });
}

/// Whether this Python could import requests.
pub fn has_requests(selection: &Selection) -> bool {
    package(selection, "requests").is_some()
}

fn certifi_bundle(selection: &Selection, certifi: &str) -> Option<(String, Origin)> {
    let own = format!("{certifi}/cacert.pem");
    let redirected = system_path(selection, &format!("{certifi}/core.py"));
    redirected.or(if selection.root.exists(&own) { Some((own, Origin::Program)) } else { None })
}

/// The first path below `/etc` that a module has in quotes.
fn system_path(selection: &Selection, module: &str) -> Option<(String, Origin)> {
    let source = selection.root.label_text(module)?;
    let code = source.lines().filter(|line| !line.trim_start().starts_with('#'));
    let path = code.flat_map(|line| line.split(['"', '\'']).nth(1)).find(|text| text.starts_with("/etc/"))?;
    Some((path.to_owned(), Origin::System))
}

/// The folder of the package that `import` would find.
fn package(selection: &Selection, name: &str) -> Option<String> {
    let patterns = package_folders(selection).into_iter().map(|folder| format!("{folder}/{name}/__init__.py"));
    let mut found = patterns.flat_map(|pattern| glob::matching(selection.root, &pattern, &mut Vec::new()));
    Some(parent(&found.find(|path| selection.root.exists(path))?).to_owned())
}

fn package_folders(selection: &Selection) -> Vec<String> {
    let Launch { executable, invoked_as, home, .. } = selection.launch;
    let executable = executable.as_deref().map(|path| real_path(selection.root, path)).unwrap_or_default();
    let script = Script { executable, invoked_as: invoked_as.clone(), home: home.clone(), ..Script::default() };
    python::package_folders(selection.root, &script)
}

/// From the name of the interpreter's file, such as `python3.11`.
fn python_version(selection: &Selection) -> Option<[u32; 2]> {
    let executable = real_path(selection.root, selection.launch.executable.as_deref()?);
    numbers(file_name(&executable).strip_prefix("python")?)
}

fn numbers(version: &str) -> Option<[u32; 2]> {
    let mut parts = version.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some([parts.next()?.ok()?, parts.next()?.ok()?])
}

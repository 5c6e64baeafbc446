//! Finds the authorities that a container runtime trusts for one registry, beside the system's.

use proxytrace_core::{
    catalog::{
        registries::{DOCKER_HUB, DOCKER_HUB_HOST},
        trust_rules::{CONTAINERD_2_MARK, CONTAINERD_HOSTS, RegistryTrust},
    },
    event::Problem,
    target::{Target, Url},
    text::distinct,
    trust::{Origin, SourceKind},
};
use serde_json::Value;

use super::{binary::holds_text, selection::Selection};
use crate::{
    node::{
        command_line::absolute,
        documents::{document, documents, members, texts},
    },
    settings::{Files, report, yaml},
};

/// containerd's folder for the registries that have none of their own.
const DEFAULT_FOLDER: &str = "_default";
const CERTIFICATES: &str = ".crt";

/// Without a registry, this adds only what serves every registry.
pub fn add_sources(selection: &mut Selection, trust: RegistryTrust, registry: Option<&Target>) {
    let names = registry.map(names_of).unwrap_or_default();
    match trust {
        RegistryTrust::HostsToml { config } => add_containerd(selection, config, &names),
        RegistryTrust::Folders(parents) => {
            let folders: Vec<String> = folders(parents, &names).collect();
            let existing = folders.iter().find(|folder| selection.root.exists(folder));
            selection.store.registry_folder = existing.or(folders.first()).cloned();
            existing.into_iter().for_each(|folder| add_certificates(selection, folder));
        }
        RegistryTrust::Yaml(path) => {
            let configs = yaml_configs(selection, path);
            let mut keys = names.iter().map(String::as_str).chain(["*"]);
            if let Some(own) = keys.find_map(|key| configs.iter().find(|config| config.registry == key)) {
                own.file.iter().for_each(|file| selection.add(file, SourceKind::Bundle, Origin::Registry));
                if own.is_unchecked {
                    selection.store.unchecked_by = Some("insecure_skip_verify".to_owned());
                }
            }
        }
    }
}

/// The registries that the runtime's files say anything about.
pub fn configured(selection: &mut Selection, trust: RegistryTrust) -> Vec<Target> {
    let parents = match trust {
        RegistryTrust::HostsToml { config } => {
            let config = containerd_config(selection, config);
            let tls = config.tls.iter().map(|(name, _)| name.clone());
            return targets(names_in(selection, &config.folders).into_iter().chain(tls));
        }
        RegistryTrust::Folders(parents) => parents.iter().map(|parent| (*parent).to_owned()).collect::<Vec<_>>(),
        RegistryTrust::Yaml(path) => {
            return targets(yaml_configs(selection, path).into_iter().map(|config| config.registry));
        }
    };
    targets(names_in(selection, &parents).into_iter())
}

fn names_in(selection: &mut Selection, parents: &[String]) -> Vec<String> {
    parents.iter().flat_map(|parent| selection.root.list(parent).names(&mut selection.store.problems)).collect()
}

fn targets(names: impl Iterator<Item = String>) -> Vec<Target> {
    let with_port = |name: String| match name.strip_suffix('_').and_then(|name| name.rsplit_once('_')) {
        Some((host, port)) => format!("{host}:{port}"),
        None => name,
    };
    let names = names.filter(|name| name != DEFAULT_FOLDER && name != "*").map(with_port);
    distinct(names.filter_map(|name| Target::from_authority(&name)))
}

/// The names under which a runtime's files may have the registry, the usual one first.
fn names_of(registry: &Target) -> Vec<String> {
    let host = registry.host.bracketed();
    match registry.port {
        None | Some(443) if host == DOCKER_HUB_HOST => vec![DOCKER_HUB.to_owned(), host],
        None | Some(443) => vec![host.clone(), format!("{host}:443")],
        Some(port) => vec![format!("{host}:{port}"), format!("{host}_{port}_")],
    }
}

fn folders<'a>(parents: &'a [impl AsRef<str>], names: &'a [String]) -> impl Iterator<Item = String> {
    parents.iter().flat_map(|parent| names.iter().map(|name| format!("{}/{name}", parent.as_ref())))
}

fn add_certificates(selection: &mut Selection, folder: &str) {
    for name in selection.root.list(folder).names(&mut selection.store.problems) {
        if name.ends_with(CERTIFICATES) {
            selection.add(&format!("{folder}/{name}"), SourceKind::Bundle, Origin::Registry);
        }
    }
}

#[derive(Default)]
struct ContainerdConfig {
    /// The folders of `config_path`.
    folders: Vec<String>,
    /// The older `configs.HOST.tls`.
    tls: Vec<(String, Value)>,
}

fn containerd_config(selection: &mut Selection, usual: &str) -> ContainerdConfig {
    let path = selection.launch.config.as_deref().unwrap_or(usual);
    let mut config = ContainerdConfig::default();
    let mut has_mirrors = false;
    let mut is_version_2 = false;
    for document in documents(selection.root, path, &mut selection.store.problems) {
        is_version_2 |= document["version"].as_u64() >= Some(3);
        for (_, plugin) in members(&document["plugins"]) {
            let registry = &plugin["registry"];
            if let Some(paths) = texts(&registry["config_path"]).pop() {
                config.folders = paths.split(':').map(str::to_owned).collect();
            }
            has_mirrors |= members(&registry["mirrors"]).next().is_some();
            config.tls.extend(members(&registry["configs"]).map(|(name, own)| (name.clone(), own["tls"].clone())));
        }
    }
    let is_built_as_2 = |path: &String| holds_text(selection.root, path, CONTAINERD_2_MARK) == Some(true);
    if config.folders.is_empty()
        && !has_mirrors
        && (is_version_2 || selection.launch.executable.as_ref().is_some_and(is_built_as_2))
    {
        config.folders = CONTAINERD_HOSTS.map(str::to_owned).into();
    }
    config
}

fn add_containerd(selection: &mut Selection, usual_config: &str, names: &[String]) {
    let config = containerd_config(selection, usual_config);
    if config.folders.is_empty() {
        for (_, tls) in config.tls.iter().filter(|(name, _)| names.contains(name)) {
            add_keys(selection, tls, "ca_file", "insecure_skip_verify", "/");
        }
        return;
    }
    let with_default = [names, &[DEFAULT_FOLDER.to_owned()]].concat();
    let existing = folders(&config.folders, &with_default).find(|folder| selection.root.exists(folder));
    let hosts =
        existing.as_ref().map(|folder| format!("{folder}/hosts.toml")).filter(|path| selection.root.exists(path));
    match (existing, hosts) {
        // Beside `hosts.toml`, a `.crt` file counts only if that names it.
        (Some(folder), Some(hosts)) => {
            let hosts = document(selection.root, &hosts, &mut selection.store.problems);
            add_keys(selection, &hosts, "ca", "skip_verify", &folder);
        }
        (Some(folder), None) => {
            add_certificates(selection, &folder);
            selection.store.registry_folder = if names.is_empty() { None } else { Some(folder) };
        }
        (None, _) => selection.store.registry_folder = folders(&config.folders, names).next(),
    }
    add_mirror_keys(selection, &config.folders, names);
}

/// A mirror's keys are in the `hosts.toml` of the registry that it stands in for.
fn add_mirror_keys(selection: &mut Selection, parents: &[String], names: &[String]) {
    if names.is_empty() {
        return;
    }
    let is_wanted = |url: &str| url.parse::<Url>().is_ok_and(|url| names_of(&url.target).first() == names.first());
    for parent in parents {
        for name in selection.root.list(parent).names(&mut selection.store.problems) {
            let folder = format!("{parent}/{name}");
            let hosts = document(selection.root, &format!("{folder}/hosts.toml"), &mut selection.store.problems);
            let server = hosts["server"].as_str().map(|url| (url, &hosts));
            for (url, keys) in members(&hosts["host"]).map(|(url, keys)| (url.as_str(), keys)).chain(server) {
                if is_wanted(url) {
                    add_keys(selection, keys, "ca", "skip_verify", &folder);
                    selection.store.registry_folder = None;
                }
            }
        }
    }
}

fn add_keys(selection: &mut Selection, keys: &Value, files: &str, unchecked: &str, folder: &str) {
    for path in texts(&keys[files]) {
        selection.add(&absolute(&path, folder), SourceKind::Bundle, Origin::Registry);
    }
    if keys[unchecked] == true {
        selection.store.unchecked_by = Some(unchecked.to_owned());
    }
}

/// One entry of `configs` in `registries.yaml`.
struct YamlConfig {
    registry: String,
    file: Option<String>,
    is_unchecked: bool,
}

fn yaml_configs(selection: &mut Selection, path: &str) -> Vec<YamlConfig> {
    let text = selection.root.text(path, &mut selection.store.problems).unwrap_or_default();
    let documents = yaml::parse(&text).unwrap_or_else(|reason| {
        report(&mut selection.store.problems, Problem::new(path, reason));
        Vec::new()
    });
    let entries = documents.first().and_then(|document| document.at(&["configs"]));
    let config = |(registry, own): (&str, &yaml::Node)| YamlConfig {
        registry: registry.to_owned(),
        file: own.text_at(&["tls", "ca_file"]).filter(|file| file.starts_with('/')).map(str::to_owned),
        is_unchecked: own.text_at(&["tls", "insecure_skip_verify"]) == Some("true"),
    };
    entries.into_iter().flat_map(yaml::Node::members).map(config).collect()
}

//! The servers of images and packages that the node's files name. Nothing but their hosts is kept.

use std::net::IpAddr;

use indexmap::IndexMap;

use super::{registries, root::Root};
use crate::{
    catalog::{
        self, kubernetes,
        mirrors::{IMAGE_KEYS, PACKAGE_SOURCES, SUPERVISOR_CONFIGS, SUPERVISOR_REGISTRIES},
    },
    event::{Mirror, MirrorKind, Problem},
    settings::{Files, yaml},
    target::{Host, Url, is_private},
};

/// Each host once for images and once for packages.
#[derive(Default)]
struct Found(IndexMap<(Host, MirrorKind), Mirror>);

/// Those that are not known to be public. `configs` are the installer's configuration files.
pub fn read(
    root: &Root,
    configs: &[String],
    hosts: &[(IpAddr, Vec<Host>)],
    problems: &mut Vec<Problem>,
) -> Vec<Mirror> {
    let mut found = Found::default();
    for files in catalog::registries::ALL {
        for (server, is_own) in registries::named_servers(root, files) {
            found.add(&server, MirrorKind::Images, is_own);
        }
    }
    for path in SUPERVISOR_REGISTRIES {
        found.add_supervisor_registries(&root.text(path, problems).unwrap_or_default());
    }
    let with_images = configs.iter().map(String::as_str).chain(SUPERVISOR_CONFIGS).chain([kubernetes::MANIFESTS]);
    for text in with_images.flat_map(|path| texts_at(root, path, problems)) {
        found.add_images(&text);
    }
    for text in PACKAGE_SOURCES.iter().flat_map(|path| texts_at(root, path, problems)) {
        found.add_repositories(&text);
    }
    let mut mirrors: Vec<Mirror> = found.0.into_values().collect();
    for mirror in &mut mirrors {
        mirror.is_own |= hosts.iter().any(|(address, names)| is_private(*address) && names.contains(&mirror.host));
    }
    mirrors
}

/// The text of this file, or of each file in this folder.
fn texts_at(root: &Root, path: &str, problems: &mut Vec<Problem>) -> Vec<String> {
    let inside = root.list(path).names(problems).into_iter().map(|name| format!("{path}/{name}"));
    inside.chain([path.to_owned()]).filter_map(|path| root.text(&path, problems)).collect()
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']))
}

impl Found {
    fn add(&mut self, server: &str, kind: MirrorKind, is_own: bool) {
        // A raw delimiter in a password would leave a piece of it where the host should be.
        let address = server.rsplit('@').next().unwrap_or(server);
        let Ok(url) = address.parse::<Url>() else { return };
        let host = url.target.host;
        if !host.is_plain() || host.is_loopback() || catalog::mirrors::is_public(&host) {
            return;
        }
        self.0.entry((host.clone(), kind)).or_insert(Mirror { host, kind, is_own }).is_own |= is_own;
    }

    fn add_supervisor_registries(&mut self, text: &str) {
        for document in yaml::parse(text).unwrap_or_default() {
            let Some(mirrors) = document.at(&["mirrors"]) else { continue };
            for name in mirrors.keys().filter_map(yaml::Node::text) {
                let endpoints = mirrors.at(&[name, "endpoint"]).map(yaml::Node::texts).unwrap_or_default();
                for endpoint in endpoints {
                    self.add(endpoint, MirrorKind::Images, true);
                }
            }
        }
    }

    fn add_images(&mut self, text: &str) {
        for (key, value) in without_comments(text).filter_map(|line| line.split_once(": ")) {
            let key = key.trim_start_matches(['-', ' ']).trim_matches('"');
            let image = value.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\'']);
            // An image without a slash is a name and a tag.
            let has_registry = image.contains('/') || !key.ends_with("image");
            if IMAGE_KEYS.contains(&key) && has_registry {
                self.add(catalog::registries::registry_of(&format!("{image}/")), MirrorKind::Images, false);
            }
        }
    }

    fn add_repositories(&mut self, text: &str) {
        for line in without_comments(text) {
            let key = line.split_once('=').map_or("", |(key, _)| key);
            if key.contains("prox") && !key.contains("://") {
                continue;
            }
            for word in line.split_whitespace() {
                if let Some(start) = word.find("http://").or(word.find("https://")) {
                    self.add(word[start..].trim_end_matches(['"', '\'', ',']), MirrorKind::Packages, false);
                }
            }
        }
    }
}

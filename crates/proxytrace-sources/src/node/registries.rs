//! The registries that a runtime is configured for. Their logins are not kept.

use indexmap::IndexMap;
use proxytrace_core::{
    catalog::registries::{HUB, PAUSE_IMAGE_KEY, RegistryFiles, registry_of},
    event::Problem,
    target::Url,
    text::distinct,
};
use serde_json::Value;

use super::root::Root;
use crate::settings::{Files, glob};

/// The names under which a mirror serves every registry.
const ANY_REGISTRY: [&str; 2] = ["_default", "*"];

/// A server that the runtime pulls from.
#[derive(Clone)]
pub struct Registry {
    pub url: Url,
    /// Files of authorities that the runtime trusts for it, beside the node's.
    pub authorities: Vec<String>,
    /// The runtime does not check its certificate.
    pub is_insecure: bool,
}

/// What the files have said so far.
#[derive(Default)]
struct Reading {
    sandbox_image: Option<String>,
    directories: Vec<String>,
    /// Each registry with what stands in for it. Where something does, the registry itself may be out of reach.
    mirrors: IndexMap<String, Vec<String>>,
    authorities: Vec<(String, String)>,
    insecure: Vec<String>,
    /// Servers that are tried only after a mirror, or for a short name.
    others: Vec<String>,
}

/// Files that cannot be used are added to `problems`.
pub fn read(root: &Root, files: &RegistryFiles, problems: &mut Vec<Problem>) -> Vec<Registry> {
    let reading = read_files(root, files.configs, files.hosts, problems);
    let first = reading.sandbox_image.as_deref().map_or(files.default, registry_of).to_owned();
    let names = [first].into_iter().chain(reading.mirrors.keys().cloned());
    let servers = names.filter(|name| !ANY_REGISTRY.contains(&name.as_str())).flat_map(|name| reading.servers(&name));
    distinct(servers.filter_map(|server| server.parse::<Url>().ok()))
        .into_iter()
        .map(|url| reading.registry(url))
        .collect()
}

/// Every server that the files name, and whether they treat it as the site's own. The runtime cannot use a broken file either.
pub fn named_servers(root: &Root, configs: &[&str], hosts: &str) -> Vec<(String, bool)> {
    let reading = read_files(root, configs, hosts, &mut Vec::new());
    let mut servers: Vec<(String, bool)> = reading.others.into_iter().map(|server| (server, false)).collect();
    servers.extend(reading.sandbox_image.map(|image| (registry_of(&image).to_owned(), false)));
    let host_of = |server: &str| server.parse::<Url>().ok().map(|url| url.target.host);
    for (name, mirrors) in reading.mirrors {
        if mirrors.is_empty() {
            servers.push((name.clone(), false));
        }
        for mirror in mirrors {
            let stands_in = host_of(&mirror) != host_of(&name);
            servers.push((mirror, stands_in));
        }
    }
    servers.extend(reading.authorities.into_iter().map(|(server, _)| (server, true)));
    servers.extend(reading.insecure.into_iter().map(|server| (server, true)));
    servers.retain(|(server, _)| !ANY_REGISTRY.contains(&server.as_str()) && server.parse::<ipnet::IpNet>().is_err());
    servers
}

fn read_files(root: &Root, configs: &[&str], hosts: &str, problems: &mut Vec<Problem>) -> Reading {
    let mut reading = Reading::default();
    for config in configs {
        let main = document(root, config, problems);
        reading.add_config(&main);
        let directory = config.rsplit_once('/').map_or("/", |(directory, _)| directory);
        let mut patterns = texts(&main["imports"]);
        patterns.push(format!("{config}.d/*"));
        for pattern in patterns {
            for path in glob::matching(root, &super::cluster::absolute(&pattern, directory), problems) {
                reading.add_config(&document(root, &path, problems));
            }
        }
    }
    if reading.directories.is_empty() {
        reading.directories.push(hosts.to_owned());
    }
    for directory in reading.directories.clone() {
        for name in root.list(&directory).names(problems) {
            reading.add_hosts(root, &directory, name, problems);
        }
    }
    reading
}

/// A TOML or JSON file. One that is missing is empty.
fn document(root: &Root, path: &str, problems: &mut Vec<Problem>) -> Value {
    let parse =
        |text: &str| if path.ends_with(".json") { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() };
    let broken = || Problem::new(path, "it is not valid, so its registries are unknown");
    let parsed =
        root.read(path).and_then(|file| file.map_or(Ok(Value::Null), |file| parse(&file.text).ok_or_else(broken)));
    parsed.unwrap_or_else(|problem| {
        problems.push(problem);
        Value::Null
    })
}

/// A string, or the strings of a list.
fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

impl Reading {
    fn add_config(&mut self, config: &Value) {
        for (_, plugin) in members(&config["plugins"]) {
            self.add_plugin(plugin);
        }
        self.sandbox_image =
            texts(PAUSE_IMAGE_KEY.iter().fold(config, |value, key| &value[key])).pop().or(self.sandbox_image.take());
        for registry in
            config["registry"].as_array().into_iter().flatten().filter(|registry| registry["blocked"] != true)
        {
            self.add_remapping(registry);
        }
        for mirror in texts(&config["registry-mirrors"]) {
            self.mirrors.entry(HUB.0.to_owned()).or_default().push(mirror);
        }
        self.insecure.extend(texts(&config["insecure-registries"]));
        self.others.extend(texts(&config["unqualified-search-registries"]));
    }

    /// One of containerd's plugins. Its name differs with the version of the file.
    fn add_plugin(&mut self, plugin: &Value) {
        let image = texts(&plugin["sandbox_image"]).pop().or(texts(&plugin["pinned_images"]["sandbox"]).pop());
        self.sandbox_image = image.or(self.sandbox_image.take());
        let registry = &plugin["registry"];
        self.directories
            .extend(texts(&registry["config_path"]).iter().flat_map(|paths| paths.split(':')).map(str::to_owned));
        for (name, mirror) in members(&registry["mirrors"]) {
            self.mirrors.insert(name.clone(), texts(&mirror["endpoint"]));
        }
        for (name, config) in members(&registry["configs"]) {
            self.add_trust(name, &config["tls"]["ca_file"], &config["tls"]["insecure_skip_verify"], "");
        }
    }

    /// A `[[registry]]` of `registries.conf`.
    fn add_remapping(&mut self, registry: &Value) {
        let Some(prefix) = registry["prefix"].as_str().or(registry["location"].as_str()) else { return };
        self.others.extend(texts(&registry["location"]));
        let mirrors = registry["mirror"].as_array().filter(|mirrors| !mirrors.is_empty());
        for server in mirrors.map_or(std::slice::from_ref(registry), Vec::as_slice) {
            let Some(location) = server["location"].as_str() else { continue };
            self.mirrors
                .entry(prefix.split('/').next().unwrap_or(prefix).to_owned())
                .or_default()
                .push(location.to_owned());
            self.add_trust(location, &Value::Null, &server["insecure"], "");
        }
    }

    /// The directory of one registry.
    fn add_hosts(&mut self, root: &Root, parent: &str, name: String, problems: &mut Vec<Problem>) {
        let directory = format!("{parent}/{name}");
        // containerd also takes `HOST_PORT_` for `HOST:PORT`.
        let name = match name.strip_suffix('_').and_then(|name| name.rsplit_once('_')) {
            Some((host, port)) => format!("{host}:{port}"),
            None => name,
        };
        let certificates = root.list(&directory).names(problems).into_iter().filter(|file| file.ends_with(".crt"));
        self.authorities.extend(certificates.map(|file| (name.clone(), format!("{directory}/{file}"))));
        let hosts = document(root, &format!("{directory}/hosts.toml"), problems);
        let server = hosts["server"].as_str().unwrap_or(&name);
        self.add_trust(server, &hosts["ca"], &hosts["skip_verify"], &directory);
        self.others.extend(texts(&hosts["server"]));
        let mut mirrors = Vec::new();
        for (url, host) in members(&hosts["host"]) {
            self.add_trust(url, &host["ca"], &host["skip_verify"], &directory);
            mirrors.push(url.clone());
        }
        if mirrors.is_empty() {
            mirrors = texts(&hosts["server"]);
        }
        self.mirrors.entry(name).or_default().extend(mirrors);
    }

    fn add_trust(&mut self, server: &str, authorities: &Value, is_insecure: &Value, directory: &str) {
        let paths = texts(authorities).into_iter().map(|path| super::cluster::absolute(&path, directory));
        self.authorities.extend(paths.map(|path| (server.to_owned(), path)));
        if *is_insecure == true {
            self.insecure.push(server.to_owned());
        }
    }

    fn servers(&self, name: &str) -> Vec<String> {
        let mut mirrors = [name].into_iter().chain(ANY_REGISTRY).filter_map(|name| self.mirrors.get(name));
        let servers = mirrors.find(|mirrors| !mirrors.is_empty()).cloned().unwrap_or(vec![name.to_owned()]);
        servers.into_iter().map(|server| if server == HUB.0 { HUB.1.to_owned() } else { server }).collect()
    }

    fn registry(&self, url: Url) -> Registry {
        let is_it = |server: &String| {
            server.parse::<Url>().is_ok_and(|own| own.target.host == url.target.host && own.port() == url.port())
        };
        let authorities = self.authorities.iter().filter(|(server, _)| is_it(server)).map(|(_, path)| path.clone());
        Registry { authorities: authorities.collect(), is_insecure: self.insecure.iter().any(is_it), url }
    }
}

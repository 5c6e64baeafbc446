//! Gathers the cluster's ranges, domain and endpoints. The first source to give one wins.

use std::rc::Rc;

use ipnet::IpNet;

use super::root::Root;
use crate::{
    catalog::{self, ConfigFormat, FLAGS, Fact, Key},
    event::{Node, Peer, Problem, Range, Role, Sourced},
    proxy::login,
    settings::{Files, env_file, yaml},
    target::{Host, Url},
};

const MAX_PEERS: usize = 512;

/// The values of `--name=value` and `--name value`.
pub fn flag_values<'a>(arguments: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(flag)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

/// The words of a file of flags. A value may stand in quotes.
pub fn arguments_in(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(str::split_whitespace).map(|word| word.replace('"', "")).collect()
}

/// A path as a process in this directory means it.
pub fn absolute(path: &str, directory: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("{}/{path}", directory.trim_end_matches('/')) }
}

/// A node under description, and the files that describe it.
pub struct Cluster<'a> {
    pub root: &'a Root,
    pub node: &'a mut Node,
}

impl Cluster<'_> {
    /// Takes a comma-separated list. What does not parse as the fact is not kept.
    pub fn learn(&mut self, fact: Fact, values: &str, source: &str) {
        for value in login::mask_in_list(values).split(',').map(|value| value.trim().trim_matches(['"', '\''])) {
            match fact {
                Fact::Range(role) => {
                    let is_settled = self.node.ranges.iter().any(|range| range.role == role && range.source != source);
                    if !is_settled && let Ok(network) = value.parse() {
                        self.add_range(role, network, source, false);
                    }
                }
                Fact::Domain => {
                    let name = Host::new(value.trim_matches('.'));
                    if self.node.domain.is_none() && name.is_plain() {
                        self.node.domain = Some(Sourced { name, source: source.to_owned() });
                    }
                }
                Fact::ApiEndpoint | Fact::Node => {
                    // etcd lists its members as NAME=URL.
                    if let Ok(url) = value.rsplit('=').next().unwrap_or(value).parse::<Url>() {
                        self.add_peer(url.target.host, matches!(fact, Fact::ApiEndpoint), source, false);
                    }
                }
            }
        }
    }

    /// Notes a range of the cluster.
    pub fn add_range(&mut self, role: Role, network: IpNet, source: &str, assumed: bool) {
        let is_known = self.node.ranges.iter().any(|range| range.role == role && range.network.contains(&network));
        if !is_known && network.prefix_len() > 0 && self.node.ranges.len() < 32 {
            self.node.ranges.push(Range { role, network: network.trunc(), source: source.to_owned(), assumed });
        }
    }

    /// Notes another node, or the API endpoint.
    pub fn add_peer(&mut self, host: Host, is_api_endpoint: bool, source: &str, assumed: bool) {
        if let Some(known) = self.node.peers.iter_mut().find(|peer| peer.host == host) {
            known.is_api_endpoint |= is_api_endpoint;
            return;
        }
        let is_nowhere = host.is_loopback() || host.address().is_some_and(|address| address.is_unspecified());
        if host.is_plain() && !is_nowhere && self.node.peers.len() < MAX_PEERS {
            self.node.peers.push(Peer { host, is_api_endpoint, source: source.to_owned(), assumed });
        }
    }

    /// Whether a range with this role is known.
    pub fn has(&self, role: Role) -> bool {
        self.node.ranges.iter().any(|range| range.role == role)
    }

    /// `place` completes "--flag …".
    pub fn read_flags(&mut self, arguments: &[String], place: &str) {
        for (flag, fact) in FLAGS {
            for value in flag_values(arguments, flag) {
                self.learn(fact, value, &format!("--{flag} {place}"));
            }
        }
    }

    /// Reads a command line, and the config file that it names.
    pub fn read_command(&mut self, name: &str, arguments: &[String], directory: &str) {
        let program = catalog::program(name);
        self.read_flags(arguments, &format!("of {name}"));
        if let Some(setup) = &program.setup
            && arguments.iter().any(|argument| argument == setup.join)
            && let Some(endpoint) = arguments.iter().find(|argument| is_endpoint(argument))
        {
            self.learn(Fact::ApiEndpoint, endpoint, &format!("{name} {}", setup.join));
        }
        let Some(format) = program.config else { return };
        for path in flag_values(arguments, "config").take(4) {
            self.read_config(&absolute(path, directory), format);
        }
    }

    /// Reads a file that describes the cluster, if it exists.
    pub fn read_config(&mut self, path: &str, format: ConfigFormat) {
        match format {
            ConfigFormat::Keys(keys) => self.read_keys(path, keys),
            ConfigFormat::FlagKeys => {
                // Later files win, so they are read first.
                let names = self.root.list(&format!("{path}.d"));
                for name in names.iter().rev().filter(|name| name.ends_with(".yaml") || name.ends_with(".yml")).take(32)
                {
                    self.read_flag_keys(&format!("{path}.d/{name}"));
                }
                self.read_flag_keys(path);
            }
            ConfigFormat::Arguments => {
                let arguments = arguments_in(&self.root.text(path).unwrap_or_default());
                self.read_flags(&arguments, &format!("in {path}"));
            }
            ConfigFormat::Endpoint(name) => {
                let variables = env_file::parse(&self.root.text(path).unwrap_or_default());
                if let Some(found) = variables.iter().rfind(|found| found.name == name && found.dropped.is_none()) {
                    self.learn(Fact::ApiEndpoint, &found.value, &format!("{name} in {path}"));
                }
            }
        }
    }

    fn read_flag_keys(&mut self, path: &str) {
        let documents = self.documents(path);
        for (key, fact) in FLAGS {
            self.learn_at(&documents, &[key], fact, path);
        }
    }

    fn read_keys(&mut self, path: &str, keys: &[Key]) {
        let documents = self.documents(path);
        for (key, fact) in keys {
            self.learn_at(&documents, key, *fact, path);
        }
    }

    fn learn_at(&mut self, documents: &[Rc<yaml::Node>], key: &[&str], fact: Fact, path: &str) {
        for value in documents.iter().filter_map(|document| document.at(key)).flat_map(yaml::Node::texts) {
            self.learn(fact, value, &format!("{} in {path}", key[key.len() - 1]));
        }
    }

    /// The YAML documents of a file.
    pub fn documents(&mut self, path: &str) -> Vec<Rc<yaml::Node>> {
        let parsed = self.root.read(path).and_then(|file| match file {
            Some(file) => yaml::parse(&file.text).map_err(|reason| Problem::new(file.path, reason)),
            None => Ok(Vec::new()),
        });
        parsed.unwrap_or_else(|problem| {
            if !self.node.problems.contains(&problem) {
                self.node.problems.push(problem);
            }
            Vec::new()
        })
    }
}

/// Whether an argument is `HOST:PORT`, and not a flag, a path or a hash.
fn is_endpoint(argument: &str) -> bool {
    if argument.starts_with(['-', '/']) || argument.starts_with("sha256") {
        return false;
    }
    argument.parse::<Url>().is_ok_and(|url| url.target.port.is_some())
}

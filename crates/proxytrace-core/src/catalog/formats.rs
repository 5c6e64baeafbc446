//! The declarative formats that hold proxy settings, and who gets those. The rows are in `formats.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{cluster_config::Fact, program::Destination};
use crate::event::Role;

/// One row. The file says what each key means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Format {
    pub name: String,
    pub group: Option<String>,
    #[serde(default)]
    pub kinds: Vec<String>,
    #[serde(default)]
    pub has_any: Vec<String>,
    pub in_path: Option<String>,
    pub file_ending: Option<String>,
    #[serde(default = "top")]
    pub roots: Vec<String>,
    #[serde(default)]
    pub facts: Facts,
    pub defaults: Option<Defaults>,
    #[serde(default)]
    pub is_for_tests: bool,
    #[serde(default)]
    pub parts: Vec<Part>,
    pub source: String,
}

fn top() -> Vec<String> {
    vec![String::new()]
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    service: Vec<String>,
    pod: Vec<String>,
    domain: Vec<String>,
    endpoint: Vec<String>,
    node: Vec<String>,
    pub node_range: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    pub service: ipnet::IpNet,
    pub pod: ipnet::IpNet,
}

/// A place in a document that holds settings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Part {
    pub at: String,
    pub key: String,
    pub form: Form,
    pub only_if: Option<String>,
    pub unless: Option<String>,
    pub programs: Vec<String>,
    pub subject: Option<String>,
    pub exempted: Vec<Destination>,
    pub list_key: Option<String>,
    pub merged_if: Vec<String>,
    pub is_outside_cluster: bool,
    pub has_strict_entries: bool,
    pub refuses_spaces: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// A list as `env` is, a list of `NAME=value`, or a map with the usual keys.
    #[default]
    Variables,
    /// A chart's values, in which such variables may stand at any depth.
    Values,
    /// A chart's values by their dotted names, as `--set` takes them.
    Parameters,
    /// A strategic merge patch or a JSON patch, as text.
    Patch,
    /// A list of files for a node, each with its `path` and `content`.
    Files,
    /// The lines of a script that ends with the installer.
    Commands,
    /// The lines of a script that may run an installer.
    Script,
    /// Compose's services.
    Services,
    /// Values that no workload runs with, such as a status or the arguments of a build.
    Record,
}

#[derive(Deserialize)]
struct Table {
    formats: Vec<Format>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    // The file is a part of the program, and its tests read it.
    toml::from_str(include_str!("formats.toml")).unwrap_or_else(|problem| panic!("formats.toml is broken: {problem}"))
});

impl Format {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TABLE.formats.iter()
    }
}

impl Facts {
    /// Each path, with what its value says.
    pub fn all(&self) -> impl Iterator<Item = (&str, Fact)> {
        let by_fact = [
            (&self.service, Fact::Range(Role::Service)),
            (&self.pod, Fact::Range(Role::Pod)),
            (&self.domain, Fact::Domain),
            (&self.endpoint, Fact::ApiEndpoint),
            (&self.node, Fact::Node),
        ];
        by_fact.into_iter().flat_map(|(paths, fact)| paths.iter().map(move |path| (path.as_str(), fact)))
    }
}

/// The units that are judged where a definition sets only systemd's defaults, which every unit gets.
pub const USUAL_UNITS: [&str; 2] = ["containerd.service", "kubelet.service"];

/// The images of services that speak no HTTP, so that no proxy variable applies to them.
pub const OTHER_PROTOCOLS: [&str; 12] = [
    "postgres",
    "postgis",
    "mysql",
    "mariadb",
    "mssql",
    "mongo",
    "redis",
    "valkey",
    "memcached",
    "rabbitmq",
    "kafka",
    "zookeeper",
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog;

    #[test]
    fn each_row_has_its_source_and_names_only_daemons() {
        for format in Format::all() {
            assert!(
                !format.source.is_empty() && (format.kinds.is_empty() != format.group.is_some()),
                "{}",
                format.name
            );
            let mut programs = format.parts.iter().flat_map(|part| &part.programs);
            assert!(programs.all(|name| catalog::program(name).is_daemon()), "{}", format.name);
        }
    }
}

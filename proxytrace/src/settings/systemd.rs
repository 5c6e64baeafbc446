//! Which files make up a unit's environment, and in what order.

use std::collections::BTreeMap;

use super::{File, Files, Found, Reader, docker, env_file, shell::Shell, unit_file};
use crate::event::{Consumer, ConsumerKind, Settings, Syntax};

/// From the highest priority down.
const ROOTS: [&str; 5] = ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd"];
pub const MICROK8S_CONTAINERD: &str = "snap.microk8s.daemon-containerd.service";
const MICROK8S_ENV: &str = "/var/snap/microk8s/current/args/containerd-env";

/// The units that are read whether or not they run.
pub const KNOWN_UNITS: [&str; 13] = [
    "containerd.service",
    "docker.service",
    "crio.service",
    "kubelet.service",
    "k3s.service",
    "k3s-agent.service",
    "rke2-server.service",
    "rke2-agent.service",
    "k0scontroller.service",
    "k0sworker.service",
    "rancher-system-agent.service",
    MICROK8S_CONTAINERD,
    "snap.microk8s.daemon-kubelite.service",
];

pub struct Unit {
    pub settings: Settings,
    /// Whether any file of its own was found.
    pub exists: bool,
    /// The words of `ExecStart=`. They may hold secrets, and never enter an event.
    pub command: Vec<String>,
}

pub fn read(files: &dyn Files, name: &str, root: Option<String>) -> Unit {
    let consumer = Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root };
    let mut reader = Reader::new(files, Settings::new(consumer));
    read_defaults(&mut reader);
    let defaults = reader.settings.assignments.len();

    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system/{name}")));
    let mut exists =
        main.is_some() || ROOTS.iter().any(|root| !files.list(&format!("{root}/system/{name}.d")).is_empty());
    let directories = drop_in_names(name).flat_map(|name| ROOTS.map(|root| format!("{root}/system/{name}.d")));
    let drop_ins = drop_ins(&mut reader, directories, "Environment", Syntax::Unit);

    let (mut environment_files, mut unset, mut command) = (Vec::new(), Vec::new(), Vec::new());
    for file in main.iter().chain(&drop_ins) {
        for directive in unit_file::parse(&file.text) {
            let text = directive.text();
            match (directive.section.as_str(), directive.key.as_str()) {
                ("Service", "Environment") if text.is_empty() => {
                    drop_all(&mut reader, defaults, "a later, empty Environment= resets it", |_| true);
                }
                ("Service", "Environment") => reader.add(file, Syntax::Unit, directive.assignments()),
                ("Service", "EnvironmentFile") if text.is_empty() => environment_files.clear(),
                ("Service", "EnvironmentFile") => environment_files.push(expand_path(&text, name)),
                ("Service", "UnsetEnvironment") => unset.extend(directive.arguments()),
                ("Service", "ExecStart") => command = directive.arguments(),
                (_, "Environment") => {
                    reader.add(file, Syntax::Unit, dropped(directive.assignments(), "it is not in a [Service] section"))
                }
                (_, key) if key.to_ascii_lowercase().starts_with("env") => {
                    reader.add(
                        file,
                        Syntax::Unit,
                        dropped(directive.assignments(), "the key must be spelled Environment"),
                    );
                }
                _ => reader.add(
                    file,
                    Syntax::Unit,
                    directive.as_bare_assignment("a unit sets variables only with Environment="),
                ),
            }
        }
    }
    if main.is_none() && environment_files.is_empty() {
        environment_files = packaged_environment_files(name);
    }
    // These win over Environment=, whatever the order of the lines.
    for path in environment_files.iter().take(32) {
        if let Some(file) = reader.read(path) {
            exists = true;
            reader.add(&file, Syntax::EnvironmentFile, env_file::parse(&file.text));
        }
    }
    drop_all(&mut reader, 0, "UnsetEnvironment= removes it", |name| unset.iter().any(|unset| unset == name));

    let before_own_files = reader.settings.assignments.len();
    if name == "docker.service" {
        docker::read(&mut reader);
    } else if name == MICROK8S_CONTAINERD {
        let mut shell = Shell::exporting_all();
        shell.source(&mut reader, MICROK8S_ENV);
        shell.finish(&mut reader);
    }
    exists |= reader.settings.assignments.len() > before_own_files;
    let (path, syntax) = place_to_add(name);
    reader.settings.place_to_add = Some((reader.settings.consumer.root.clone().unwrap_or_default() + &path, syntax));
    Unit { settings: reader.settings, exists, command }
}

fn read_defaults(reader: &mut Reader) {
    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system.conf")));
    let directories = ROOTS.iter().map(|root| format!("{root}/system.conf.d"));
    for file in main.iter().chain(&drop_ins(reader, directories, "DefaultEnvironment", Syntax::Manager)) {
        for directive in unit_file::parse(&file.text).iter().filter(|directive| directive.key == "DefaultEnvironment") {
            if directive.section != "Manager" {
                reader.add(file, Syntax::Manager, dropped(directive.assignments(), "it is not in a [Manager] section"));
            } else if directive.text().is_empty() {
                drop_all(reader, 0, "a later, empty DefaultEnvironment= resets it", |_| true);
            } else {
                reader.add(file, Syntax::Manager, directive.assignments());
            }
        }
    }
}

/// `rke2-server.service` also takes the drop-ins of `rke2-.service` and of `service`.
fn drop_in_names(unit: &str) -> impl Iterator<Item = String> {
    let prefixes = unit.rmatch_indices('-').take(4).map(|(dash, _)| format!("{}.service", &unit[..=dash]));
    [unit.to_owned()].into_iter().chain(prefixes).chain(["service".to_owned()])
}

/// Sorted by file name; of two with one name, the first directory's hides the other.
fn drop_ins(reader: &mut Reader, directories: impl Iterator<Item = String>, key: &str, syntax: Syntax) -> Vec<File> {
    let mut paths = BTreeMap::new();
    for directory in directories {
        for name in reader.files.list(&directory) {
            paths.entry(name).or_insert_with_key(|name| format!("{directory}/{name}"));
        }
    }
    let found: Vec<File> = paths.values().take(64).filter_map(|path| reader.read(path)).collect();
    let (read, unread): (Vec<File>, Vec<File>) = found.into_iter().partition(|file| file.path.ends_with(".conf"));
    // Beside a real drop-in, such a file is a backup and no mistake.
    for file in unread.iter().filter(|file| !read.iter().any(|other| file.path.starts_with(&other.path))) {
        for directive in unit_file::parse(&file.text).iter().filter(|directive| directive.key == key) {
            reader.add(
                file,
                syntax,
                dropped(directive.assignments(), "systemd reads only drop-ins whose names end in .conf"),
            );
        }
    }
    read
}

fn dropped(found: Vec<Found>, reason: &'static str) -> impl Iterator<Item = Found> {
    found.into_iter().map(move |found| Found { dropped: Some(reason), ..found })
}

fn drop_all(reader: &mut Reader, from: usize, reason: &str, applies: impl Fn(&str) -> bool) {
    for assignment in &mut reader.settings.assignments[from..] {
        if applies(assignment.variable.name()) {
            assignment.cancel(reason);
        }
    }
}

fn expand_path(path: &str, unit: &str) -> String {
    path.trim_start_matches('-').replace("%n", unit).replace("%N", stem(unit)).replace("%p", stem(unit))
}

fn stem(unit: &str) -> &str {
    unit.trim_end_matches(".service")
}

/// What the packaged unit would read, for a node where the unit file itself is not found.
fn packaged_environment_files(unit: &str) -> Vec<String> {
    let usual = vec![format!("/etc/default/{}", stem(unit)), format!("/etc/sysconfig/{}", stem(unit))];
    match stem(unit) {
        "k3s" | "k3s-agent" => [usual, vec![format!("/etc/systemd/system/{unit}.env")]].concat(),
        "rke2-server" | "rke2-agent" | "crio" | "kubelet" => usual,
        "rancher-system-agent" => vec!["/etc/systemd/system/rancher-system-agent.env".to_owned()],
        "k0scontroller" | "k0sworker" => vec![format!("/etc/conf.d/{}", stem(unit))],
        _ => Vec::new(),
    }
}

fn place_to_add(unit: &str) -> (String, Syntax) {
    match stem(unit) {
        "k3s" | "k3s-agent" => (format!("/etc/systemd/system/{unit}.env"), Syntax::EnvironmentFile),
        "rke2-server" | "rke2-agent" => (format!("/etc/default/{}", stem(unit)), Syntax::EnvironmentFile),
        _ if unit == MICROK8S_CONTAINERD => (MICROK8S_ENV.to_owned(), Syntax::Shell),
        _ => (format!("/etc/systemd/system/{unit}.d/http-proxy.conf"), Syntax::Unit),
    }
}

//! Which files make up a unit's environment, and in what order.

use std::collections::{BTreeMap, HashMap};

use super::{
    File, Files, Found, Reader, docker, env_file,
    glob::matching,
    is_set_aside, java,
    shell::Shell,
    unit_file::{self, Directive},
};
pub use crate::catalog::released::{KNOWN_UNITS, MICROK8S_CONTAINERD};
use crate::{
    catalog::{self, OwnFile},
    event::{Consumer, ConsumerKind, Settings, Syntax},
    proxy::Variable,
};

/// From the highest priority down.
const ROOTS: [&str; 5] = ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd"];

const MAX_FILES: usize = 32;
const MAX_WORDS: usize = 512;

pub struct Unit {
    pub settings: Settings,
    /// Whether any file of its own was found.
    pub exists: bool,
    /// The words of `ExecStart=`, with its variables filled in. They may hold secrets, and never enter an event.
    pub command: Vec<String>,
    /// No `User=` or `DynamicUser=` names anyone else.
    pub runs_as_root: bool,
}

pub fn read(files: &dyn Files, name: &str, root: Option<String>) -> Unit {
    let consumer = Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root };
    let known = catalog::unit(name);
    let mut reader = Reader::new(files, Settings::new(consumer));
    read_defaults(&mut reader);
    let defaults = reader.settings.assignments.len();

    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system/{name}")));
    let mut exists =
        main.is_some() || ROOTS.iter().any(|root| !files.list(&format!("{root}/system/{name}.d")).is_empty());
    let directories = drop_in_names(name).flat_map(|name| ROOTS.map(|root| format!("{root}/system/{name}.d")));
    let drop_ins = drop_ins(&mut reader, directories, "Environment", Syntax::Unit);

    let mut service = Service { defaults, ..Service::default() };
    for file in main.iter().chain(&drop_ins) {
        for directive in unit_file::parse(&file.text) {
            service.apply(&mut reader, file, &directive);
        }
    }
    if let Some(known) = known
        && main.is_none()
        && service.environment_files.is_empty()
    {
        service.environment_files = known.environment_files.iter().map(|path| path.to_string()).collect();
    }
    // These win over Environment=, whatever the order of the lines.
    let patterns = std::mem::take(&mut service.environment_files);
    let paths = patterns.iter().take(MAX_FILES).flat_map(|pattern| matching(files, &expand_path(pattern, name)));
    for path in paths.take(MAX_FILES) {
        if let Some(file) = reader.read(&path) {
            exists = true;
            service.set(&mut reader, &file, Syntax::EnvironmentFile, env_file::parse(&file.text));
        }
    }
    service.unset(&mut reader);
    let before_own_files = reader.settings.assignments.len();
    match known.and_then(|known| known.own_file) {
        Some(OwnFile::DaemonJson(path)) => docker::read(&mut reader, path),
        Some(OwnFile::Shell(path)) => {
            let mut shell = Shell::exporting_all();
            shell.source(&mut reader, path);
            shell.finish(&mut reader);
        }
        None => {}
    }
    exists |= reader.settings.assignments.len() > before_own_files;
    let (path, syntax) = match known.and_then(|known| known.place_to_add) {
        Some((path, syntax)) => (path.to_owned(), syntax),
        None => (format!("/etc/systemd/system/{name}.d/http-proxy.conf"), Syntax::Unit),
    };
    reader.settings.place_to_add = Some((reader.settings.consumer.root.clone().unwrap_or_default() + &path, syntax));
    let runs_as_root = !service.has_other_user && !service.has_dynamic_user;
    Unit { settings: reader.settings, exists, command: service.command(), runs_as_root }
}

/// The name of each service that has a file or a drop-in.
pub(crate) fn names(files: &dyn Files) -> std::collections::BTreeSet<String> {
    let entries = ROOTS.iter().flat_map(|root| files.list(&format!("{root}/system")));
    entries.map(|entry| entry.trim_end_matches(".d").to_owned()).filter(|name| name.ends_with(".service")).collect()
}

/// What the directives of one unit have said so far.
#[derive(Default)]
struct Service {
    /// How many assignments came from the manager.
    defaults: usize,
    environment_files: Vec<String>,
    unset: Vec<String>,
    command: Vec<String>,
    has_other_user: bool,
    has_dynamic_user: bool,
    /// Every variable, for the command line. They never enter an event.
    variables: HashMap<String, String>,
}

impl Service {
    fn apply(&mut self, reader: &mut Reader, file: &File, directive: &Directive) {
        let text = directive.text();
        let mut drop = |reason| reader.add(file, Syntax::Unit, dropped(directive.assignments(), reason));
        match (directive.section.as_str(), directive.key.as_str()) {
            ("Service", "Environment") if text.is_empty() => {
                self.variables.clear();
                cancel(reader, self.defaults, "a later, empty Environment= resets it");
            }
            ("Service", "Environment") => self.set(reader, file, Syntax::Unit, directive.assignments()),
            ("Service", "EnvironmentFile") if text.is_empty() => self.environment_files.clear(),
            ("Service", "EnvironmentFile") => self.environment_files.push(text),
            ("Service", "UnsetEnvironment") if text.is_empty() => self.unset.clear(),
            ("Service", "UnsetEnvironment") => self.unset.extend(directive.arguments()),
            ("Service", "ExecStart") => self.start(reader, file, directive),
            ("Service", "User") => self.has_other_user = !["", "root", "0"].contains(&text.as_str()),
            ("Service", "DynamicUser") => self.has_dynamic_user = !["no", "false", "off", "0"].contains(&text.as_str()),
            (_, "Environment") => drop("it is not in a [Service] section"),
            (_, key) if unit_file::without_pasted(key).to_ascii_lowercase().starts_with("env") => {
                drop(unit_file::pasted_character(key).unwrap_or("the key must be spelled Environment"));
            }
            _ => {
                let bare = directive.as_bare_assignment("a unit sets variables only with Environment=");
                reader.add(file, Syntax::Unit, bare);
            }
        }
    }

    fn set(&mut self, reader: &mut Reader, file: &File, syntax: Syntax, found: Vec<Found>) {
        let applied = found.iter().filter(|found| found.dropped.is_none());
        self.variables.extend(applied.map(|found| (found.name.clone(), found.value.clone())));
        reader.add(file, syntax, found);
    }

    fn start(&mut self, reader: &mut Reader, file: &File, directive: &Directive) {
        self.command = directive.arguments();
        let (line, column) = directive.position();
        let options = java::options(self.command.get(1..).unwrap_or_default());
        reader.add_options(file, &java::keys(&options), &Found { line, column, ..Found::default() });
    }

    /// An entry with a value removes the variable only if that is its last value.
    fn unset(&self, reader: &mut Reader) {
        let is_unset = |variable: &Variable| {
            self.unset.iter().take(MAX_WORDS).any(|entry| match entry.split_once('=') {
                Some((name, value)) => Variable::new(name, value).as_ref() == Some(variable),
                None => entry == variable.name(),
            })
        };
        let removed: Vec<Variable> =
            reader.settings.variables().iter().filter(|last| is_unset(last)).cloned().collect();
        for line in &mut reader.settings.assignments {
            if removed.iter().any(|variable| variable.is_same_setting(&line.variable)) {
                line.cancel("UnsetEnvironment= removes it");
            }
        }
    }

    /// A word that is only a variable becomes that variable's words.
    fn command(&self) -> Vec<String> {
        let mut words = Vec::new();
        for word in self.command.iter().take(MAX_WORDS) {
            match word.strip_prefix('$').and_then(|name| self.variables.get(name.trim_matches(['{', '}']))) {
                Some(value) => words.extend(value.split_ascii_whitespace().take(MAX_WORDS).map(str::to_owned)),
                None => words.push(word.clone()),
            }
            if words.len() > MAX_WORDS {
                break;
            }
        }
        words
    }
}

fn read_defaults(reader: &mut Reader) {
    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system.conf")));
    let directories = ROOTS.iter().map(|root| format!("{root}/system.conf.d"));
    for file in main.iter().chain(&drop_ins(reader, directories, "DefaultEnvironment", Syntax::Manager)) {
        for directive in unit_file::parse(&file.text).iter().filter(|directive| directive.key == "DefaultEnvironment") {
            if directive.section != "Manager" {
                reader.add(file, Syntax::Manager, dropped(directive.assignments(), "it is not in a [Manager] section"));
            } else if directive.text().is_empty() {
                cancel(reader, 0, "a later, empty DefaultEnvironment= resets it");
            } else {
                reader.add(file, Syntax::Manager, directive.assignments());
            }
        }
    }
}

/// `a-b.service` also takes the drop-ins of `a-.service` and of `service`.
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
    let is_backup = |file: &File| read.iter().any(|other| file.path.starts_with(&other.path));
    for file in unread.iter().filter(|file| !is_backup(file) && !is_set_aside(&file.path)) {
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

fn cancel(reader: &mut Reader, from: usize, reason: &str) {
    for assignment in &mut reader.settings.assignments[from..] {
        assignment.cancel(reason);
    }
}

fn expand_path(path: &str, unit: &str) -> String {
    path.trim_start_matches('-').replace("%n", unit).replace("%N", stem(unit)).replace("%p", stem(unit))
}

fn stem(unit: &str) -> &str {
    unit.trim_end_matches(".service")
}

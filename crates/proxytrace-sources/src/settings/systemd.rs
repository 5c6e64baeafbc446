//! Which files make up a unit's environment, and in what order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proxytrace_core::{
    catalog::{self, OwnFile},
    event::{Consumer, ConsumerKind, Problem, Settings, Syntax},
    proxy::{Purpose, Variable, Variables},
    text::file_name,
};

use super::{
    File, Files, Found, Reader, at_most, docker, env_file,
    glob::matching,
    is_set_aside, java, scripts,
    shell::Shell,
    unit_file::{self, Directive},
};

/// From the highest priority down.
const ROOTS: [&str; 5] = ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd"];

const MAX_WORDS: usize = 4096;
const INVALID_VALUE: &str =
    "systemd skips the whole file, as a value is not valid UTF-8 or has a NUL: save it as UTF-8";

pub struct Unit {
    pub settings: Settings,
    /// Whether any file of its own was found.
    pub exists: bool,
    /// The words of `ExecStart=`, with its variables filled in. They may hold secrets, and never enter an event.
    pub command: Vec<String>,
    /// No `User=` or `DynamicUser=` names anyone else.
    pub runs_as_root: bool,
    /// The text of every `Exec` line, as it is written. It may hold secrets, and never enters an event.
    pub exec_lines: Vec<String>,
}

pub fn read(files: &dyn Files, name: &str, root: Option<String>) -> Unit {
    let known = catalog::unit(name);
    let mut reader = Reader::new(files);
    read_defaults(&mut reader);
    let mut service = Service { defaults: reader.assignments.len(), ..Service::default() };

    let main = read_main(&mut reader, name);
    let mut exists =
        main.is_some() || ROOTS.iter().any(|root| !reader.list(&format!("{root}/system/{name}.d")).is_empty());
    if let Some(file) = &main {
        let directives = unit_file::parse(file);
        if let Some(reason) = directives.iter().find_map(|directive| directive.unread) {
            reader.report(Problem::new(&file.path, format!("the unit will not load, since {reason}")));
        }
        service.apply_all(&mut reader, file, &directives);
    }
    let directories =
        drop_in_names(name).into_iter().flat_map(|name| ROOTS.map(|root| format!("{root}/system/{name}.d")));
    for file in drop_ins(&mut reader, directories, "Environment", Syntax::Unit) {
        service.apply_all(&mut reader, &file, &unit_file::parse(&file));
    }
    if let Some(known) = known
        && main.is_none()
        && service.environment_files.is_empty()
    {
        let usual = known.environment_files.iter();
        service.environment_files = usual.map(|path| EnvironmentFile::new(&format!("-{path}"), "", 0)).collect();
    }
    // These win over Environment=, whatever the order of the lines.
    for named in std::mem::take(&mut service.environment_files) {
        exists |= service.read_environment_files(&mut reader, &named, name);
    }
    service.unset(&mut reader);
    let before_own_files = reader.assignments.len();
    match known.and_then(|known| known.own_file) {
        Some(OwnFile::DaemonJson(path)) => docker::read(&mut reader, path),
        Some(OwnFile::Shell(path)) => {
            let mut shell = Shell::exporting_all();
            shell.source(&mut reader, path);
            shell.finish(&mut reader);
        }
        None => {}
    }
    exists |= reader.assignments.len() > before_own_files;
    let (path, syntax) = match known.and_then(|known| known.place_to_add) {
        Some((path, syntax)) => (path.to_owned(), syntax),
        None => (format!("/etc/systemd/system/{name}.d/http-proxy.conf"), Syntax::Unit),
    };
    let place_to_add = Some((root.clone().unwrap_or_default() + &path, syntax));
    let command = at_most(service.command(), MAX_WORDS, name, "words in its command", &mut reader.problems);
    if let Some(known) = known {
        search_wrapper(&mut reader, &command, known.program);
        search_misnamed_folder(&mut reader, name);
    }
    let settings = reader.finish(Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root });
    let runs_as_root = !service.has_other_user && !service.has_dynamic_user;
    Unit {
        settings: Settings { place_to_add, ..settings },
        exists,
        command,
        runs_as_root,
        exec_lines: service.exec_lines,
    }
}

/// A script that starts the unit's program may give it other variables.
fn search_wrapper(reader: &mut Reader, command: &[String], program: &str) {
    let mut words = command.iter().map(|word| word.trim_start_matches(['-', '@', '+', '!', ':']));
    let Some(first) = words.next() else { return };
    let is_shell = catalog::program(file_name(first)).is_shell;
    let path = if is_shell { words.next().unwrap_or(first) } else { first };
    if !path.starts_with('/') || file_name(path) == program {
        return;
    }
    // What is too large to read is a program, and no script.
    if let Ok(Some(file)) = reader.files.read(path)
        && (is_shell || file.text.starts_with("#!"))
    {
        scripts::report_proxies(reader, &file, "it starts a unit with a proxy, and proxytrace does not follow scripts");
    }
}

fn search_misnamed_folder(reader: &mut Reader, unit: &str) {
    let folder = format!("/etc/systemd/system/{}.d", stem(unit));
    for name in reader.list(&folder) {
        let reason = format!("it sets a proxy, and systemd reads the unit's drop-ins only in {unit}.d");
        scripts::search(reader, &format!("{folder}/{name}"), &reason);
    }
}

/// What the manager may be given at boot, besides its own files.
pub fn unread_defaults(files: &dyn Files) -> Vec<Problem> {
    let mut reader = Reader::new(files);
    for path in ["/etc/rc.local", "/etc/rc.d/rc.local"] {
        let Some(file) = reader.read_structured(path).filter(|file| file.text.contains("-environment")) else {
            continue;
        };
        scripts::report_proxies(
            &mut reader,
            &file,
            "it may give units a proxy, and proxytrace does not follow scripts",
        );
    }
    reader.problems
}

/// The services that start at boot.
pub fn enabled_names(files: &dyn Files, problems: &mut Vec<Problem>) -> BTreeSet<String> {
    let paths = matching(files, "/etc/systemd/system/*.wants/*.service", problems);
    paths.iter().map(|path| file_name(path).to_owned()).collect()
}

/// The name of each service that has a file or a drop-in.
pub fn names(files: &dyn Files, problems: &mut Vec<Problem>) -> BTreeSet<String> {
    let entries = ROOTS.iter().flat_map(|root| files.list(&format!("{root}/system")).names(problems));
    entries.map(|entry| entry.trim_end_matches(".d").to_owned()).filter(|name| name.ends_with(".service")).collect()
}

/// The unit's own file or, for an instance that has none, its template's.
fn read_main(reader: &mut Reader, unit: &str) -> Option<File> {
    let mut names = [unit.to_owned()].into_iter().chain(template_of(unit));
    names.find_map(|name| ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system/{name}"))))
}

/// One `EnvironmentFile=`.
struct EnvironmentFile {
    pattern: String,
    is_optional: bool,
    /// Where the directive stands.
    path: String,
    line: u32,
}

impl EnvironmentFile {
    fn new(value: &str, path: &str, line: u32) -> Self {
        let pattern = value.strip_prefix('-').unwrap_or(value).to_owned();
        Self { pattern, is_optional: value.starts_with('-'), path: path.to_owned(), line }
    }

    fn problem(&self, reason: &str) -> Problem {
        Problem::new(&self.path, reason).at(self.line)
    }
}

/// What the directives of one unit have said so far.
#[derive(Default)]
struct Service {
    /// How many assignments came from the manager.
    defaults: usize,
    environment_files: Vec<EnvironmentFile>,
    unset: BTreeSet<String>,
    command: Vec<String>,
    exec_lines: Vec<String>,
    has_other_user: bool,
    has_dynamic_user: bool,
    /// Every variable, for the command line. They never enter an event.
    variables: HashMap<String, String>,
}

impl Service {
    fn apply_all(&mut self, reader: &mut Reader, file: &File, directives: &[Directive]) {
        for directive in directives {
            match directive.unread {
                Some(reason) => skip(reader, file, directive, "Environment", Syntax::Unit, reason),
                None => self.apply(reader, file, directive),
            }
        }
    }

    fn apply(&mut self, reader: &mut Reader, file: &File, directive: &Directive) {
        let text = directive.text();
        let line = *directive.lines.start();
        if directive.key.starts_with("Exec") {
            self.exec_lines.push(text.clone());
        }
        let mut drop = |reason| reader.add(file, Syntax::Unit, dropped(directive.assignments(), reason));
        match (directive.section.as_str(), directive.key.as_str()) {
            ("Service", "Environment") if text.is_empty() => {
                self.variables.clear();
                cancel(reader, self.defaults, "a later, empty Environment= resets it");
            }
            ("Service", "Environment") => self.set(reader, file, Syntax::Unit, directive.assignments()),
            ("Service", "EnvironmentFile") if text.is_empty() => self.environment_files.clear(),
            ("Service", "EnvironmentFile") => {
                self.environment_files.push(EnvironmentFile::new(&text, &file.path, line))
            }
            ("Service", "UnsetEnvironment") if text.is_empty() => self.unset.clear(),
            ("Service", "UnsetEnvironment") => {
                reader.understood(file, directive.lines.clone());
                self.unset.extend(directive.arguments());
            }
            (_, "Description" | "Documentation") => reader.understood(file, directive.lines.clone()),
            ("Service", "ExecStart") => self.start(reader, file, directive),
            ("Service", "User") => self.has_other_user = !["", "root", "0"].contains(&text.as_str()),
            ("Service", "DynamicUser") => self.has_dynamic_user = !["no", "false", "off", "0"].contains(&text.as_str()),
            (_, "Environment") => drop("it is not in a [Service] section"),
            (_, "EnvironmentFile") => {
                reader.report(Problem::new(&file.path, "EnvironmentFile= is not in a [Service] section").at(line));
            }
            (_, key) if unit_file::without_pasted(key).to_ascii_lowercase().starts_with("env") => {
                drop(unit_file::pasted_character(key).unwrap_or("the key must be spelled Environment"));
            }
            _ => {
                let bare = directive.as_bare_assignment("a unit sets variables only with Environment=");
                reader.add(file, Syntax::Unit, bare.filter(|found| Purpose::of(&found.name).is_some()));
            }
        }
    }

    /// Returns whether there was any such file.
    fn read_environment_files(&mut self, reader: &mut Reader, named: &EnvironmentFile, unit: &str) -> bool {
        let Some(pattern) = expand_path(&named.pattern, unit) else {
            reader.report(named.problem("its path has a specifier that only systemd can fill in"));
            return false;
        };
        if !pattern.starts_with('/') {
            reader.report(named.problem("systemd ignores an EnvironmentFile= whose path is relative, or in quotes"));
            return false;
        }
        let problems_before = reader.problems.len();
        let mut exists = false;
        for path in matching(reader.files, &pattern, &mut reader.problems) {
            let Some(file) = reader.read(&path) else { continue };
            exists = true;
            let found = env_file::parse(&file.text);
            let is_invalid = |found: &Found| file.is_invalid(&found.name) || file.is_invalid(&found.value);
            if !file.text.contains('\0') && !found.iter().any(is_invalid) {
                self.set(reader, &file, Syntax::EnvironmentFile, found);
                continue;
            }
            reader.add(&file, Syntax::EnvironmentFile, dropped(found, INVALID_VALUE));
            if !named.is_optional {
                reader.report(Problem::new(&file.path, format!("the unit will not start, since {INVALID_VALUE}")));
            }
        }
        if exists || reader.problems.len() > problems_before {
            return exists;
        }
        // Many units that are installed and never started lack such a file.
        if !named.is_optional && catalog::unit(unit).is_some() {
            reader.report(named.problem("its EnvironmentFile= is missing, and the unit will not start without that"));
        } else {
            reader.expect_in_bundle(&pattern);
        }
        false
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
        let keys = java::keys(&options);
        if keys.iter().next().is_some() {
            reader.understood(file, directive.lines.clone());
            reader.add_options(file, &keys, &Found { line, column, ..Found::default() });
        }
    }

    /// An entry with a value removes the variable only if that is its last value.
    fn unset(&self, reader: &mut Reader) {
        let last: Variables =
            reader.assignments.iter().filter(|line| line.dropped.is_none()).map(|line| line.variable.clone()).collect();
        let is_unset = |variable: &Variable| {
            self.unset.iter().any(|entry| match entry.split_once('=') {
                Some((name, value)) => Variable::new(name, value).as_ref() == Some(variable),
                None => entry == variable.name(),
            })
        };
        let removed: Vec<&Variable> = last.iter().filter(|last| is_unset(last)).collect();
        for line in &mut reader.assignments {
            if removed.iter().any(|variable| variable.is_same_setting(&line.variable)) {
                line.cancel("UnsetEnvironment= removes it");
            }
        }
    }

    /// A word that is only a variable becomes that variable's words.
    fn command(&self) -> impl Iterator<Item = String> {
        self.command.iter().flat_map(|word| {
            match word.strip_prefix('$').and_then(|name| self.variables.get(name.trim_matches(['{', '}']))) {
                Some(value) => value.split_ascii_whitespace().map(str::to_owned).collect(),
                None => vec![word.clone()],
            }
        })
    }
}

fn read_defaults(reader: &mut Reader) {
    const KEY: &str = "DefaultEnvironment";
    let main = ROOTS.iter().find_map(|root| reader.read(&format!("{root}/system.conf")));
    let directories = ROOTS.iter().map(|root| format!("{root}/system.conf.d"));
    for file in main.iter().chain(&drop_ins(reader, directories, KEY, Syntax::Manager)) {
        for directive in unit_file::parse(file).iter().filter(|directive| directive.key == KEY) {
            if let Some(reason) = directive.unread {
                skip(reader, file, directive, KEY, Syntax::Manager, reason);
            } else if directive.section != "Manager" {
                skip(reader, file, directive, KEY, Syntax::Manager, "it is not in a [Manager] section");
            } else if directive.text().is_empty() {
                cancel(reader, 0, "a later, empty DefaultEnvironment= resets it");
            } else {
                reader.add(file, Syntax::Manager, directive.assignments());
            }
        }
    }
}

/// `a@.service` of `a@b.service`.
fn template_of(unit: &str) -> Option<String> {
    let (prefix, instance) = stem(unit).split_once('@')?;
    if instance.is_empty() { None } else { Some(format!("{prefix}@.service")) }
}

/// `a-b.service` also takes the drop-ins of `a-.service` and of `service`, and an instance those of its template.
fn drop_in_names(unit: &str) -> Vec<String> {
    let mut names = vec![unit.to_owned()];
    names.extend(template_of(unit));
    let prefix = unit.split('@').next().unwrap_or(unit);
    names.extend(prefix.rmatch_indices('-').map(|(dash, _)| format!("{}.service", &prefix[..=dash])));
    names.push("service".to_owned());
    names
}

/// Sorted by file name; of two with one name, the first directory's hides the other.
fn drop_ins(reader: &mut Reader, directories: impl Iterator<Item = String>, key: &str, syntax: Syntax) -> Vec<File> {
    let mut paths = BTreeMap::new();
    for directory in directories {
        for name in reader.list(&directory) {
            paths.entry(name).or_insert_with_key(|name| format!("{directory}/{name}"));
        }
    }
    // systemd skips hidden files, and so an editor's or a fix's unfinished copy.
    paths.retain(|name, _| !name.starts_with('.'));
    let (read, unread): (Vec<&String>, Vec<&String>) = paths.values().partition(|path| path.ends_with(".conf"));
    for path in unread {
        // Beside a real drop-in, such a file is a backup and no mistake.
        if is_set_aside(path) || read.iter().any(|other| path.starts_with(*other)) {
            continue;
        }
        let Some(file) = reader.read(path) else { continue };
        for directive in unit_file::parse(&file) {
            skip(reader, &file, &directive, key, syntax, "systemd reads only drop-ins whose names end in .conf");
        }
    }
    read.into_iter().filter_map(|path| reader.read(path)).collect()
}

/// Keeps what a directive that systemd never applies was meant to set.
fn skip(reader: &mut Reader, file: &File, directive: &Directive, key: &str, syntax: Syntax, reason: &'static str) {
    if directive.key == key {
        reader.add(file, syntax, dropped(directive.assignments(), reason));
    } else if directive.key == "EnvironmentFile" {
        reader.report(Problem::new(&file.path, reason).at(*directive.lines.start()));
    }
}

fn dropped(found: Vec<Found>, reason: &'static str) -> impl Iterator<Item = Found> {
    found.into_iter().map(move |found| Found { dropped: Some(reason), ..found })
}

fn cancel(reader: &mut Reader, from: usize, reason: &str) {
    for assignment in &mut reader.assignments[from..] {
        assignment.cancel(reason);
    }
}

/// `None` if it has a specifier whose value is not known here.
fn expand_path(path: &str, unit: &str) -> Option<String> {
    let (prefix, instance) = stem(unit).split_once('@').unwrap_or((stem(unit), ""));
    let mut expanded = String::new();
    let mut rest = path;
    while let Some((before, after)) = rest.split_once('%') {
        expanded += before;
        expanded += &match after.chars().next()? {
            'n' => unit.to_owned(),
            'N' => stem(unit).to_owned(),
            'p' => prefix.to_owned(),
            'i' => instance.to_owned(),
            'I' if !instance.contains('\\') => instance.replace('-', "/"),
            'E' => "/etc".to_owned(),
            'S' => "/var/lib".to_owned(),
            't' => "/run".to_owned(),
            'h' => "/root".to_owned(),
            '%' => "%".to_owned(),
            _ => return None,
        };
        rest = &after[1..];
    }
    Some(expanded + rest)
}

fn stem(unit: &str) -> &str {
    unit.trim_end_matches(".service")
}

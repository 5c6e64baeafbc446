//! Recognises a program that has settings of its own, and reads them as they are when it starts.

use std::time::{Duration, Instant};

use hashlink::LruCache;
use proxytrace_core::{
    catalog::{self, Role},
    dialect::Client,
    event::{OwnSettings, Problem, Process, Settings},
    proxy::Tool,
};
use proxytrace_sources::{
    node::{
        cluster::{absolute, flag_values},
        root::Root,
        users::{self, User},
    },
    settings::{at_most, java, tools},
};

use super::process;

const REMEMBERED: usize = 16;
const MAX_KUBECONFIGS: usize = 8;
/// Files are read again after this many times the time that they took. Anyone can make a file slow.
const PATIENCE: u32 = 20;

/// How a process was started.
pub struct Start<'a> {
    pub pid: u32,
    pub uid: u32,
    pub name: &'a str,
    /// The path that it was started by, and the file name of what that led to.
    pub path: &'a str,
    pub executable: &'a str,
    pub parent: &'a str,
    /// Its files are a container's, which are not read.
    pub is_contained: bool,
}

/// One run of such a program.
#[derive(Clone)]
pub struct Run {
    name: String,
    client: Option<Client>,
    /// Its route rests on something that could not be read.
    is_uncertain: bool,
    pub settings: OwnSettings,
}

impl Run {
    /// Gives the process its program's name, rules and keys.
    pub fn describe(&self, process: &mut Process) {
        process.name.clone_from(&self.name);
        process.client = if self.is_uncertain { None } else { self.client.or(process.client) };
        process.own_settings = self.settings.clone();
    }
}

/// Whose files are read: a tool's for a user, or these kubeconfigs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Files {
    OfUser(Tool, u32),
    Kubeconfigs(Vec<String>),
}

#[derive(Clone)]
struct Reading {
    settings: OwnSettings,
    /// Otherwise only the program's traffic tells its route.
    is_whole: bool,
    expires: Instant,
}

pub struct Tools(LruCache<Files, Reading>);

impl Default for Tools {
    fn default() -> Self {
        Self(LruCache::new(REMEMBERED))
    }
}

impl Tools {
    /// `None` for a program that has no settings of its own.
    pub fn recognise(&mut self, root: &Root, start: &Start) -> Option<Run> {
        let (name, program) = catalog::recognise(start.name, start.path, start.executable, start.parent, || {
            process::arguments(start.pid)
        });
        let tool = program.tool?;
        let mut run = Run { name, client: program.client, is_uncertain: false, settings: OwnSettings::default() };
        if tool == Tool::Java {
            let arguments = process::arguments(start.pid);
            let options = arguments.get(1..).unwrap_or_default();
            run.settings.options = java::keys_of_process(options, |name| process::variable(start.pid, name));
            run.is_uncertain = arguments.is_empty() || java::options(options).iter().any(|word| word.starts_with('@'));
        } else if let Some(files) = files_of(tool, start).filter(|_| !start.is_contained) {
            let reading = self.read(root, files);
            run.is_uncertain = !reading.is_whole || reading.settings.lines.iter().any(|line| line.uncertain);
            run.settings = reading.settings;
        }
        Some(run)
    }

    fn read(&mut self, root: &Root, files: Files) -> Reading {
        let began = Instant::now();
        if let Some(known) = self.0.get(&files).filter(|known| began < known.expires) {
            return known.clone();
        }
        let mut problems = Vec::new();
        let settings = match &files {
            Files::OfUser(tool, uid) => tools::read(root, *tool, *uid, &home_of(root, *uid, &mut problems)),
            Files::Kubeconfigs(paths) => {
                let paths = at_most(paths.clone(), MAX_KUBECONFIGS, "KUBECONFIG", "files", &mut problems);
                tools::read_kubeconfigs(root, &paths)
            }
        };
        let reading = Reading {
            settings: own_settings(&settings),
            is_whole: problems.is_empty() && settings.problems.is_empty(),
            expires: Instant::now() + (began.elapsed() * PATIENCE).saturating_sub(Duration::from_millis(20)),
        };
        self.0.insert(files, reading.clone());
        reading
    }
}

fn own_settings(settings: &Settings) -> OwnSettings {
    OwnSettings { lines: settings.effective().cloned().collect(), ..OwnSettings::default() }
}

fn home_of(root: &Root, uid: u32, problems: &mut Vec<Problem>) -> String {
    let user = users::all(root, problems).into_iter().find(|user| user.uid == uid);
    user.or((uid == 0).then(User::root)).map_or("/nonexistent".to_owned(), |user| user.home)
}

fn files_of(tool: Tool, start: &Start) -> Option<Files> {
    if tool != Tool::Kubeconfig {
        return Some(Files::OfUser(tool, start.uid));
    }
    let arguments = process::arguments(start.pid);
    let is_daemon = catalog::program(start.name).role == Role::NodeAgent;
    let named = match flag_values(&arguments, "kubeconfig").last() {
        Some(path) => Some(path.to_owned()),
        // Once it has ended, nobody knows which file it read.
        None if is_daemon || arguments.is_empty() => return None,
        None => process::variable(start.pid, "KUBECONFIG").filter(|paths| !paths.is_empty()),
    };
    let Some(paths) = named else { return Some(Files::OfUser(tool, start.uid)) };
    let directory = process::directory(start.pid);
    Some(Files::Kubeconfigs(paths.split(':').map(|path| absolute(path, &directory)).collect()))
}

//! `audit --list`: every setting that names a proxy, one a line.

use proxytrace_core::{
    event::{Assignment, ConsumerKind, Event, Problem, Process, Settings, Syntax},
    proxy::Variable,
    text::{count, distinct, printable},
};
use serde::Serialize;

use super::{Format, json, markdown, table};

const HEADINGS: [&str; 4] = ["CONSUMER", "PROXY", "SETTING", "WHERE"];

/// One place that names a proxy.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Row {
    consumer: String,
    /// With any credentials masked. `None` where only a running shell could tell.
    proxy: Option<String>,
    /// The variables or keys that have this value there.
    settings: Vec<String>,
    path: Option<String>,
    line: Option<u32>,
    pid: Option<u32>,
    /// Why it has no effect, or may have none.
    remark: Option<String>,
}

/// The settings of one node, and what could not be read.
#[derive(Default, Serialize)]
pub struct Inventory {
    settings: Vec<Row>,
    unread_files: Vec<Problem>,
    unread_processes: u64,
}

impl Inventory {
    pub fn new(events: &[Event]) -> Self {
        let mut inventory = Self::default();
        for event in events {
            match event {
                Event::Node(node) => inventory.unread_files.extend_from_slice(&node.problems),
                Event::Settings(settings) => inventory.add_settings(settings),
                Event::Process(process) => inventory.add_process(process),
                _ => {}
            }
        }
        Self { settings: distinct(inventory.settings), unread_files: distinct(inventory.unread_files), ..inventory }
    }

    fn add_settings(&mut self, settings: &Settings) {
        self.unread_files.extend_from_slice(&settings.problems);
        let before = self.settings.len();
        let effective: Vec<&Assignment> = settings.effective().collect();
        for line in settings.assignments.iter().filter(|line| line.variable.url().is_some() || is_script(line)) {
            // The system's files are listed once, and not again for each user.
            let is_at_line = |row: &Row| row.path.as_ref() == Some(&line.path) && row.line == Some(line.line);
            if settings.consumer.is_users() && self.settings[..before].iter().any(is_at_line) {
                continue;
            }
            let remark = match &line.dropped {
                Some(reason) => Some(format!("no effect: {reason}")),
                None if !effective.contains(&line) => Some("no effect: a later line replaces it".to_owned()),
                None if line.uncertain => Some("depends on a condition or a command".to_owned()),
                None => None,
            };
            self.add(Row {
                consumer: consumer(settings, line),
                proxy: proxy(&line.variable).filter(|_| line.value().is_literal() || line.value().takes_effect()),
                settings: vec![line.variable.full_name()],
                path: Some(line.path.clone()),
                line: Some(line.line),
                pid: None,
                remark,
            });
        }
    }

    fn add_process(&mut self, process: &Process) {
        self.unread_processes += u64::from(!process.environment.is_whole());
        let place = match (&process.pod, &process.container) {
            (Some(pod), Some(container)) => format!(" in pod {pod}, container {container}"),
            (Some(pod), None) => format!(" in pod {pod}"),
            _ => process.place().map(|place| format!(" in {place}")).unwrap_or_default(),
        };
        for (variable, _) in process.variables_and_keys().proxies() {
            self.add(Row {
                consumer: format!("{}{place}", process.name),
                proxy: proxy(variable),
                settings: vec![variable.full_name()],
                path: None,
                line: None,
                pid: Some(process.pid),
                remark: None,
            });
        }
    }

    /// The names that one line, or one process, gives the same value share a row.
    fn add(&mut self, row: Row) {
        let nameless = |row: &Row| Row { settings: Vec::new(), ..row.clone() };
        match self.settings.iter_mut().rev().take(8).find(|known| nameless(known) == nameless(&row)) {
            Some(known) => known.settings = distinct(known.settings.drain(..).chain(row.settings)),
            None => self.settings.push(row),
        }
    }

    /// What keeps the list from being whole.
    pub fn warnings(&self) -> Vec<String> {
        let files =
            self.unread_files.iter().map(|problem| format!("{} was not used: {}", problem.path, problem.reason));
        let mut warnings: Vec<String> = files.collect();
        if self.unread_processes > 0 {
            let programs = count(self.unread_processes, "running program");
            warnings.push(format!("the variables of {programs} could not be read whole, and may name a proxy"));
        }
        warnings
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty()
    }

    pub fn render(&self, format: Format) -> String {
        let rows = || [HEADINGS.map(str::to_owned)].into_iter().chain(self.settings.iter().map(cells));
        match format {
            Format::Json | Format::Sarif => json::inert(&serde_json::to_string_pretty(self).unwrap_or_default()) + "\n",
            Format::Jsonl => self.settings.iter().map(json::line).collect(),
            _ if self.is_empty() => String::new(),
            Format::Text => table::plain_rows(rows()),
            Format::Markdown => markdown::table(rows()),
        }
    }
}

fn cells(row: &Row) -> [String; 4] {
    let place = match (&row.path, row.line) {
        (Some(path), Some(line)) => format!("{path}:{line}"),
        _ => format!("pid {}", row.pid.unwrap_or_default()),
    };
    let remark = row.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
    let proxy = row.proxy.as_deref().unwrap_or("unknown");
    [row.consumer.clone(), printable(proxy).into_owned(), row.settings.join(","), place + &remark]
}

fn is_script(line: &Assignment) -> bool {
    line.uncertain && line.variable.name() == proxytrace_core::proxy::tool::APT_SCRIPT
}

fn proxy(variable: &Variable) -> Option<String> {
    variable.url().map(|_| proxytrace_core::text::shorten(variable.value(), 300))
}

fn consumer(settings: &Settings, line: &Assignment) -> String {
    let consumer = &settings.consumer;
    match consumer.kind {
        _ if line.syntax == Syntax::Manager => "every unit".to_owned(),
        ConsumerKind::Shell => format!("login {}", consumer.name),
        ConsumerKind::StaticPod => format!("static pod {}", consumer.name),
        ConsumerKind::CronJob => "cron jobs".to_owned(),
        ConsumerKind::Container => format!("new containers of {}", consumer.name),
        ConsumerKind::Unit | ConsumerKind::Tool | ConsumerKind::Workload => consumer.name.clone(),
    }
}

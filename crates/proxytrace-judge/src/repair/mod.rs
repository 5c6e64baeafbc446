//! A node's fixes in the form that `fix` carries out.

pub mod diff;
pub mod text;

use proxytrace_core::{
    edit::NewValue,
    event::{Assignment, Consumer, Process, Syntax},
};

use crate::{
    analysis::{
        self, actors,
        causes::{Reason, RootCause},
        context::Context,
        plan::{Fix, Place, Proposal, Step, Task, Wish, setup},
        verdict::{Code, Safety},
    },
    diagnose::{Steps, fix, headline, words},
    model::Model,
};

/// One fix, or a mistake that has none.
#[derive(Clone, Default)]
pub struct Repair {
    pub title: String,
    /// For a person.
    pub steps: Steps,
    pub writes: Vec<Write>,
    /// To restart afterwards, in this order.
    pub units: Vec<String>,
    /// The commands that act on the cluster, which proxytrace never runs.
    pub cluster_commands: Vec<String>,
    /// Why it is left to a person, if its safety does not say so.
    pub obstacle: Option<String>,
    /// It names something that rightly stays as it is, so it is no fault that is left.
    pub is_remark: bool,
    /// Set by `--proxy`: who reads the files.
    pub consumer: Option<Consumer>,
    /// A file that must exist beside the writes: its path and its whole text.
    pub companion: Option<(String, String)>,
}

/// One value for one file.
#[derive(Clone, PartialEq)]
pub struct Write {
    pub path: String,
    pub syntax: Syntax,
    /// `None` for a line to add.
    pub old: Option<Assignment>,
    pub new: NewValue,
}

impl Repair {
    /// Whether `--apply` makes it.
    pub fn is_automatic(&self) -> bool {
        self.obstacle.is_none() && self.steps.safety != Safety::Manual
    }

    fn without_fix(title: String, obstacle: &str) -> Self {
        Self { title, obstacle: Some(obstacle.to_owned()), ..Self::default() }
    }

    fn new(context: &Context, title: String, proposed: &Fix) -> Self {
        let mut repair = Self { title, steps: fix::steps(context, proposed), ..Self::default() };
        let mut is_nested = proposed.changes.iter().any(|change| change.actor.process.root.is_some());
        for change in &proposed.changes {
            let (path, syntax, old) = match change.place {
                Place::Line(line) => (line.path.as_str(), line.syntax, Some(line.clone())),
                Place::NewLine { path, syntax } => (path, syntax, None),
                _ => continue,
            };
            let (name, value) = (change.name.clone(), change.value.to_string());
            let new = NewValue { name, value, has_unknown_pieces: change.has_unknown_pieces };
            repair.writes.push(Write { path: path.to_owned(), syntax, old, new });
        }
        for (step, command) in proposed.steps.iter().zip(&repair.steps.commands) {
            match step {
                Step::Reload { root } => is_nested |= root.is_some(),
                Step::Restart { unit, .. } => repair.units.push(unit.to_string()),
                _ => repair.cluster_commands.push(command.clone()),
            }
        }
        if is_nested {
            repair.obstacle = Some("it belongs to a node inside this machine: run proxytrace in there".to_owned());
        }
        repair
    }
}

/// One for each error and warning, the gravest first.
pub fn of_mistakes(model: &Model) -> Vec<Repair> {
    analysis::run(model, |analysis| {
        let mut repairs = Vec::new();
        for (mistake, proposal) in analysis.mistakes.iter().filter(|(mistake, _)| !mistake.is_note()) {
            let title = headline::of(analysis.context, &[mistake.lead()]);
            let repair = match proposal {
                Proposal::Fix(proposed) => Repair::new(analysis.context, title, proposed),
                Proposal::Withheld(withheld, _) => Repair::without_fix(title, &fix::withheld(*withheld)),
                Proposal::Nothing => Repair::without_fix(title, &why_no_fix(&mistake.lead().cause)),
            };
            let is_remark = mistake.lead().identity.code == Code::NotTheProxy || mistake.lead().resolution().is_some();
            repairs.push(Repair { is_remark, ..repair });
        }
        repairs
    })
}

fn why_no_fix(cause: &RootCause) -> String {
    if let Reason::Garbled(variable) = cause.reason
        && let Some(garble) = variable.garble()
    {
        let place = cause.lines.first().map(|line| format!(" at {}", line.location())).unwrap_or_default();
        return fix::garbled(&format!("{}{place}", variable.full_name()), garble);
    }
    "no new value mends it: its finding says what may".to_owned()
}

/// What gives the node this proxy.
pub fn of_wish(model: &Model, wish: &Wish) -> Vec<Repair> {
    let url = &wish.url;
    setup::plan(model, wish, |context, task, proposed| match task {
        Task::Keep(line) => {
            let title = format!("{} at {}", line.variable.full_name(), line.location());
            let reason = match line.variable.url().and_then(|url| url.target) {
                _ if line.variable.scope().is_some() => {
                    "its proxy is for one host, and may be a tunnel to just that".to_owned()
                }
                Some(other) => format!("{other} is not the node's proxy: --from names each proxy that is to move"),
                None => "its value names no proxy".to_owned(),
            };
            Repair { is_remark: true, ..Repair::without_fix(title, &reason) }
        }
        Task::Move(actor, line) => Repair {
            consumer: actor.settings.map(|settings| settings.consumer.clone()),
            ..Repair::new(context, format!("{} gets the proxy {url}", line.path), &proposed)
        },
        Task::SetUp(actor) => {
            let what = if actor.has_proxy() {
                "the cluster's ranges and names".to_owned()
            } else {
                format!("the proxy {url}")
            };
            Repair {
                consumer: actor.settings.map(|settings| settings.consumer.clone()),
                ..Repair::new(context, format!("{} gets {what}", words::title(actor)), &proposed)
            }
        }
    })
}

/// The places of the lines whose values this process lacks.
pub fn outdated_lines(model: &Model, process: &Process) -> Vec<String> {
    let actor = actors::of_process(model, process);
    proxytrace_core::text::distinct(actor.changed_lines().iter().map(|line| line.assignment.location()))
}

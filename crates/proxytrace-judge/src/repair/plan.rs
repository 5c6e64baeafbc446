//! The types of a plan for `fix`.

use proxytrace_core::{
    edit::NewValue,
    event::{Assignment, Consumer, Syntax, TrustCheck},
    proxy::{Variable, Variables},
    target::Host,
};

use super::obstacle::Obstacle;
use crate::{
    analysis::verdict::Safety,
    diagnose::{Command, Steps},
};

/// One fix, or a mistake that has none.
#[derive(Clone, Default)]
pub struct Repair {
    pub title: String,
    pub kind: RepairKind,
    pub writes: Vec<Write>,
    /// The new variables of each program, whether or not a file sets them.
    pub programs: Vec<ProgramChanges>,
    /// A file that must exist beside the writes.
    pub companion: Option<Companion>,
    /// What makes the writes take effect, in this order.
    pub steps: Vec<RepairStep>,
    pub safety: Safety,
    /// Why it is left to the user, if its safety does not say so.
    pub obstacle: Option<Obstacle>,
    /// The consumer that reads the files. Only `--proxy` sets it.
    pub consumer: Option<Consumer>,
    /// The programs of a trace that refused a certificate, each with its store.
    pub refusals: Vec<TrustCheck>,
    /// What drafting found that the user must know.
    pub notes: Vec<RepairNote>,
    /// The same fix in words. They are only printed.
    pub instructions: Steps,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RepairKind {
    /// The node needs this change.
    #[default]
    Needed,
    /// It gives a consumer the authority of `--ca`. Its units restart even if no file changes.
    Trust,
    /// It names something that may rightly stay as it is, so no fault is left if it is not made.
    Remark,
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

/// What a fix does to one program's environment.
#[derive(Clone)]
pub struct ProgramChanges {
    pub program: String,
    /// The program has the variables of whoever starts it, and none of its own.
    pub is_of_login: bool,
    pub before: Variables,
    pub new: Vec<NewValue>,
}

/// A new file, with its whole text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Companion {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RepairStep {
    RestartUnit(String),
    /// A command for the cluster, or for OpenRC. proxytrace prints it, and never runs it.
    ForUser(Command),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RepairNote {
    /// Only the trace names this proxy, and nothing on the node does.
    UnconfirmedProxy(Host),
    /// apt gets its login from this file, which only root can read.
    PrivateAptFile(&'static str),
}

impl Repair {
    pub fn without_fix(kind: RepairKind, title: String, obstacle: Obstacle) -> Self {
        Self { title, kind, obstacle: Some(obstacle), ..Self::default() }
    }

    /// Whether `--apply` makes it.
    pub fn is_automatic(&self) -> bool {
        self.obstacle.is_none() && self.safety != Safety::Manual
    }

    pub fn is_remark(&self) -> bool {
        self.kind == RepairKind::Remark
    }

    /// The units to restart after the writes.
    pub fn units(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            RepairStep::RestartUnit(unit) => Some(unit.as_str()),
            RepairStep::ForUser(_) => None,
        })
    }

    pub fn restarts(&self, unit: &str) -> bool {
        self.units().any(|own| own == unit)
    }

    pub fn writes_to(&self, path: &str) -> bool {
        self.writes.iter().any(|write| write.path == path) || self.companion.iter().any(|own| own.path == path)
    }

    pub fn commands_for_user(&self) -> impl Iterator<Item = &Command> {
        self.steps.iter().filter_map(|step| match step {
            RepairStep::ForUser(command) => Some(command),
            RepairStep::RestartUnit(_) => None,
        })
    }
}

impl Write {
    pub fn has_login(&self) -> bool {
        self.new.value.contains('@')
    }

    /// Whether the line will name a proxy that it does not name now.
    pub fn changes_proxy(&self) -> bool {
        let target = |variable: &Variable| variable.url().and_then(|url| url.target);
        match &self.old {
            Some(old) => target(&old.variable) != target(&old.variable.rewritten(&self.new.value)),
            None => self.new.value.contains("://"),
        }
    }
}

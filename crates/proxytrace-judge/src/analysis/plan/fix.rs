//! The types that describe a fix: its changes, its commands and its caveats.

use std::sync::Arc;

use proxytrace_core::{
    catalog::{Impact, Manager, Setup, Writer},
    dialect::{Client, Library},
    event::{Assignment, ManagedBy, Reference, Syntax, at_line},
    objects::Generated,
    proxy::{Garble, Tool, Variable, Variables},
    target::{Host, Target},
};

use crate::analysis::{
    actors::Actor,
    verdict::{Replay, Safety},
};

/// What can be done about a mistake.
pub enum Proposal<'a> {
    Fix(Fix<'a>),
    /// The only possible fix would not help, or would do harm.
    Withheld(WithholdReason, Vec<Caveat>),
    /// No value can help.
    Nothing,
}

/// Why a fix is not offered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WithholdReason {
    ChangesNothing,
    RepairsNothing,
    /// The unit removes the variable after all its lines have been read.
    UnsetByUnit,
    /// A bundle's addresses were replaced, so the fix would hold addresses that are not the node's.
    Renumbered,
    /// This many connections that worked would take another route.
    Reroutes(u64),
    /// The proxy that the fix would set was seen to fail in the same way for others.
    ProxyFails,
    /// The proxy that the fix would set does not take Basic logins.
    NeedsRelay,
    /// The proxy that the fix would set is a SOCKS proxy, which the client may be unable to use.
    NeedsSocks,
    /// The fix would replace a value that holds other text.
    Garbled,
    /// The list that the fix would replace was not read completely.
    ListUnread,
}

/// The edits and restarts that mend one mistake.
#[derive(Default)]
pub struct Fix<'a> {
    pub changes: Vec<Change<'a>>,
    /// The commands to run after the changes, in this order.
    pub steps: Vec<Step<'a>>,
    pub caveats: Vec<Caveat>,
    pub replay: Option<Replay>,
}

/// One variable's new value in one place.
pub struct Change<'a> {
    pub actor: &'a Actor<'a>,
    pub place: ChangeLocation<'a>,
    pub name: String,
    pub value: Arc<str>,
    /// The value holds pieces that the file's reader must still expand.
    pub has_unknown_pieces: bool,
}

/// Where a change is made.
#[derive(Clone, Copy)]
pub enum ChangeLocation<'a> {
    Line(&'a Assignment),
    NewLine {
        path: &'a str,
        syntax: Syntax,
    },
    /// Wherever the actor gets its variables, which is no file on the node.
    Environment,
    /// In the options that Java is started with, which this line may hold.
    Options(Option<&'a Assignment>),
    /// In the ConfigMap or Secret that the pod takes the variable from.
    Object(&'a Reference),
    /// In the tool that writes the actor's files.
    Managed(ManagingTool<'a>),
}

/// A tool that writes settings, and would undo an edit of them.
#[derive(Clone, Copy, Debug)]
pub enum ManagingTool<'a> {
    Distribution(&'static Manager),
    Writer(&'static Writer),
    /// A file that was added to the node replaces the value of the distribution's manager.
    Overruled {
        manager: &'static Manager,
        path: &'a str,
    },
    /// A tool that the file's header names.
    Named(&'a str),
    /// A tool that writes this file of a program's keys.
    OfFile {
        tool: &'a str,
        path: &'a str,
    },
    /// A template of a chart, or an overlay, whose output was judged.
    Template(&'a Generated),
    /// What writes a workload or its ConfigMap.
    InCluster(&'a ManagedBy, Option<&'a Reference>),
    /// snapd's own store of options.
    SnapOptions,
}

/// A command that makes changes take effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    /// Makes the init under this root read its unit files again.
    Reload {
        root: Option<&'a str>,
    },
    /// Restarts a unit, if it runs.
    Restart {
        unit: &'a str,
        root: Option<&'a str>,
    },
    SetDaemonSet {
        name: &'a str,
        variables: Variables,
        has_admin_kubeconfig: bool,
    },
    /// Sets variables in a workload. `owner` is its object, such as `deployment/web`.
    SetEnv {
        namespace: &'a str,
        owner: String,
        container: Option<&'a str>,
        /// Each as `NAME=value`.
        assignments: Vec<String>,
    },
    /// Changes an object with a JSON patch if `patch` is a list, and else with a merge patch.
    Patch {
        namespace: &'a str,
        object: &'a str,
        patch: serde_json::Value,
    },
    RollOut {
        namespace: &'a str,
        owner: String,
    },
}

impl Step<'_> {
    /// kubectl needs root only to read the node's own kubeconfig.
    pub fn needs_root(&self) -> bool {
        matches!(
            self,
            Self::Reload { .. } | Self::Restart { .. } | Self::SetDaemonSet { has_admin_kubeconfig: true, .. }
        )
    }
}

/// What someone who follows a fix must know.
#[derive(Clone, Debug, PartialEq)]
pub enum Caveat {
    /// Restarting this unit has this impact.
    Stops(String, Impact),
    /// The restart of the first unit restarts the second, with this impact.
    StopsDependent(String, String, Impact),
    /// This unit is not the cluster's, and nothing is known of its restart.
    StopsUnit(String),
    /// This unit has not been seen to fail, or must not be interrupted, so it gets the value at its next start.
    NotRestarted(String),
    RestartsStaticPods,
    RestartsDaemonSet(String),
    /// A static pod's manifest is right, and its pod was not replaced.
    PodNotReplaced,
    LogInAgain,
    NextCronRun,
    /// A container keeps the variables that it was made with.
    RecreateContainer,
    ReplacesPods(String),
    /// No command of the fix replaces the pods of this owner.
    KeepsPods(String),
    /// This ConfigMap cannot be changed.
    Immutable(String),
    /// Workloads that were not judged may take this ConfigMap too.
    SharedObject(String),
    /// A YAML alias repeats a value that is to change.
    AliasedValue,
    /// Only the pod's name says that this is its owner.
    InferredOwner(String),
    /// The container's name is not known, so the command changes all those of this owner.
    EveryContainer(String),
    /// Only a user's settings, or traffic, name the new proxy.
    UnconfirmedProxy,
    /// This unit's proxy comes from something that is not read, such as a script.
    UnknownSource(String),
    /// A line's value is not known, and its syntax has no way to add to it.
    KeepUnknownValue,
    /// This file could not be read. A new line would override any value that it sets.
    MayOverrideUnreadFile(String),
    /// The value has placeholders for a user and a password.
    Credentials,
    GuessedUrl,
    /// A line's proxy comes from a command, which may choose among several.
    UnknownProxy,
    /// Programs whose proxy is set in no file of the node keep the old proxy.
    KeepOldProxy,
    /// This package manager has no list, so it asks the proxy for the company's own mirrors too.
    ProxiesMirrors(Tool),
    /// This package manager has no list, and these repositories of its own must stay direct.
    CannotExempt(Tool, Vec<Host>),
    /// The node's files name these mirrors, so they stay direct.
    KeepsDirect(Vec<Host>),
    /// The node's files name these mirrors, and nothing shows whether they are internal.
    ProxiesUnknown(Vec<Host>),
    /// The list has this word, which is not a valid entry. It is written back unchanged.
    KeepsEntry(String),
    /// The list has this word, which is not a valid entry and cannot be written back.
    CannotKeepEntry(String),
    /// The variable with this name and place holds text that a new value would remove.
    Garbled(String, Garble),
    /// No request through this proxy was seen to work.
    Unchecked(Target),
    /// This proxy asked others for a login, and the value has none.
    NeedsLogin(Target),
    /// A line's login was written for the old proxy.
    DropsLogin,
    /// This entry is removed only because a name that it covers did not resolve.
    RemovesForUnresolved(String),
    NoPodRange,
    /// The list has these networks in place of the nodes' names.
    NamesNoNode(Vec<ipnet::IpNet>),
    /// There are too many nodes to list each.
    UnlistedNodes,
    /// This entry is left out, because it would reroute this target, which works through the proxy.
    LeftOut(String, Target),
    /// This entry is left out, because a program that gets the list has this library, which throws on it.
    LeftOutFor(String, Library),
    /// The list gains this entry, on which this client throws.
    FatalFor(String, Client),
    /// The installer failed during this watch, on a node that had no cluster.
    HalfBuilt(&'static Setup),
    /// The distribution's own words on what would undo the change.
    UndoneBy(&'static str),
}

impl Caveat {
    /// The caveat for a variable that holds other text, which a new value would destroy.
    pub(super) fn for_garbled_value(variable: &Variable, line: Option<&Assignment>) -> Option<Self> {
        let garble = variable.garble().filter(|garble| garble.holds_other_text())?;
        let place = at_line(line);
        Some(Self::Garbled(format!("{}{place}", variable.full_name()), garble))
    }

    pub fn safety(&self) -> Safety {
        match self {
            Self::Stops(..)
            | Self::StopsDependent(..)
            | Self::StopsUnit(_)
            | Self::RestartsStaticPods
            | Self::RestartsDaemonSet(_)
            | Self::ReplacesPods(_) => Safety::Disruptive,
            Self::PodNotReplaced
            | Self::UnknownSource(_)
            | Self::KeepUnknownValue
            | Self::MayOverrideUnreadFile(_)
            | Self::Credentials
            | Self::RecreateContainer
            | Self::KeepsPods(_)
            | Self::Immutable(_)
            | Self::InferredOwner(_)
            | Self::EveryContainer(_)
            | Self::UnconfirmedProxy
            | Self::UnknownProxy
            | Self::CannotExempt(..)
            | Self::CannotKeepEntry(_)
            | Self::Garbled(..)
            | Self::NeedsLogin(_)
            | Self::RemovesForUnresolved(_)
            | Self::GuessedUrl => Safety::Manual,
            Self::NotRestarted(_)
            | Self::SharedObject(_)
            | Self::AliasedValue
            | Self::LogInAgain
            | Self::NextCronRun
            | Self::KeepOldProxy
            | Self::ProxiesMirrors(_)
            | Self::NoPodRange
            | Self::KeepsDirect(_)
            | Self::ProxiesUnknown(_)
            | Self::KeepsEntry(_)
            | Self::Unchecked(_)
            | Self::DropsLogin
            | Self::UnlistedNodes
            | Self::NamesNoNode(_)
            | Self::LeftOut(..)
            | Self::LeftOutFor(..)
            | Self::FatalFor(..)
            | Self::HalfBuilt(_)
            | Self::UndoneBy(_) => Safety::Safe,
        }
    }
}

impl<'a> Change<'a> {
    /// A change to a value that is fully known.
    pub(super) fn new(
        actor: &'a Actor<'a>,
        place: ChangeLocation<'a>,
        name: String,
        value: impl Into<Arc<str>>,
    ) -> Self {
        Self { actor, place, name, value: value.into(), has_unknown_pieces: false }
    }
}

impl ChangeLocation<'_> {
    /// Whether the place is in a file of the node that a person may edit.
    pub fn is_in_file(self) -> bool {
        matches!(self, Self::Line(_) | Self::NewLine { .. })
    }
}

impl<'a> Fix<'a> {
    /// The highest risk among the changes and caveats.
    pub fn safety(&self) -> Safety {
        if self.changes.iter().any(|change| !change.place.is_in_file()) {
            return Safety::Manual;
        }
        self.caveats.iter().map(Caveat::safety).max().unwrap_or(Safety::Safe)
    }

    /// Whether it edits or reloads a node that runs inside this machine.
    pub fn is_in_nested_node(&self) -> bool {
        self.changes.iter().any(|change| change.actor.process.root.is_some())
            || self.steps.iter().any(|step| matches!(step, Step::Reload { root: Some(_) }))
    }

    /// Whether the fix has no change, step or caveat.
    pub(super) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.steps.is_empty() && self.caveats.is_empty()
    }

    /// Adds a step, once.
    pub(super) fn add_step(&mut self, step: Step<'a>) {
        if !self.steps.contains(&step) {
            self.steps.push(step);
        }
    }

    /// Adds a caveat, once.
    pub(super) fn add_caveat(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }
}

//! Turns the fixes of the analysis into repairs, which own their data.

use indexmap::IndexMap;
use proxytrace_core::{
    catalog,
    edit::NewValue,
    event::{Assignment, Standing, TrustCheck, TrustStore, at_line},
    proxy::Purpose,
};

use super::{
    obstacle::{Obstacle, TrustObstacle},
    plan::{ProgramChanges, Repair, RepairKind, RepairStep, Write},
};
use crate::diagnose::advice;
use crate::{
    analysis::{
        self, Analysis,
        actors::Actor,
        causes::{Reason, RootCause},
        context::{Context, Moment},
        gaps::Gap,
        mistakes::FaultGroup,
        outcome::OutcomeAndGaps,
        plan::{Change, ChangeLocation, Fix, Proposal, ProxyRequest, Step, Task, setup},
        verdict::Code,
    },
    diagnose::{fix, headline, phrases},
    model::Model,
};

/// What one pass over a model gives `fix`.
pub struct MistakeRepairs {
    /// One for each error and warning, the gravest first.
    pub repairs: Vec<Repair>,
    /// The gaps that `--allow` does not accept.
    pub gaps: Vec<Gap>,
}

pub fn of_mistakes(model: &Model) -> MistakeRepairs {
    analysis::find_faults(model, Moment::Final, |verdicts| {
        let mut outcome = OutcomeAndGaps::new(&model.options.overrides, []);
        outcome.add_gaps(verdicts.gaps());
        MistakeRepairs { repairs: verdicts.find_mistakes(&|_, _| true, of_analysis), gaps: outcome.gaps().to_vec() }
    })
}

pub(super) fn of_analysis(analysis: Analysis) -> Vec<Repair> {
    let mut repairs = Vec::new();
    for (mistake, proposal) in analysis.mistakes.iter().filter(|(mistake, _)| !mistake.is_note()) {
        let lead = mistake.lead();
        let title = headline::of(analysis.context, &[lead]);
        let may_stay = lead.identity.code == Code::NotTheProxy || lead.resolution().is_some();
        let kind = if may_stay { RepairKind::Remark } else { RepairKind::Needed };
        repairs.push(match proposal {
            Proposal::Fix(proposed) => Repair { kind, ..of_fix(analysis.context, title, proposed) },
            Proposal::Withheld(withheld, _) => Repair::without_fix(kind, title, Obstacle::Withheld(*withheld)),
            Proposal::Nothing if lead.identity.code == Code::TlsRejected => {
                let repair = Repair::without_fix(kind, title, Obstacle::Trust(TrustObstacle::NoAuthority));
                Repair { refusals: mistake.groups.iter().flat_map(refusals).collect(), ..repair }
            }
            Proposal::Nothing => Repair::without_fix(kind, title, why_no_fix(analysis.context, lead)),
        });
    }
    repairs
}

/// A trace that has no store gives one that is assumed, and that leads nowhere.
fn refusals(group: &FaultGroup) -> Vec<TrustCheck> {
    let process = &group.actor().process;
    let mut stores = group.lead().attempt.stores().to_vec();
    if stores.is_empty() {
        stores.push(TrustStore { is_assumed: true, ..TrustStore::default() });
    }
    let check = |store| TrustCheck {
        program: process.name.clone(),
        unit: process.unit.clone(),
        pod: process.pod.clone(),
        container: process.container.clone(),
        store,
        standing: Standing::Lacks,
        ..TrustCheck::default()
    };
    stores.into_iter().map(check).collect()
}

fn why_no_fix(context: &Context, group: &FaultGroup) -> Obstacle {
    let cause: &RootCause = &group.cause;
    if let Reason::Garbled(variable) = cause.reason
        && let Some(garble) = variable.garble()
    {
        let subject = variable.full_name() + &at_line(cause.lines.first().map(|line| &**line));
        return Obstacle::Garbled { subject, garble };
    }
    Obstacle::NoValueHelps(advice::of(context, group).into_iter().next())
}

/// The repairs that give the node this proxy.
pub fn of_proxy_request(model: &Model, request: &ProxyRequest) -> Vec<Repair> {
    let url = &request.url;
    setup::plan(model, request, |context, task, proposed| {
        let for_consumer = |actor: &Actor, title: String| Repair {
            consumer: actor.settings.map(|settings| settings.consumer.clone()),
            ..of_fix(context, title, &proposed)
        };
        match task {
            Task::Keep(line) => of_kept_line(line),
            Task::Move(actor, line) => for_consumer(actor, format!("{} gets the proxy {url}", line.path)),
            Task::SetUp(actor) if actor.has_proxy() => {
                for_consumer(actor, format!("{} gets the cluster's ranges and names", phrases::title(actor)))
            }
            Task::SetUp(actor) => for_consumer(actor, format!("{} gets the proxy {url}", phrases::title(actor))),
        }
    })
}

fn of_kept_line(line: &Assignment) -> Repair {
    let obstacle = match line.variable.url().and_then(|url| url.target) {
        _ if line.variable.scope().is_some() => Obstacle::ScopedProxy,
        Some(other) => Obstacle::OtherProxy(other),
        None => Obstacle::NoProxyInValue,
    };
    Repair::without_fix(RepairKind::Remark, line.variable.full_name() + &at_line(Some(line)), obstacle)
}

fn of_fix(context: &Context, title: String, proposed: &Fix) -> Repair {
    Repair {
        title,
        writes: proposed.changes.iter().filter_map(write_of).collect(),
        programs: program_changes(proposed),
        steps: proposed.steps.iter().filter_map(step_of).collect(),
        safety: proposed.safety(),
        obstacle: if proposed.is_in_nested_node() { Some(Obstacle::NestedNode) } else { None },
        instructions: fix::steps(context, proposed),
        ..Repair::default()
    }
}

fn program_changes(proposed: &Fix) -> Vec<ProgramChanges> {
    let mut by_actor = IndexMap::<&str, ProgramChanges>::new();
    for change in proposed.changes.iter().filter(|change| sets_variable(change)) {
        let actor = change.actor;
        let changes = by_actor.entry(&actor.owner).or_insert_with(|| ProgramChanges {
            program: actor.name().to_owned(),
            is_of_login: actor.has_login_files() || actor.process.command,
            before: actor.variables.without_keys(),
            new: Vec::new(),
        });
        changes.new.push(new_value(change));
    }
    by_actor.into_values().collect()
}

/// Some programs call their keys as the variables are called.
fn sets_variable(change: &Change) -> bool {
    let is_key = matches!(change.place, ChangeLocation::Line(line) if line.variable.is_key());
    !is_key && Purpose::of(&change.name).is_some()
}

fn new_value(change: &Change) -> NewValue {
    NewValue {
        name: change.name.clone(),
        value: change.value.to_string(),
        has_unknown_pieces: change.has_unknown_pieces,
    }
}

/// `None` for a change that is in no file of the node.
fn write_of(change: &Change) -> Option<Write> {
    let new = new_value(change);
    match change.place {
        ChangeLocation::Line(line) => {
            Some(Write { path: line.path.clone(), syntax: line.syntax, old: Some(line.clone()), new })
        }
        ChangeLocation::NewLine { path, syntax } => Some(Write { path: path.to_owned(), syntax, old: None, new }),
        _ => None,
    }
}

fn step_of(step: &Step) -> Option<RepairStep> {
    match step {
        // Whether systemd must reload follows from the files that are written in the end.
        Step::Reload { .. } => None,
        Step::Restart { unit, .. } if !catalog::is_openrc_service(unit) => {
            Some(RepairStep::RestartUnit(unit.to_string()))
        }
        _ => Some(RepairStep::ForUser(fix::command(step, &[]))),
    }
}

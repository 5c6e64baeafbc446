//! The errors and warnings that hold at one moment, for counting.

use proxytrace_core::{
    catalog::container_name,
    event::{ConsumerKind, Micros},
    proxy::Purpose,
    text::distinct,
};

use super::{
    Verdicts,
    context::Context,
    faults::{self, Fault, Symptom},
    gaps::Gap,
    mistakes::{self, FaultGroup},
    outcome::OutcomeAndGaps,
    verdict::{Cause, Code, Severity},
};
use crate::model::Model;

/// A standing watch checks each holder repeatedly, so a finding has only this many.
const MAX_HOLDERS: usize = 8;

/// What holds at one moment.
#[derive(Default)]
pub struct OpenFindings {
    /// The gravest first.
    pub findings: Vec<OpenFinding>,
    pub gaps: Vec<Gap>,
}

/// Where a faulty setting is kept. For as long as that is there, the fault will come again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SettingHolder {
    /// The node's files, as they were last read.
    Files,
    /// A unit whose files set nothing.
    Unit(String),
    /// This pod, or a replica of it.
    Pod(String),
    /// A process that had started by this time.
    Process { pid: u32, name: String, seen: Micros },
}

pub struct OpenFinding {
    pub code: Code,
    pub cause: Option<Cause>,
    pub severity: Severity,
    pub namespace: Option<String>,
    /// A workload, pod, unit or program.
    pub workload: String,
    /// For a prediction, this is when its process was last seen.
    pub last_seen: Micros,
    pub is_predicted: bool,
    /// This is empty if the fault lies at the far side, and only traffic can show that it is still there.
    pub holders: Vec<SettingHolder>,
}

pub fn all(verdicts: &Verdicts) -> OpenFindings {
    let context = verdicts.context;
    let is_grave = |fault: &Fault| fault.severity > Severity::Note;
    let mistakes = mistakes::all(context, verdicts.faults, &|_, faults| faults.iter().any(is_grave));
    let groups = mistakes.iter().flat_map(|mistake| &mistake.groups);
    let reported = groups.filter(|group| !group.is_repetition && is_grave(group.lead()));
    let findings = reported.map(|group| open_finding(context, group)).collect();
    let mut outcome = OutcomeAndGaps::new(&context.model.options.overrides, &mistakes);
    let mut gaps = verdicts.gaps();
    // A watch that goes on has no end yet.
    gaps.retain(|gap| *gap != Gap::CutRecording);
    outcome.add_gaps(gaps);
    OpenFindings { findings, gaps: outcome.gaps().to_vec() }
}

/// Whether a process's own setting is at fault, so that its next try will fail too.
fn lies_in_setting(fault: &Fault) -> bool {
    let code = fault.symptom.code();
    let is_about_route = matches!(code, Code::InternalViaProxy | Code::ExternalDirect);
    let is_about_url = matches!(code, Code::ProxyUnreachable | Code::ProxyAuth | Code::ProxyScheme);
    is_about_route || is_about_url || fault.attempt.is_predicted()
}

/// Whether the files of a unit, a static pod or a cron job would start the same fault again.
pub fn is_in_files(context: &Context, fault: &Fault) -> bool {
    let actor = fault.attempt.actor;
    if !actor.is_running() {
        return true;
    }
    if !lies_in_setting(fault) || has_new_password(context.model, fault) {
        return false;
    }
    if actor.has_proxy() && faults::files_would_repeat(context, fault.attempt, fault.symptom) {
        return true;
    }
    if !keeps_its_setting(context, fault) {
        return false;
    }
    let has_proxy_from_files = actor.proxies.iter().all(|setting| actor.origin(&setting.variable).is_some());
    match actor.consumer_kind() {
        Some(ConsumerKind::Unit) => has_proxy_from_files && actor.has_proxy(),
        Some(ConsumerKind::StaticPod | ConsumerKind::CronJob) => has_proxy_from_files,
        _ => false,
    }
}

/// Whether the actor's files are as they were, in all that bears on the fault.
fn keeps_its_setting(context: &Context, fault: &Fault) -> bool {
    fault.attempt.actor.changed_lines().is_empty() || faults::files_would_repeat(context, fault.attempt, fault.symptom)
}

/// Passwords are masked, so only the file's age shows that one may have been changed.
fn has_new_password(model: &Model, fault: &Fault) -> bool {
    let seen = model.header.clock_at(fault.attempt.last_end);
    let mut lines = fault.attempt.actor.effective_lines(Purpose::Proxy);
    let has_login = fault.attempt.proxy_setting().is_some_and(|setting| setting.url.has_credentials);
    fault.symptom == Symptom::ProxyAuth && has_login && lines.any(|line| line.assignment.modified > seen)
}

fn holders(context: &Context, fault: &Fault) -> Vec<SettingHolder> {
    if is_in_files(context, fault) {
        return vec![SettingHolder::Files];
    }
    if !lies_in_setting(fault) {
        return Vec::new();
    }
    let attempt = fault.attempt;
    let actor = attempt.actor;
    let mut holders =
        vec![SettingHolder::Process { pid: attempt.pid, name: actor.name().to_owned(), seen: attempt.last_end }];
    holders.extend(attempt.pod.map(|pod| SettingHolder::Pod(pod.to_owned())));
    if let Some(settings) = actor.settings
        && settings.consumer.kind == ConsumerKind::Unit
        && !actor.has_proxy()
        && keeps_its_setting(context, fault)
    {
        holders.push(SettingHolder::Unit(settings.consumer.name.clone()));
    }
    holders
}

fn open_finding(context: &Context, group: &FaultGroup) -> OpenFinding {
    let actor = group.actor();
    let process = &actor.process;
    let pod = process.pod.as_ref().and_then(|pod| pod.split_once('/'));
    let of_pod = context.owner_of(actor).or_else(|| pod.map(|(_, name)| format!("pod/{name}")));
    // A login's scope and a container's id are new each time.
    let unit = process.unit.as_deref().filter(|unit| unit.ends_with(".service"));
    let container = container_name(process);
    let holders = group.faults.iter().flat_map(|fault| holders(context, fault));
    OpenFinding {
        code: group.identity.code,
        cause: group.cause.reason.cause(),
        severity: group.lead().severity,
        namespace: pod.map(|(namespace, _)| namespace.to_owned()),
        workload: of_pod.unwrap_or_else(|| container.or(unit).unwrap_or(actor.name()).to_owned()),
        last_seen: group.attempts().map(|attempt| attempt.last_end).max().unwrap_or(0),
        is_predicted: group.identity.is_predicted,
        holders: distinct(holders).into_iter().take(MAX_HOLDERS).collect(),
    }
}

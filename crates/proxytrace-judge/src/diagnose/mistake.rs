//! One mistake as its findings, and as the one text that people read in their place.

use proxytrace_core::{
    event::{Assignment, ConsumerKind, Syntax},
    text::{count, distinct, list},
};

use super::{
    advice, evidence,
    finding::{self, Detail, Finding, MistakeText, Place, Steps, Subject},
    fix, headline, reason, time, words,
};
use crate::analysis::{
    Analysis,
    attempts::Attempt,
    context::Context,
    faults::Symptom,
    mistakes::{Accusation, Mistake},
    plan::{self, Proposal},
};

const MAX_TARGETS: usize = 100;

/// What all the findings of one mistake share.
#[derive(Default)]
struct Shared<'a> {
    changes: &'a [plan::Change<'a>],
    steps: Option<Steps>,
    /// Why there is no fix.
    objections: Vec<String>,
}

impl<'a> Shared<'a> {
    fn of_fix(context: &Context, fix: &'a plan::Fix<'a>) -> Self {
        Self { changes: &fix.changes, steps: Some(fix::steps(context, fix)), objections: Vec::new() }
    }
}

/// Every mistake in words, the gravest first.
pub fn all(analysis: &Analysis) -> Vec<MistakeText> {
    analysis.mistakes.iter().map(|(mistake, proposal)| describe(analysis.context, mistake, proposal)).collect()
}

fn describe(context: &Context, mistake: &Mistake, proposal: &Proposal) -> MistakeText {
    let mut shared = Shared::default();
    match proposal {
        Proposal::Fix(proposed) => shared = Shared::of_fix(context, proposed),
        Proposal::Withheld(withheld, caveats) => {
            shared.objections.push(fix::withheld(*withheld));
            shared.objections.extend(caveats.iter().map(|caveat| fix::note(caveat).text));
        }
        Proposal::Nothing => {}
    }
    let mut findings = Vec::new();
    for accusation in mistake.accusations.iter().filter(|accusation| !accusation.is_repetition) {
        findings.push(match proposal {
            Proposal::Fix(proposed) if accusation.actor().is_spec() => {
                let part = proposed.part_for(context, accusation.actor());
                finding(context, accusation, &Shared::of_fix(context, &part))
            }
            _ => finding(context, accusation, &shared),
        });
    }
    findings.shrink_to_fit();
    text(context, mistake, &shared, findings)
}

fn finding(context: &Context, accusation: &Accusation, shared: &Shared) -> Finding {
    let fault = accusation.lead();
    let actor = accusation.actor();
    let mut details = evidence::seen(&[accusation]);
    details.extend(time::details(context, &[accusation]));
    details.extend(evidence::process(context, accusation));
    details.extend(evidence::environment(actor));
    details.extend(evidence::of_symptom(context, &[accusation]));
    details.extend(copying(context, accusation, shared.changes));
    let mut advice = advice::of(context, accusation);
    advice.extend(shared.objections.iter().cloned());
    advice.extend(shared.steps.iter().flat_map(Steps::sentences));
    let proxy = proxy(context, accusation);
    let mut targets = words::targets(context, accusation.attempts());
    if targets.is_empty() && matches!(fault.symptom, Symptom::ProxyUnreachable(_) | Symptom::ProxyScheme { .. }) {
        targets.extend(proxy.clone());
    }
    targets.truncate(MAX_TARGETS);
    let header = &context.model.header;
    let (first_seen, last_seen) = time::period(context, &[accusation]);
    let resolution = accusation.resolution();
    Finding {
        code: accusation.identity.code,
        cause: accusation.cause.reason.cause(),
        severity: fault.severity,
        basis: fault.basis,
        message: headline::of(context, &[accusation]),
        process: subject(context, accusation),
        targets,
        proxy,
        count: counted(accusation.attempts()).iter().map(|attempt| attempt.count).sum(),
        first_seen: time::rfc3339(header, first_seen),
        last_seen: time::rfc3339(header, last_seen),
        resolved: resolution.is_some(),
        resolved_at: resolution.map(|resolution| time::rfc3339(header, resolution.time)),
        settings: places(accusation, shared.changes),
        reason: reason::of(context, accusation),
        details,
        fix: shared.steps.as_ref().map(applicable_part),
        advice,
        nodes: Vec::new(),
        identity: accusation.identity.clone(),
    }
}

fn text(context: &Context, mistake: &Mistake, shared: &Shared, findings: Vec<Finding>) -> MistakeText {
    let lead = mistake.lead();
    let is_predicted = lead.identity.is_predicted;
    let (alike, others): (Vec<&Accusation>, Vec<&Accusation>) =
        mistake.accusations.iter().partition(|other| other.identity.is_predicted == is_predicted);
    let with_code: Vec<&Accusation> =
        alike.iter().copied().filter(|other| other.identity.code == lead.identity.code).collect();
    let is_resolved = lead.resolution().is_some();
    let place = if is_resolved { None } else { places(lead, shared.changes).into_iter().next() };
    let shows_value = place.as_ref().is_some_and(|place| place.value.is_some());

    let mut details = evidence::seen(&alike);
    details.extend(time::details(context, &alike));
    if alike.iter().all(|other| other.actor().owner == lead.actor().owner) {
        details.extend(evidence::process(context, lead));
    } else if lead.actor().is_spec() {
        let titles = distinct(alike.iter().map(|other| words::title(other.actor())));
        details.push(Detail::new("objects", list(titles, 8)));
    }
    // What is over needs no cause and no advice.
    if !is_resolved {
        if !shows_value {
            details.extend(evidence::environment(lead.actor()));
        }
        details.extend(evidence::of_symptom(context, &with_code));
        details.extend(copying(context, lead, shared.changes));
        details.extend(also_predicted(&alike, &others));
        details.extend(causes(context, mistake, shows_value));
        let advice = advice::of(context, lead).into_iter().chain(shared.objections.iter().cloned());
        details.extend(advice.map(|text| Detail::new("help", text)));
    }

    let attempts: Vec<&Attempt> = alike.iter().flat_map(|accusation| counted(accusation.attempts())).collect();
    let total = attempts.iter().map(|attempt| attempt.count).sum();
    let members = mistake.accusations.iter().map(|member| (member.identity.clone(), member.cause.reason.cause()));
    MistakeText {
        origin: mistake.origin.clone(),
        node: context.model.header.node.clone(),
        code: lead.identity.code,
        severity: lead.lead().severity,
        is_predicted,
        is_resolved,
        is_outage: lead.is_outage(),
        headline: headline::of(context, &with_code),
        place,
        reason: if shows_value { reason::of(context, lead) } else { None },
        details,
        extent: format!("{} from {}", count(total, "attempt"), evidence::senders(&attempts)),
        members: members.collect(),
        steps: shared.steps.clone(),
        findings,
    }
}

/// A line for each cause. The lead's reason stands under its line if that is shown.
fn causes(context: &Context, mistake: &Mistake, shows_value: bool) -> Vec<Detail> {
    let mut told = Vec::new();
    let mut details = Vec::new();
    for accusation in &mistake.accusations {
        let cause = accusation.cause.reason.cause();
        if told.contains(&cause) {
            continue;
        }
        let reason = if shows_value && told.is_empty() { None } else { reason::of(context, accusation) };
        told.push(cause);
        details.extend(match (cause, reason) {
            (Some(cause), Some(reason)) => Some(Detail::new("cause", format!("{}: {reason}", cause.name()))),
            (Some(cause), None) => Some(Detail::new("cause", cause.name())),
            (None, reason) => reason.map(|reason| Detail::new("note", reason)),
        });
    }
    details
}

/// Who else has the same setting, and has not been seen to fail.
fn also_predicted(observed: &[&Accusation], predicted: &[&Accusation]) -> Option<Detail> {
    let is_new = |other: &&&Accusation| observed.iter().all(|seen| seen.actor().name() != other.actor().name());
    let daemons = predicted.iter().filter(|other| other.actor().is_daemon()).filter(is_new);
    let names = distinct(daemons.map(|other| other.actor().name()));
    if names.is_empty() {
        return None;
    }
    Some(Detail::new("predicted", format!("the same for {}", list(names, 4))))
}

/// That the installer copied the blamed value between the profile and the manifests.
fn copying(context: &Context, accusation: &Accusation, changes: &[plan::Change]) -> Option<Detail> {
    let installer = context.distribution.shell_copied_by?;
    let is_in_profile = |line: &&Assignment| matches!(line.syntax, Syntax::Shell | Syntax::Pam);
    let origin = changed_lines(changes).filter(is_in_profile).last()?;
    let manifests =
        distinct(changed_lines(changes).filter(|line| line.syntax == Syntax::Manifest).map(|line| &line.path));
    let text = match accusation.actor().kind()? {
        _ if manifests.is_empty() => return None,
        ConsumerKind::Shell => {
            format!("{installer} copied this line into {}", count(manifests.len() as u64, "manifest"))
        }
        ConsumerKind::StaticPod => {
            format!("{installer} copied it from the shell, which has the same value from {}", origin.location())
        }
        _ => return None,
    };
    Some(Detail::new("inferred", text))
}

fn changed_lines<'a>(changes: &[plan::Change<'a>]) -> impl Iterator<Item = &'a Assignment> {
    changes.iter().filter_map(|change| if let plan::Place::Line(line) = change.place { Some(line) } else { None })
}

/// The blamed lines, the other lines that the fix changes, then the files that lack a variable.
fn places(accusation: &Accusation, changes: &[plan::Change]) -> Vec<Place> {
    let own_consumer = accusation.actor().settings.map(|settings| &settings.consumer);
    let mut places: Vec<Place> = Vec::new();
    for line in accusation.cause.lines.iter().copied().chain(changed_lines(changes)) {
        let place = Place::from(line);
        if !places.contains(&place) {
            places.push(place);
        }
    }
    for change in
        changes.iter().filter(|change| change.actor.settings.map(|settings| &settings.consumer) == own_consumer)
    {
        if let plan::Place::NewLine { path, .. } = change.place
            && change.name.starts_with(char::is_uppercase)
        {
            places.push(Place {
                variable: change.name.clone(),
                path: path.to_owned(),
                line: None,
                column: None,
                value: None,
            });
        }
    }
    places
}

/// The connections or, where it never came to one, the DNS questions.
pub fn counted<'a>(attempts: impl IntoIterator<Item = &'a Attempt<'a>>) -> Vec<&'a Attempt<'a>> {
    let (connections, questions): (Vec<_>, Vec<_>) =
        attempts.into_iter().partition(|attempt| attempt.outcome().is_some());
    if connections.is_empty() { questions } else { connections }
}

fn proxy(context: &Context, accusation: &Accusation) -> Option<String> {
    let fault = accusation.lead();
    if fault.symptom != Symptom::ExternalDirect {
        return fault.attempt.proxy.as_ref().map(ToString::to_string);
    }
    let actor = accusation.actor();
    let own = actor.proxies.first().map(|(_, url)| url);
    own.or(context.proxies.for_use_by(actor).map(|known| &known.url)).map(ToString::to_string)
}

fn subject(context: &Context, accusation: &Accusation) -> Subject {
    let attempt = accusation.lead().attempt;
    let actor = attempt.actor;
    let process = &actor.process;
    Subject {
        name: process.name.clone(),
        pid: if words::runs(context, actor) { Some(attempt.pid) } else { None },
        pod: attempt.pod.map(str::to_owned),
        workload: context.owner_of(actor),
        pods: evidence::pods(accusation),
        container: process.container.clone(),
        unit: process.unit.clone(),
        variables: actor.variables.without_keys(),
    }
}

/// The part of a fix that a program can apply.
fn applicable_part(steps: &Steps) -> finding::Fix {
    finding::Fix {
        edits: steps.edits.iter().filter(|planned| !planned.is_managed).map(|planned| planned.edit.clone()).collect(),
        commands: steps.commands.clone(),
        replay: steps.replay,
        safety: steps.safety,
    }
}

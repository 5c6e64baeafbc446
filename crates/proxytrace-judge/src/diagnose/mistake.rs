//! Puts one mistake into words: its findings, and the one text that people read in their place.

use proxytrace_core::{
    event::{Assignment, ConsumerKind, Syntax},
    text::{count, distinct, list},
};

use super::{
    advice, evidence,
    finding::{self, Detail, Finding, Member, MistakeText, SettingLocation, Steps},
    fix, headline, phrases, process, reason, symptom, time,
};
use crate::analysis::{
    Analysis,
    attempts::Attempt,
    context::Context,
    faults::Symptom,
    mistakes::{FaultGroup, Mistake},
    plan::{self, Proposal, WithholdReason},
};

const MAX_TARGETS: usize = 100;

/// The fix of a mistake in words, which all its findings share.
#[derive(Default)]
struct FixText<'a> {
    changes: &'a [plan::Change<'a>],
    steps: Option<Steps>,
    /// Why there is no fix.
    why_withheld: Vec<String>,
    /// The fix would set a proxy that fails.
    waits_for_proxy: bool,
}

impl<'a> FixText<'a> {
    fn of_fix(context: &Context, fix: &'a plan::Fix<'a>) -> Self {
        Self { changes: &fix.changes, steps: Some(fix::steps(context, fix)), ..Self::default() }
    }

    fn of_proposal(context: &Context, proposal: &'a Proposal<'a>) -> Self {
        match proposal {
            Proposal::Fix(proposed) => Self::of_fix(context, proposed),
            Proposal::Withheld(withheld, caveats) => {
                let mut why_withheld = vec![fix::withheld(*withheld)];
                why_withheld.extend(caveats.iter().map(|caveat| fix::note(caveat).text));
                let waits_for_proxy = matches!(withheld, WithholdReason::ProxyFails | WithholdReason::NeedsRelay);
                Self { why_withheld, waits_for_proxy, ..Self::default() }
            }
            Proposal::Nothing => Self::default(),
        }
    }
}

/// Every mistake in words, the most severe first.
pub fn all(analysis: &Analysis) -> Vec<MistakeText> {
    analysis.mistakes.iter().map(|(mistake, proposal)| describe(analysis.context, mistake, proposal)).collect()
}

fn describe(context: &Context, mistake: &Mistake, proposal: &Proposal) -> MistakeText {
    let fix_text = FixText::of_proposal(context, proposal);
    let mut findings = Vec::new();
    for group in mistake.groups.iter().filter(|group| !group.is_repetition) {
        findings.push(match proposal {
            Proposal::Fix(proposed) if group.actor().is_spec() => {
                let part = proposed.part_for(context, group.actor());
                finding(context, group, &FixText::of_fix(context, &part))
            }
            _ => finding(context, group, &fix_text),
        });
    }
    findings.shrink_to_fit();
    mistake_text(context, mistake, &fix_text, findings)
}

fn finding(context: &Context, group: &FaultGroup, fix_text: &FixText) -> Finding {
    let fault = group.lead();
    let actor = group.actor();
    let mut details = evidence::seen(&[group]);
    details.extend(time::details(context, &[group]));
    details.extend(process::detail(context, group));
    details.extend(process::libraries(fault.attempt));
    details.extend(process::environment(actor));
    details.extend(symptom::details(context, &[group]));
    details.extend(copied_by_installer(context, group, fix_text.changes));
    let mut advice = advice::of(context, group);
    advice.extend(fix_text.why_withheld.iter().cloned());
    advice.extend(fix_text.steps.iter().flat_map(Steps::sentences));
    let proxy = proxy(context, group);
    let mut targets = phrases::targets(context, group.attempts());
    if targets.is_empty() && matches!(fault.symptom, Symptom::ProxyUnreachable(_) | Symptom::ProxyScheme { .. }) {
        targets.extend(proxy.clone());
    }
    targets.truncate(MAX_TARGETS);
    let header = &context.model.header;
    let (first_seen, last_seen) = time::period(context, &[group]);
    let resolution = group.resolution();
    Finding {
        code: group.identity.code,
        cause: group.cause.reason.cause(),
        severity: fault.severity,
        basis: fault.basis,
        message: headline::of(context, &[group]),
        process: process::subject(context, group),
        targets,
        proxy,
        count: evidence::total_count(&evidence::countable(group.attempts())),
        course: fault.attempt.failed_course().cloned().map(Box::new),
        first_seen: time::rfc3339(header, first_seen),
        last_seen: time::rfc3339(header, last_seen),
        resolved: resolution.is_some(),
        resolved_at: resolution.map(|resolution| time::rfc3339(header, resolution.time)),
        settings: places(group, fix_text.changes),
        reason: reason::of(context, group),
        details,
        fix: fix_text.steps.as_ref().map(applicable_part),
        advice,
        nodes: Vec::new(),
        identity: group.identity.clone(),
        symptom: Some(fault.symptom),
    }
}

fn mistake_text(context: &Context, mistake: &Mistake, fix_text: &FixText, findings: Vec<Finding>) -> MistakeText {
    let lead = mistake.lead();
    let is_predicted = lead.identity.is_predicted;
    let (same_basis, other_basis): (Vec<&FaultGroup>, Vec<&FaultGroup>) =
        mistake.groups.iter().partition(|other| other.identity.is_predicted == is_predicted);
    let same_code: Vec<&FaultGroup> =
        same_basis.iter().copied().filter(|other| other.identity.code == lead.identity.code).collect();
    let is_resolved = lead.resolution().is_some();
    let place = if is_resolved { None } else { places(lead, fix_text.changes).into_iter().next() };
    let shows_value = place.as_ref().is_some_and(|place| place.value.is_some());

    let mut details = evidence::seen(&same_basis);
    details.extend(time::details(context, &same_basis));
    if same_basis.iter().all(|other| other.actor().owner == lead.actor().owner) {
        details.extend(process::detail(context, lead));
        details.extend(process::libraries(lead.lead().attempt));
    } else if lead.actor().is_spec() {
        let titles = distinct(same_basis.iter().map(|other| phrases::title(other.actor())));
        details.push(Detail::new("objects", list(titles, 8)));
    }
    // A resolved mistake needs no cause and no advice.
    if !is_resolved {
        if !shows_value {
            details.extend(process::environment(lead.actor()));
        }
        details.extend(symptom::details(context, &same_code));
        details.extend(copied_by_installer(context, lead, fix_text.changes));
        details.extend(also_predicted(&same_basis, &other_basis));
        details.extend(causes(context, mistake, shows_value));
        let advice = advice::of(context, lead).into_iter().chain(fix_text.why_withheld.iter().cloned());
        details.extend(advice.map(|text| Detail::new("help", text)));
    }

    let attempts: Vec<&Attempt> = same_basis.iter().flat_map(|group| evidence::countable(group.attempts())).collect();
    let total = evidence::total_count(&attempts);
    let members = mistake
        .groups
        .iter()
        .map(|member| Member { identity: member.identity.clone(), cause: member.cause.reason.cause() });
    let is_of_probed_shell = context.is_probe() && same_basis.iter().all(|group| group.actor().has_login_files());
    MistakeText {
        key: mistake.key.clone(),
        node: context.model.header.node.clone(),
        code: lead.identity.code,
        severity: lead.lead().severity,
        is_predicted,
        is_resolved,
        is_outage: lead.is_outage(),
        is_of_command: same_basis.iter().any(|group| group.actor().process.command),
        is_secondary: fix_text.waits_for_proxy || is_of_probed_shell,
        may_need_network_team: advice::may_need_network_team(lead),
        headline: headline::of(context, &same_code),
        place,
        reason: if shows_value { reason::of(context, lead) } else { None },
        details,
        extent: format!("{} from {}", count(total, "attempt"), evidence::senders(&attempts)),
        members: members.collect(),
        steps: fix_text.steps.clone(),
        findings,
    }
}

/// A line for each cause. With `shows_value`, the first reason is left out, as it is printed under the blamed line.
fn causes(context: &Context, mistake: &Mistake, shows_value: bool) -> Vec<Detail> {
    let mut listed_causes = Vec::new();
    let mut details = Vec::new();
    for group in &mistake.groups {
        let cause = group.cause.reason.cause();
        if listed_causes.contains(&cause) {
            continue;
        }
        let reason = if shows_value && listed_causes.is_empty() { None } else { reason::of(context, group) };
        listed_causes.push(cause);
        details.extend(match (cause, reason) {
            (Some(cause), Some(reason)) => Some(Detail::new("cause", format!("{}: {reason}", cause.name()))),
            (Some(cause), None) => Some(Detail::new("cause", cause.name())),
            (None, reason) => reason.map(|reason| Detail::new("note", reason)),
        });
    }
    details
}

/// The daemons that have the same setting, and have not been seen to fail.
fn also_predicted(observed: &[&FaultGroup], predicted: &[&FaultGroup]) -> Option<Detail> {
    let is_new = |other: &&&FaultGroup| observed.iter().all(|seen| seen.actor().name() != other.actor().name());
    let daemons = predicted.iter().filter(|other| other.actor().is_daemon()).filter(is_new);
    let names = distinct(daemons.map(|other| other.actor().name()));
    if names.is_empty() {
        return None;
    }
    Some(Detail::new("predicted", format!("the same for {}", list(names, 4))))
}

/// A line that says that the installer copied the blamed value from the profile into the manifests.
fn copied_by_installer(context: &Context, group: &FaultGroup, changes: &[plan::Change]) -> Option<Detail> {
    let installer = context.distribution.shell_copied_by?;
    let is_in_profile = |line: &&Assignment| matches!(line.syntax, Syntax::Shell | Syntax::Pam);
    let origin = changed_lines(changes).filter(is_in_profile).last()?;
    let manifests =
        distinct(changed_lines(changes).filter(|line| line.syntax == Syntax::Manifest).map(|line| &line.path));
    if manifests.is_empty() {
        return None;
    }
    let text = match group.actor().consumer_kind()? {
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
    changes
        .iter()
        .filter_map(|change| if let plan::ChangeLocation::Line(line) = change.place { Some(line) } else { None })
}

/// The blamed lines, the other lines that the fix changes, then the files that lack a variable.
fn places(group: &FaultGroup, changes: &[plan::Change]) -> Vec<SettingLocation> {
    let own_consumer = group.actor().settings.map(|settings| &settings.consumer);
    let mut places: Vec<SettingLocation> = Vec::new();
    for line in group.cause.lines.iter().copied().chain(changed_lines(changes)) {
        let place = SettingLocation::from(line);
        if !places.contains(&place) {
            places.push(place);
        }
    }
    for change in changes {
        let is_same_consumer = change.actor.settings.map(|settings| &settings.consumer) == own_consumer;
        if is_same_consumer
            && let plan::ChangeLocation::NewLine { path, .. } = change.place
            && change.name.starts_with(char::is_uppercase)
        {
            places.push(SettingLocation {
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

/// The proxy that was used, or should have been.
fn proxy(context: &Context, group: &FaultGroup) -> Option<String> {
    let fault = group.lead();
    if fault.symptom != Symptom::ExternalDirect {
        return fault.attempt.proxy.as_ref().map(ToString::to_string);
    }
    let actor = group.actor();
    let own = actor.proxies.first().map(|setting| &setting.url);
    own.or(context.proxies.for_use_by(actor).map(|known| &known.url)).map(ToString::to_string)
}

/// The part of a fix that a program can apply.
fn applicable_part(steps: &Steps) -> finding::ApplicableFix {
    finding::ApplicableFix {
        edits: steps.edits.iter().filter(|planned| !planned.is_managed).map(|planned| planned.edit.clone()).collect(),
        commands: steps.commands.iter().map(|command| command.text.clone()).collect(),
        replay: steps.replay,
        safety: steps.safety,
    }
}

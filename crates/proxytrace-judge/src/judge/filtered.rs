//! Judges only the processes, pods and targets that the user picks.

use proxytrace_core::{
    event::ProcessId,
    target::{Host, Target},
    text::count,
};

use super::recordings::each_recording;
use crate::{
    analysis::{context::Moment, faults::Fault, find_faults, gaps::Gap},
    diagnose::{diagnose, diagnose_selection},
    model::Model,
    report::{Filter, Report},
    trace::Recording,
};

type PodOfKind<'a> = foldhash::HashMap<ProcessId, &'a str>;

/// The report of what passes the filter. Each node is filtered before the merge, which keeps one process of a finding.
pub fn filtered(recordings: Vec<Recording>, filter: &Filter) -> Report {
    if filter.is_empty() {
        return each_recording(recordings, diagnose);
    }
    let mut has_matched = false;
    let mut hidden = 0;
    let mut report = each_recording(recordings, |model| {
        let pods = matching_pods(filter, model);
        find_faults(model, Moment::Final, |verdicts| {
            let kept =
                diagnose_selection(verdicts, &|_, faults| faults.iter().any(|fault| keeps_fault(filter, fault, &pods)));
            has_matched |= !kept.mistakes.is_empty() || matches_traffic(filter, model, &pods);
            hidden += verdicts.count_findings().saturating_sub(kept.findings().len());
            kept
        })
    });
    if let Some(node) = report.nodes.first_mut() {
        if hidden > 0 {
            node.notices.push(format!("the filters hide {}", count(hidden as u64, "finding")));
        }
        if !has_matched {
            node.diagnosis.outcome.add_gaps([Gap::NothingMatched]);
        }
    }
    report
}

/// For each kind of process, one of its pods that passes. Replicas share their findings.
fn matching_pods<'a>(filter: &Filter, model: &'a Model) -> PodOfKind<'a> {
    let only_pods = Filter { pod: filter.pod.clone(), ..Filter::default() };
    let passing = model.processes().filter(|process| only_pods.keeps("", None, process.pod.as_deref(), &[]));
    passing.filter_map(|process| Some((model.first_of_kind(process.id)?, process.pod.as_deref()?))).collect()
}

fn keeps_fault(filter: &Filter, fault: &Fault, pods: &PodOfKind) -> bool {
    let attempt = fault.attempt;
    let process = &attempt.actor.process;
    let target = attempt.target.clone().or(attempt.proxy.clone());
    let replica = if attempt.actor.is_running() { pods.get(&process.id).copied() } else { None };
    filter.keeps(&process.name, Some(attempt.pid), replica.or(attempt.pod), target.as_slice())
}

fn matches_traffic(filter: &Filter, model: &Model, pods: &PodOfKind) -> bool {
    model.connections.iter().any(|(key, tally)| {
        let Some(process) = model.process(key.process) else { return false };
        let mut targets = vec![Target::new(Host::Address(key.peer.ip()), key.peer.port())];
        targets.extend(key.name.clone().map(|name| Target::new(name, key.peer.port())));
        targets.extend(key.request.as_ref().and_then(|request| request.target.clone()));
        [process.pid, tally.pid]
            .iter()
            .any(|pid| filter.keeps(&process.name, Some(*pid), pods.get(&process.id).copied(), &targets))
    })
}

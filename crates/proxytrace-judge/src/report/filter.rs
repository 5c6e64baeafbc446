//! Picks a process, a pod or a target out of a trace.

use proxytrace_core::{
    proxy::list::Entry,
    target::{Host, Target},
    text::count,
};

use super::whole::Report;
use crate::{
    analysis::{faults::Fault, gaps::Gap},
    diagnose::{diagnose, diagnose_selection},
    model::Model,
    trace::Recording,
};

type Pods<'a> = foldhash::HashMap<proxytrace_core::event::ProcessId, &'a str>;

/// The filters of `report`. One that is empty keeps everything.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub struct Filter {
    /// Only this program, by name or PID
    #[arg(long, value_name = "NAME|PID")]
    pub process: Vec<String>,
    /// Only pods whose name, or NAMESPACE/NAME, starts with this
    #[arg(long, value_name = "NAME")]
    pub pod: Vec<String>,
    /// Only this target: a host, HOST:PORT, .DOMAIN or CIDR
    #[arg(long, value_name = "TARGET")]
    pub target: Vec<String>,
}

fn any_or_none(wanted: &[String], matches: impl Fn(&str) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| matches(wanted))
}

impl Filter {
    /// Whether a process with this name, PID and pod passes, and so does one of its targets.
    pub fn keeps(&self, name: &str, pid: Option<u32>, pod: Option<&str>, targets: &[Target]) -> bool {
        let is_process = |wanted: &str| wanted == name || (pid.is_some() && wanted.parse().ok() == pid);
        let pod_names = [pod, pod.and_then(|pod| pod.split('/').nth(1))];
        let is_pod = |wanted: &str| pod_names.iter().flatten().any(|name| name.starts_with(wanted));
        let is_target = |wanted: &str| targets.iter().any(|target| Entry::new(wanted).covers_target(target));
        any_or_none(&self.process, is_process) && any_or_none(&self.pod, is_pod) && any_or_none(&self.target, is_target)
    }

    /// The report of what passes. Each node is filtered before the merge, which keeps one process of a finding.
    pub fn report(&self, recordings: Vec<Recording>) -> Report {
        if self.process.is_empty() && self.pod.is_empty() && self.target.is_empty() {
            return Report::new(recordings);
        }
        let mut has_matched = false;
        let mut hidden = 0;
        let mut report = Report::judged_by(recordings, |model| {
            let pods = self.matching_pods(model);
            let kept =
                diagnose_selection(model, &|_, faults| faults.iter().any(|fault| self.keeps_fault(fault, &pods)));
            has_matched |= !kept.findings.is_empty() || self.matches_traffic(model, &pods);
            hidden += diagnose(model).findings.len().saturating_sub(kept.findings.len());
            kept
        });
        note_hidden(&mut report, hidden);
        if !has_matched && let Some(node) = report.nodes.first_mut() {
            node.diagnosis.account.add_gaps([Gap::NothingMatched]);
        }
        report
    }

    /// For each kind of process, one of its pods that passes. Replicas share their findings.
    fn matching_pods<'a>(&self, model: &'a Model) -> Pods<'a> {
        let only_pods = Self { pod: self.pod.clone(), ..Self::default() };
        let passing = model.processes().filter(|process| only_pods.keeps("", None, process.pod.as_deref(), &[]));
        passing.filter_map(|process| Some((model.first_of_kind(process.id)?, process.pod.as_deref()?))).collect()
    }

    fn keeps_fault(&self, fault: &Fault, pods: &Pods) -> bool {
        let attempt = fault.attempt;
        let process = &attempt.actor.process;
        let target = attempt.target.clone().or(attempt.proxy.clone());
        let replica = pods.get(&process.id).filter(|_| attempt.actor.is_running()).copied();
        self.keeps(&process.name, Some(attempt.pid), replica.or(attempt.pod), target.as_slice())
    }

    fn matches_traffic(&self, model: &Model, pods: &Pods) -> bool {
        model.connections.iter().any(|(key, tally)| {
            let Some(process) = model.process(key.process) else { return false };
            let mut targets = vec![Target::new(Host::Address(key.peer.ip()), key.peer.port())];
            targets.extend(key.name.clone().map(|name| Target::new(name, key.peer.port())));
            targets.extend(key.request.as_ref().and_then(|request| request.target.clone()));
            [process.pid, tally.pid]
                .iter()
                .any(|pid| self.keeps(&process.name, Some(*pid), pods.get(&process.id).copied(), &targets))
        })
    }
}

fn note_hidden(report: &mut Report, hidden: usize) {
    if hidden > 0
        && let Some(node) = report.nodes.first_mut()
    {
        node.notices.push(format!("the filters hide {}", count(hidden as u64, "finding")));
    }
}

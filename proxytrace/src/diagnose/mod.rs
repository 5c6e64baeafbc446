//! Judges a model. It is a pure function of the events, so a replay gives the live findings.

mod allow;
mod attempt;
mod beliefs;
mod cause;
mod code;
mod edges;
mod finding;
mod fix;
mod fold;
mod group;
mod malformed;
mod proxies;
mod rules;
mod territory;
mod view;

use std::collections::HashSet;

pub use allow::Allowance;
pub use beliefs::{Belief, Beliefs, Cell, Mark};
pub use code::Code;
pub use edges::Edge;
pub use finding::{Basis, Cause, Detail, Edit, Finding, Fix, Identity, Place, Replay, Severity, Subject};
pub use fold::SETTLE;
use proxies::Proxies;
use territory::Territory;
use view::View;

use crate::{
    event::{Micros, Process},
    model::Model,
    proxy::Variables,
};

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Live(Micros),
    Final,
}

/// Everything that a rule may consult.
struct Case<'a> {
    model: &'a Model,
    views: &'a [View<'a>],
    territory: Territory<'a>,
    proxies: Proxies<'a>,
    moment: Moment,
}

pub struct Diagnosis {
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub beliefs: Beliefs,
    pub edges: Vec<Edge>,
    /// The ranges and names that count as internal, each with its source.
    pub cluster: Vec<String>,
    /// The proxies that some setting names.
    pub proxies: Vec<String>,
    /// Connections and predictions that `--allow` silenced.
    pub allowed: u64,
}

pub fn diagnose(model: &Model) -> Diagnosis {
    judge(model, Moment::Final, &|_| true)
}

/// The errors and warnings that hold at `now` and are not among `known`.
pub fn news(model: &Model, now: Micros, known: &HashSet<Identity>) -> Diagnosis {
    let mut diagnosis = judge(model, Moment::Live(now), &|identity| {
        // A prediction is dropped for the finding that covers it, so those are all needed.
        !identity.is_note && (identity.is_predicted || !known.contains(identity) || known.len() < 16)
    });
    diagnosis.findings.retain(|finding| finding.severity > Severity::Note && !known.contains(&finding.identity));
    diagnosis
}

/// The variables that a process acts on, which for Docker and k3s are not those it started with.
pub fn variables_of(model: &Model, process: &Process) -> Variables {
    beliefs::acted_on(&Territory::new(model), &View::of(model, process)).into_owned()
}

fn judge(model: &Model, moment: Moment, is_wanted: &dyn Fn(&Identity) -> bool) -> Diagnosis {
    let mut views: Vec<View> = model.processes().map(|process| View::of(model, process)).collect();
    views.extend(beliefs::imagine(model, &views));
    let proxies = Proxies::new(model, &views);
    let case = Case { model, views: &views, territory: Territory::new(model), proxies, moment };
    let mut attempts = fold::attempts(&case);
    let beliefs = beliefs::predict(&case, &mut attempts);

    let (mut findings, allowed) = group::findings(&case, &attempts, is_wanted);
    if !Allowance::all(model).iter().any(|allowance| allowance.is_for_all(Code::MalformedSetting)) {
        findings.extend(malformed::findings(&case, &findings));
    }
    findings.sort_by_key(|finding| std::cmp::Reverse((finding.severity, finding.basis != Basis::Predicted)));
    let proxies = crate::text::distinct(case.proxies.known.iter().map(|known| known.url.to_string()));
    let edges = if moment == Moment::Final { edges::of(&attempts, &findings) } else { Vec::new() };
    Diagnosis { findings, beliefs, edges, cluster: case.territory.facts(), proxies, allowed }
}

//! Puts the analysis into words. It decides nothing, so a replay gives the live findings.

mod advice;
mod anonymized;
mod beliefs;
mod edges;
mod evidence;
mod finding;
mod fix;
mod gaps;
mod headline;
mod manual;
mod mistake;
pub mod news;
mod reason;
pub mod repairs;
mod time;
mod words;

use std::collections::{BTreeMap, HashSet};

pub use beliefs::{Belief, Beliefs, Cell};
pub use edges::Edge;
pub use finding::{Detail, Edit, Finding, Fix, Place, Subject};
pub use finding::{MistakeText, PlannedEdit, Steps};
pub use time::{span, wall_clock};
pub use {
    advice::preserving_sudo,
    manual::{allowance, page, page_names},
    time::rfc3339,
};

use proxytrace_core::{
    event::{Micros, Process},
    proxy::Variables,
    text::distinct,
};

pub use crate::analysis::{
    attempts::{Excuse, Mark},
    outcome::{Account, Outcome},
    verdict::{Basis, Cause, Code, Identity, Replay, Severity},
};
use crate::{
    analysis::{
        self, actors,
        context::{Context, Moment},
        mentions::Mention,
        mistakes::Selection,
    },
    model::Model,
};

/// How long a failure waits for the success that would excuse it before it is shown live.
pub const SETTLE: Micros = proxytrace_core::event::SETTLE;

/// What was found on one node.
pub struct Diagnosis {
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// How the shell and each daemon would route each part of the cluster.
    pub beliefs: Beliefs,
    /// Who reached what by which route.
    pub edges: Vec<Edge>,
    /// The ranges and names that count as internal, each with its source.
    pub cluster: Vec<String>,
    /// The proxies that some setting names.
    pub proxies: Vec<String>,
    /// How many failures each rule excused.
    pub excused: BTreeMap<Excuse, u64>,
    /// Connections and predictions that `--allow` silenced.
    pub allowed: u64,
    /// The outcome, and where a fault could be hiding.
    pub account: Account,
}

/// Judges a model that has had its last event.
pub fn diagnose(model: &Model) -> Diagnosis {
    diagnose_selection(model, &|_, _| true)
}

/// Like [`diagnose`], but with only the findings that `selection` wants.
pub fn diagnose_selection(model: &Model, selection: Selection) -> Diagnosis {
    judge(model, Moment::Final, selection)
}

/// The errors and warnings that hold at `now` during a watch, and are not among `known`.
pub fn news(model: &Model, now: Micros, known: &HashSet<Identity>) -> Diagnosis {
    judge(model, Moment::Live(now), &|identity, faults| news::is_new(identity, faults, known))
}

/// The variables that a process acts on, which for some daemons are not those that it started with.
pub fn variables_of(model: &Model, process: &Process) -> Variables {
    let actor = actors::of_process(model, process);
    Context::new(model, &[], Moment::Final).acted_on(&actor).into_owned()
}

fn judge(model: &Model, moment: Moment, selection: Selection) -> Diagnosis {
    analysis::run(model, moment, selection, |analysis| {
        let context = analysis.context;
        let mut findings = mistake::all(&analysis);
        if moment != Moment::Final {
            findings.retain(|finding| finding.severity > Severity::Note);
        }
        Diagnosis {
            findings,
            beliefs: beliefs::of(context, &analysis.routes),
            edges: if moment == Moment::Final { edges::of(&analysis) } else { Vec::new() },
            cluster: words::cluster(&context.cluster),
            proxies: named_proxies(context),
            excused: analysis.excused,
            allowed: analysis.allowed,
            account: analysis.account,
        }
    })
}

fn named_proxies(context: &Context) -> Vec<String> {
    let known = context.proxies.known.iter().filter(|known| !matches!(known.mention, Mention::Traffic(_)));
    let lines = context.model.settings.values().flat_map(|settings| settings.effective());
    let for_single_hosts = lines.filter(|line| line.variable.scope().is_some()).filter_map(|line| line.variable.url());
    distinct(known.map(|known| known.url.clone()).chain(for_single_hosts).map(|url| url.to_string()))
}

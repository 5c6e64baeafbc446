//! Puts the analysis into words. It decides nothing, so the report of a trace has the findings of the live run.

pub(crate) mod advice;
mod ancestors;
mod anonymized;
mod evidence;
pub mod exchange;
mod finding;
pub(crate) mod fix;
mod gaps;
pub(crate) mod headline;
mod logins;
mod manual;
mod mistake;
mod neighbours;
pub(crate) mod phrases;
mod process;
mod reason;
mod routes;
pub(crate) mod stores;
mod symptom;
mod time;
mod traffic;
mod trust;
mod tunnels;
pub(crate) mod update;

use std::collections::BTreeMap;

pub use advice::preserving_sudo;
pub use finding::{
    AccusedProcess, ApplicableFix, Command, Detail, Edit, Finding, Member, MistakeText, Occurrence, PlannedEdit,
    SettingLocation, Steps, occurrences,
};
pub use manual::{page, page_names, parse_allowance};
pub use routes::{RouteCell, RouteRow, RouteTableText};
pub use time::{date_and_time, from_to, rfc3339, span, timestamp, wall_clock};
pub use traffic::Flow;
pub use trust::{AuthorityText, TrustRow, TrustTable};

use proxytrace_core::{event::Process, proxy::Variables, text::distinct};

pub use crate::analysis::{
    attempts::{Excuse, Mark},
    outcome::{Outcome, OutcomeAndGaps},
    verdict::{Basis, Cause, Code, FindingKey, Replay, Severity},
};
use crate::{
    analysis::{
        self, Analysis, Verdicts, actors,
        context::{Context, Moment},
        mentions::Mention,
        mistakes::Selection,
    },
    model::Model,
};

/// What was found on one node.
pub struct Diagnosis {
    /// The mistakes, the most severe first.
    pub mistakes: Vec<MistakeText>,
    /// How the shell and each daemon would route each part of the cluster.
    pub routes: RouteTableText,
    /// Each consumer's trust store, if `audit --ca` read them.
    pub trust: Option<TrustTable>,
    /// Who reached what by which route.
    pub flows: Vec<Flow>,
    /// The ranges and names that count as internal, each with its source.
    pub cluster: Vec<String>,
    /// The proxies that some setting names.
    pub proxies: Vec<String>,
    /// How many failures each rule excused.
    pub excused: BTreeMap<Excuse, u64>,
    /// How many connections and predictions `--allow` silenced.
    pub allowed: u64,
    /// The outcome, and where a fault could be hiding.
    pub outcome: OutcomeAndGaps,
}

impl Diagnosis {
    /// The findings of all mistakes, the most severe first.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = &Finding> {
        occurrences(&self.mistakes).into_iter().map(|occurrence| occurrence.finding)
    }
}

/// Judges a model that has had its last event.
pub fn diagnose(model: &Model) -> Diagnosis {
    analysis::find_faults(model, Moment::Final, |verdicts| diagnose_selection(verdicts, &|_, _| true))
}

/// Puts into words the faults that `selection` wants.
pub fn diagnose_selection(verdicts: &Verdicts, selection: Selection) -> Diagnosis {
    verdicts.find_mistakes(selection, |analysis| diagnose_analysis(verdicts, &analysis))
}

/// Puts into words the mistakes that were found in these verdicts.
pub(crate) fn diagnose_analysis(verdicts: &Verdicts, analysis: &Analysis) -> Diagnosis {
    let context = verdicts.context;
    let mistakes = analysis.mistakes.iter().map(|(mistake, _)| *mistake);
    let mut outcome = OutcomeAndGaps::new(&context.model.options.overrides, mistakes);
    outcome.add_gaps(verdicts.gaps());
    let distrust = analysis::trust::judge(context.model);
    if distrust.has_faults() {
        outcome.add_fault();
    }
    let mut mistakes = mistake::all(analysis);
    mistakes.extend(trust::mistakes(context.model, &distrust));
    Diagnosis {
        mistakes,
        trust: context.model.trust.as_ref().map(trust::table),
        routes: routes::table(context, verdicts.routes),
        flows: traffic::flows(analysis),
        cluster: phrases::cluster(&context.cluster),
        proxies: named_proxies(context),
        excused: verdicts.excused.clone(),
        allowed: verdicts.allowed + distrust.allowed,
        outcome,
    }
}

/// The variables that a process acts on. Some daemons change the ones that they started with.
pub fn variables_of(model: &Model, process: &Process) -> Variables {
    let actor = actors::of_process(model, process);
    Context::new(model, &[], Moment::Final).effective_variables(&actor).into_owned()
}

fn named_proxies(context: &Context) -> Vec<String> {
    let mut urls = Vec::new();
    for known in context.proxies.known.iter() {
        if !matches!(known.mention, Mention::Traffic(_)) {
            urls.push(known.url.to_string());
        }
    }
    for line in context.model.settings.values().flat_map(|settings| settings.effective()) {
        let is_for_single_host = line.variable.scope().is_some();
        if is_for_single_host && let Some(url) = line.variable.url() {
            urls.push(url.to_string());
        }
    }
    distinct(urls)
}

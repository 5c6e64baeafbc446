//! Puts the analysis into words. It decides nothing, so a replay gives the live findings.

mod advice;
mod anonymized;
mod beliefs;
mod edges;
mod evidence;
mod finding;
pub(crate) mod fix;
mod gaps;
pub(crate) mod headline;
mod manual;
mod mistake;
pub mod news;
mod reason;
mod time;
pub(crate) mod words;

use std::collections::BTreeMap;

pub use beliefs::{Belief, Beliefs, Cell};
pub use edges::Edge;
pub use finding::{
    Detail, Edit, Finding, Fix, MistakeText, Occurrence, Place, PlannedEdit, Steps, Subject, occurrences,
};
pub use time::{span, wall_clock};
pub use {
    advice::preserving_sudo,
    manual::{allowance, page, page_names},
    time::rfc3339,
};

use proxytrace_core::{event::Process, proxy::Variables, text::distinct};

pub use crate::analysis::{
    attempts::{Excuse, Mark},
    outcome::{Account, Outcome},
    verdict::{Basis, Cause, Code, Identity, Replay, Severity},
};
use crate::{
    analysis::{
        self, Verdicts, actors,
        context::{Context, Moment},
        mentions::Mention,
        mistakes::Selection,
    },
    model::Model,
};

/// What was found on one node.
pub struct Diagnosis {
    /// The gravest first.
    pub mistakes: Vec<MistakeText>,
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

impl Diagnosis {
    /// The findings of all mistakes, the gravest first.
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
    let context = verdicts.context;
    verdicts.find_mistakes(selection, |analysis| {
        let mistakes = analysis.mistakes.iter().map(|(mistake, _)| *mistake);
        let mut account = Account::new(&context.model.options.overrides, mistakes);
        account.add_gaps(verdicts.gaps());
        Diagnosis {
            mistakes: mistake::all(&analysis),
            beliefs: beliefs::of(context, verdicts.routes),
            edges: edges::of(&analysis),
            cluster: words::cluster(&context.cluster),
            proxies: named_proxies(context),
            excused: verdicts.excused.clone(),
            allowed: verdicts.allowed,
            account,
        }
    })
}

/// The variables that a process acts on, which for some daemons are not those that it started with.
pub fn variables_of(model: &Model, process: &Process) -> Variables {
    let actor = actors::of_process(model, process);
    Context::new(model, &[], Moment::Final).acted_on(&actor).into_owned()
}

fn named_proxies(context: &Context) -> Vec<String> {
    let known = context.proxies.known.iter().filter(|known| !matches!(known.mention, Mention::Traffic(_)));
    let lines = context.model.settings.values().flat_map(|settings| settings.effective());
    let for_single_hosts = lines.filter(|line| line.variable.scope().is_some()).filter_map(|line| line.variable.url());
    distinct(known.map(|known| known.url.clone()).chain(for_single_hosts).map(|url| url.to_string()))
}

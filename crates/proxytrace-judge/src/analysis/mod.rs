//! Judges a model, in types and without words. It is a pure function of the events.
//!
//! The stages run in the order `actors`, `attempts`, `faults`, `causes`, `mistakes`, `plan`, and each
//! imports only those before it. `diagnose` puts the result into words.

pub(crate) mod actors;
pub(crate) mod attempts;
pub mod carried;
pub(crate) mod causes;
pub(crate) mod cluster;
pub mod context;
pub(crate) mod cuts;
pub(crate) mod faults;
pub mod gaps;
pub mod host_history;
pub mod host_requests;
pub mod host_usage;
pub mod hosts;
mod lists;
pub(crate) mod mentions;
pub(crate) mod mistakes;
pub mod open;
pub(crate) mod outcome;
pub mod plan;
pub mod probe_clients;
pub(crate) mod proxies;
pub(crate) mod proxy_use;
pub mod requests;
pub(crate) mod retention;
#[cfg(test)]
mod testing;
pub(crate) mod trust;
pub mod verdict;

use std::collections::BTreeMap;

use attempts::{Attempt, Excuse, RouteTable};
use context::{Context, Moment};
use faults::{Fault, Faults};
use gaps::Gap;
use mistakes::{Mistake, Selection};
use plan::Proposal;

use crate::model::Model;

/// What the stages up to `faults` found. It is the costly part, so those who judge at one moment share it.
pub struct Verdicts<'a> {
    pub context: &'a Context<'a>,
    pub attempts: &'a [Attempt<'a>],
    pub routes: &'a RouteTable<'a>,
    pub faults: &'a [Fault<'a>],
    /// How many failures each rule excused.
    pub excused: &'a BTreeMap<Excuse, u64>,
    /// Connections and predictions that `--allow` silenced.
    pub allowed: u64,
}

/// What the stages after `faults` found.
pub struct Analysis<'a> {
    pub context: &'a Context<'a>,
    pub attempts: &'a [Attempt<'a>],
    /// Also those that the selection left out of the mistakes.
    pub faults: &'a [Fault<'a>],
    /// The gravest first, each with what can be done about it.
    pub mistakes: Vec<(&'a Mistake<'a>, Proposal<'a>)>,
}

/// Runs the stages up to `faults`. Each borrows from those before it, so the result is lent to `read`.
pub fn find_faults<T>(model: &Model, moment: Moment, read: impl FnOnce(&Verdicts) -> T) -> T {
    let actors = actors::all(model);
    let context = Context::new(model, &actors, moment);
    let (attempts, routes) = attempts::all(&context);
    let Faults { found, excused, allowed } = faults::all(&context, &attempts);
    read(&Verdicts {
        context: &context,
        attempts: &attempts,
        routes: &routes,
        faults: &found,
        excused: &excused,
        allowed,
    })
}

impl Verdicts<'_> {
    /// Runs the remaining stages for the faults that `selection` wants, and lends the result to `read`.
    pub fn find_mistakes<T>(&self, selection: Selection, read: impl FnOnce(Analysis) -> T) -> T {
        let Self { context, attempts, faults, .. } = *self;
        let mistakes = mistakes::all(context, faults, selection);
        let proposals = plan::all(context, attempts, faults, &mistakes);
        read(Analysis { context, attempts, faults, mistakes: mistakes.iter().zip(proposals).collect() })
    }

    /// How many findings there are if all faults are selected.
    pub fn count_findings(&self) -> usize {
        let mistakes = mistakes::all(self.context, self.faults, &|_, _| true);
        let groups = mistakes.iter().flat_map(|mistake| &mistake.groups);
        groups.filter(|group| !group.is_repetition).count()
    }

    /// Where a fault could be hiding, whether or not `--allow` accepts that.
    pub fn gaps(&self) -> Vec<Gap> {
        gaps::all(self.context, self.attempts, self.routes, self.faults)
    }
}

/// Runs all the stages on a model that has had its last event.
pub fn run<T>(model: &Model, read: impl FnOnce(Analysis) -> T) -> T {
    find_faults(model, Moment::Final, |verdicts| verdicts.find_mistakes(&|_, _| true, read))
}

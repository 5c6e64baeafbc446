//! Judges a model, in types and without words. It is a pure function of the events.
//!
//! The stages run in the order `actors`, `attempts`, `faults`, `causes`, `mistakes`, `plan`, and each
//! imports only those before it. `diagnose` puts the result into words.

pub mod actors;
mod appraisal;
pub mod attempts;
pub mod carried;
pub mod causes;
pub mod cluster;
pub mod context;
pub mod faults;
pub mod gaps;
pub mod hosts;
mod lists;
pub mod mentions;
pub mod mistakes;
pub mod open;
pub mod outcome;
pub mod plan;
pub mod proxies;
pub mod requests;
#[cfg(test)]
mod testing;
pub mod travellers;
pub mod verdict;

use std::collections::BTreeMap;

use attempts::{Attempt, Excuse, RouteTable};
use context::{Context, Moment};
use faults::Fault;
use mistakes::{Mistake, Selection};
use outcome::Account;
use plan::Proposal;

use crate::model::Model;

/// Everything that the stages found.
pub struct Analysis<'a> {
    pub context: &'a Context<'a>,
    pub attempts: &'a [Attempt<'a>],
    pub routes: RouteTable<'a>,
    /// Also those that the selection left out of the mistakes.
    pub faults: &'a [Fault<'a>],
    /// The gravest first, each with what can be done about it.
    pub mistakes: Vec<(&'a Mistake<'a>, Proposal<'a>)>,
    /// The outcome, and where a fault could be hiding.
    pub account: Account,
    /// How many failures each rule excused.
    pub excused: BTreeMap<Excuse, u64>,
    /// Connections and predictions that `--allow` silenced.
    pub allowed: u64,
}

/// Runs the stages. Each borrows from those before it, so the result is lent to `read`.
pub fn run<T>(model: &Model, moment: Moment, selection: Selection, read: impl FnOnce(Analysis) -> T) -> T {
    let actors = actors::all(model);
    let context = Context::new(model, &actors, moment);
    let (attempts, routes) = attempts::all(&context);
    let faults = faults::all(&context, &attempts);
    let mistakes = mistakes::all(&context, &faults.found, selection);
    let proposals = plan::all(&context, &attempts, &faults.found, &mistakes);
    let mut account = Account::new(&model.options.overrides, &mistakes);
    account.add_gaps(gaps::all(&context, &attempts, &faults.found));
    read(Analysis {
        context: &context,
        attempts: &attempts,
        routes,
        faults: &faults.found,
        account,
        mistakes: mistakes.iter().zip(proposals).collect(),
        excused: faults.excused,
        allowed: faults.allowed,
    })
}

//! The last stage: for each mistake, the edits and restarts that mend it and harm nothing.
//!
//! The fixes are made together, so that a line that several of them change gets one value.

mod edits;
mod fix;
mod keys;
mod kubectl;
mod list;
mod managed;
mod mirrors;
pub mod moves;
mod old_entries;
mod pods;
mod proposal;
mod proxy_request;
mod replay;
mod request;
mod restarts;
pub(crate) mod setup;
mod sharing;
#[cfg(test)]
mod tests;
mod traffic;
mod unknown_entries;

use std::rc::Rc;

pub use fix::{Caveat, Change, ChangeLocation, Fix, ManagingTool, Proposal, Step, WithholdReason};
pub use list::{NewList, of_cluster as list_of_cluster};
pub use proxy_request::{ProxyRequest, Task};
use request::FixRequest;
use traffic::Traffic;

use super::{attempts::Attempt, causes::Remedy, context::Context, faults::Fault, mistakes::Mistake};

/// One proposal for each mistake.
pub fn all<'a>(
    context: &Context<'a>,
    attempts: &'a [Attempt<'a>],
    faults: &[Fault<'a>],
    mistakes: &'a [Mistake<'a>],
) -> Vec<Proposal<'a>> {
    // A watch judges repeatedly, and usually has no new mistake.
    if mistakes.is_empty() {
        return Vec::new();
    }
    let traffic = Traffic::new(context.model, attempts, faults);
    let mut requests: Vec<Vec<FixRequest>> = mistakes.iter().map(|mistake| request::of(context, mistake)).collect();
    for request in requests.iter_mut().flatten() {
        request.needs_exemptions = needs_exemptions(context, request, &traffic);
    }
    let lists = new_lists(context, mistakes, &requests, &traffic);
    let mut urls = sharing::ChosenUrls::default();
    let mut proposals = Vec::new();
    for (requests, list) in requests.iter().zip(&lists) {
        let mut proposal = proposal::propose(context, requests, list.as_deref(), &traffic);
        if let Proposal::Fix(fix) = &mut proposal {
            urls.align(fix);
        }
        proposals.push(proposal);
    }
    proposals
}

/// The new list of each mistake that needs one. Mistakes that set a list in the same place get the same list.
fn new_lists<'a>(
    context: &Context<'a>,
    mistakes: &[Mistake],
    requests: &[Vec<FixRequest<'a>>],
    traffic: &Traffic<'a>,
) -> Vec<Option<Rc<NewList>>> {
    let mut lists = vec![None; mistakes.len()];
    let mut cache = foldhash::HashMap::default();
    for group in sharing::groups(mistakes, requests) {
        let members: Vec<&FixRequest> = group.iter().flat_map(|index| &requests[*index]).collect();
        let build = || Rc::new(list::build(context, &members, traffic));
        let inputs: Option<Vec<_>> = members.iter().map(|request| list::SpecInputs::of(request)).collect();
        let list = match inputs {
            Some(inputs) => cache.entry(inputs).or_insert_with(build).clone(),
            None => build(),
        };
        for index in group {
            lists[index] = Some(list.clone());
        }
    }
    lists
}

/// Whether the request's restart or corrected URL would send the proxy a host that works direct.
fn needs_exemptions<'a>(context: &Context, request: &FixRequest<'a>, traffic: &Traffic<'a>) -> bool {
    match request.remedy {
        Remedy::Restart => {
            replay::would_proxy_what_works(context, request, traffic) || would_proxy_mirror(context, request)
        }
        Remedy::Rewrite { old, .. } => !old.is_key() && would_proxy_mirror(context, request),
        _ => false,
    }
}

fn would_proxy_mirror(context: &Context, request: &FixRequest) -> bool {
    let after = replay::variables_after(context, request, None);
    mirrors::rerouted(context, request.actor, &after).iter().any(|mirror| mirrors::works_direct(context, mirror))
}

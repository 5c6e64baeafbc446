//! The last stage: for each mistake, the edits and restarts that mend it and harm nothing.
//!
//! The fixes are made together, so that a line that several of them change gets one value.

mod edits;
mod fix;
mod keys;
mod list;
mod mirrors;
pub mod moves;
mod pods;
mod replay;
mod request;
mod restarts;
pub mod setup;
mod sharing;
#[cfg(test)]
mod tests;
mod traffic;
mod wish;

pub use fix::{Caveat, Change, Fix, Owner, Place, Proposal, Step, Withheld};
use list::NewList;
use request::Request;
use traffic::{Record, Traffic};
pub use wish::{Task, Wish};

use super::{attempts::Attempt, causes::Remedy, context::Context, faults::Fault, mistakes::Mistake};

/// One proposal for each mistake.
pub fn all<'a>(
    context: &Context<'a>,
    attempts: &'a [Attempt<'a>],
    faults: &[Fault<'a>],
    mistakes: &'a [Mistake<'a>],
) -> Vec<Proposal<'a>> {
    // A watch judges again and again, and mostly has no new mistake.
    if mistakes.is_empty() {
        return Vec::new();
    }
    let traffic = Traffic::new(attempts, faults);
    let mut requests: Vec<Vec<Request>> = mistakes.iter().map(|mistake| request::of(context, mistake)).collect();
    for request in requests.iter_mut().flatten() {
        request.needs_exemptions = match request.remedy {
            Remedy::Restart => {
                replay::would_proxy_what_works(context, request, &traffic) || would_proxy_mirror(context, request)
            }
            Remedy::Rewrite { old, .. } => !old.is_key() && would_proxy_mirror(context, request),
            _ => false,
        };
    }
    let mut lists = vec![None; mistakes.len()];
    let mut by_needs = foldhash::HashMap::default();
    for group in sharing::groups(mistakes, &requests) {
        let members: Vec<&Request> = group.iter().flat_map(|index| &requests[*index]).collect();
        let build = || std::rc::Rc::new(list::build(context, &members, &traffic));
        let needs: Option<Vec<_>> = members.iter().map(|request| list::Needs::of(request)).collect();
        let list = match needs {
            Some(needs) => by_needs.entry(needs).or_insert_with(build).clone(),
            None => build(),
        };
        for index in group {
            lists[index] = Some(list.clone());
        }
    }
    let mut values = sharing::Values::default();
    let mut proposals = Vec::new();
    for (requests, list) in requests.iter().zip(&lists) {
        proposals.push(propose(context, requests, list.as_deref(), &traffic, &mut values));
    }
    proposals
}

fn would_proxy_mirror(context: &Context, request: &Request) -> bool {
    let after = replay::variables_after(context, request, None);
    mirrors::rerouted(context, request.actor, &after).iter().any(|mirror| mirrors::works_direct(context, mirror))
}

fn propose<'a>(
    context: &Context<'a>,
    requests: &[Request<'a>],
    list: Option<&NewList>,
    traffic: &Traffic<'a>,
    values: &mut sharing::Values,
) -> Proposal<'a> {
    if requests.is_empty() {
        return Proposal::Nothing;
    }
    if context.model.node.is_renumbered {
        return Proposal::Withheld(Withheld::Renumbered, Vec::new());
    }
    if requests.iter().any(Request::would_replace_unread_list) {
        return Proposal::Withheld(Withheld::ListUnread, Vec::new());
    }
    let mut fix = Fix::default();
    for request in requests {
        let changes = edits::changes(context, request, list.map(|new| &new.value));
        if !changes.is_empty() || matches!(request.remedy, Remedy::Restart) {
            restarts::add(context, request, changes, &mut fix);
        }
    }
    let caveats = list.map(|new| new.caveats.clone()).unwrap_or_default();
    if fix.is_empty() {
        return Proposal::Withheld(Withheld::ChangesNothing, caveats);
    }
    for request in requests {
        let Remedy::AddProxy(url) = &request.remedy else { continue };
        let Some(proxy) = &url.target else { continue };
        match traffic.record_of(proxy, request) {
            Record::Serves => {}
            Record::Unseen => fix.warn(Caveat::Unchecked(proxy.clone())),
            Record::WantsLogin if url.has_credentials => {}
            Record::WantsLogin => fix.warn(Caveat::NeedsLogin(proxy.clone())),
            Record::Fails => return Proposal::Withheld(Withheld::ProxyFails, caveats),
        }
    }
    let outcome = replay::replay(context, requests, list.map(|new| &*new.value), traffic);
    if let Some(withheld) = outcome.objection() {
        return Proposal::Withheld(withheld, caveats);
    }
    fix.replay = outcome.shown();
    fix.caveats.extend(caveats);
    restarts::finish(context, requests, &mut fix);
    let is_garbled = |caveat: &Caveat| matches!(caveat, Caveat::Garbled(..));
    if fix.caveats.iter().any(is_garbled) {
        return Proposal::Withheld(Withheld::Garbled, fix.caveats.into_iter().filter(is_garbled).collect());
    }
    values.align(&mut fix);
    Proposal::Fix(fix)
}

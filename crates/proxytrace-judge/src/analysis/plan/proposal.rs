//! Puts one mistake's fix together, and withholds it if it would not help or could do harm.

use proxytrace_core::{dialect::Client, proxy::ProxyScheme};

use super::{
    edits,
    fix::{Caveat, Change, Fix, Proposal, WithholdReason},
    list::NewList,
    replay,
    request::FixRequest,
    restarts,
    traffic::{ProxyHealth, Traffic},
};
use crate::analysis::{causes::Remedy, context::Context};

/// The proposal for the requests of one mistake.
pub fn propose<'a>(
    context: &Context<'a>,
    requests: &[FixRequest<'a>],
    list: Option<&NewList>,
    traffic: &Traffic<'a>,
) -> Proposal<'a> {
    if requests.is_empty() {
        return Proposal::Nothing;
    }
    if let Err(reason) = check_inputs(context, requests) {
        return Proposal::Withheld(reason, Vec::new());
    }
    let list_caveats = list.map(|list| list.caveats.clone()).unwrap_or_default();
    let mut fix = match checked_fix(context, requests, list, traffic) {
        Ok(fix) => fix,
        Err(reason) => return Proposal::Withheld(reason, list_caveats),
    };
    fix.caveats.extend(list_caveats);
    if fix.changes.iter().any(is_of_aliased_value) {
        fix.add_caveat(Caveat::AliasedValue);
    }
    restarts::finish(context, requests, &mut fix);
    // Both the list and `finish` may find a garbled value, so this check comes last.
    let garbled: Vec<Caveat> =
        fix.caveats.iter().filter(|caveat| matches!(caveat, Caveat::Garbled(..))).cloned().collect();
    if !garbled.is_empty() {
        return Proposal::Withheld(WithholdReason::Garbled, garbled);
    }
    Proposal::Fix(fix)
}

fn is_of_aliased_value(change: &Change) -> bool {
    change.actor.declaration.is_some_and(|declaration| declaration.aliased.contains(&change.name.as_str()))
}

/// Checks that what a new value would be built from is known.
fn check_inputs(context: &Context, requests: &[FixRequest]) -> Result<(), WithholdReason> {
    if context.model.node.is_renumbered {
        return Err(WithholdReason::Renumbered);
    }
    if requests.iter().any(FixRequest::would_replace_unread_list) {
        return Err(WithholdReason::ListUnread);
    }
    Ok(())
}

/// The edits and restarts, once they have been checked against the recorded traffic.
fn checked_fix<'a>(
    context: &Context<'a>,
    requests: &[FixRequest<'a>],
    list: Option<&NewList>,
    traffic: &Traffic<'a>,
) -> Result<Fix<'a>, WithholdReason> {
    let mut fix = Fix::default();
    for request in requests {
        let changes = edits::changes(context, request, list.map(|list| &list.value));
        if !changes.is_empty() || matches!(request.remedy, Remedy::Restart) {
            restarts::add(context, request, changes, &mut fix);
        }
    }
    if fix.is_empty() && requests.iter().any(|request| edits::unset_names(request.actor).next().is_some()) {
        return Err(WithholdReason::UnsetByUnit);
    }
    if fix.is_empty() {
        return Err(WithholdReason::ChangesNothing);
    }
    for request in requests {
        check_new_proxy(request, traffic, &mut fix)?;
    }
    fix.replay = replay::check(context, requests, list.map(|list| &*list.value), traffic)?;
    Ok(fix)
}

/// Checks that a proxy which the request adds has not been seen to fail, and warns if it has not been seen to work.
fn check_new_proxy(request: &FixRequest, traffic: &Traffic, fix: &mut Fix) -> Result<(), WithholdReason> {
    let Remedy::AddProxy(url) = &request.remedy else { return Ok(()) };
    let Some(proxy) = &url.target else { return Ok(()) };
    let mut clients = request.accused().filter_map(|attempt| attempt.client);
    if matches!(url.scheme, Some(ProxyScheme::Socks(_))) && !clients.all(Client::speaks_socks) {
        return Err(WithholdReason::NeedsSocks);
    }
    if traffic.has_wrong_scheme(url) {
        return Err(WithholdReason::ProxyFails);
    }
    match traffic.health_of(proxy, request) {
        ProxyHealth::Serves => {}
        ProxyHealth::Unknown => fix.add_caveat(Caveat::Unchecked(proxy.clone())),
        ProxyHealth::WantsLogin if url.has_credentials => {}
        ProxyHealth::WantsLogin => fix.add_caveat(Caveat::NeedsLogin(proxy.clone())),
        ProxyHealth::NeedsRelay => return Err(WithholdReason::NeedsRelay),
        ProxyHealth::Fails => return Err(WithholdReason::ProxyFails),
    }
    Ok(())
}

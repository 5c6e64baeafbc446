//! Finds the gap of a COMMAND that failed, although its connections look whole.
//!
//! What passes inside TLS is not read. For example, a proxy that inspects TLS answers `CONNECT` with 200, and the
//! request inside with 403. That has the course of any short answer.

use std::cmp::Reverse;

use proxytrace_core::{
    catalog::ProgramRole,
    event::{Awaited, Outcome},
    text::distinct,
};

use super::gap::Gap;
use crate::analysis::{actors::Actor, attempts::Attempt, context::Context, faults::Fault, verdict::Severity};

const NAMED_TARGETS: usize = 3;

/// The tunnels and outside TLS connections that may hide why COMMAND failed, the latest first.
pub fn suspect_tunnels<'a>(context: &Context, attempts: &'a [Attempt<'a>]) -> Vec<&'a Attempt<'a>> {
    if !context.has_command_failed() && !context.was_command_interrupted() {
        return Vec::new();
    }
    let mut tunnels: Vec<&Attempt> = attempts.iter().filter(|attempt| may_hide_refusal(attempt)).collect();
    // A command such as `crictl pull` leaves its work to the runtime.
    let has_own = tunnels.iter().any(|attempt| attempt.actor.process.command);
    let takes_runtime = !has_own || context.watched_installer().is_some();
    tunnels.retain(|attempt| attempt.actor.process.command || (takes_runtime && attempt.actor.program.is_runtime()));
    // The user may cancel a healthy download. Only a request that was still unanswered is in doubt then.
    if context.was_command_interrupted() {
        tunnels.retain(|attempt| attempt.course().is_some_and(|course| course.awaited == Some(Awaited::Answer)));
    }
    tunnels.sort_by_key(|attempt| Reverse(attempt.last_start));
    tunnels
}

fn may_hide_refusal(attempt: &Attempt) -> bool {
    let looks_harmless = attempt.courses.is_some() && !attempt.has_failed();
    looks_harmless && attempt.target.is_some() && !attempt.is_direct_inside() && !attempt.actor.program.is_relay()
}

/// Whether a failed COMMAND connected to its proxy, and sent nothing that has the form of a request to a proxy.
fn has_unread_request(context: &Context, attempt: &Attempt) -> bool {
    let is_only_connected = attempt.outcome() == Some(Outcome::Connected) && attempt.protocol.is_none();
    context.has_command_failed() && attempt.actor.process.command && attempt.proxy.is_some() && is_only_connected
}

/// Whether this part of a failed COMMAND, which could not reach the outside, is on a node where no proxy is known.
pub fn may_lack_proxy(context: &Context, actor: &Actor) -> bool {
    let could_use_proxy = actor.program.role != ProgramRole::NetworkTool;
    context.has_command_failed() && actor.process.command && could_use_proxy && context.proxies.known.is_empty()
}

/// `None` if COMMAND did not fail, or if a finding says why it did.
pub fn gap(context: &Context, attempts: &[Attempt], faults: &[Fault]) -> Option<Gap> {
    let tunnels = suspect_tunnels(context, attempts);
    let unread_request = attempts.iter().find(|attempt| has_unread_request(context, attempt));
    if tunnels.is_empty() && unread_request.is_none() {
        return None;
    }
    if is_explained(&tunnels, faults) {
        return None;
    }
    if tunnels.is_empty() {
        return unread_request?.proxy.clone().map(Gap::UnreadRequest);
    }
    let mut targets = distinct(tunnels.iter().filter_map(|attempt| attempt.target.clone()));
    targets.truncate(NAMED_TARGETS);
    Some(Gap::FailedCommand(targets))
}

/// Whether a finding says why COMMAND failed, so that these suspect tunnels need not be doubted.
pub fn is_explained(tunnels: &[&Attempt], faults: &[Fault]) -> bool {
    faults.iter().any(|fault| {
        let actor = fault.attempt.actor;
        let is_involved = actor.process.command || tunnels.iter().any(|tunnel| tunnel.actor.key == actor.key);
        fault.severity > Severity::Note && fault.attempt.has_failed() && is_involved
    })
}

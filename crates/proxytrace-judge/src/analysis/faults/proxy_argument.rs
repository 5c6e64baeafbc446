//! Tells whether a failed peer may be a proxy that the program was given as an argument, as with `curl -x`.
//!
//! Arguments are not recorded, and a dial that fails sends no request. So it looks like a direct one.

use proxytrace_core::{
    catalog::{filters::PROXY_HOST_NAMES, ports},
    event::Outcome,
    proxy::Tool,
    target::{Host, Scheme},
};

use crate::analysis::{attempts::Attempt, cluster::InternalEvidence, context::Context, proxies::may_be_proxy_port};

/// Whether COMMAND's arguments name a proxy, and this failed dial or look-up may have been for it.
pub fn is_named(context: &Context, attempt: &Attempt) -> bool {
    if has_proxy_in_arguments(context, attempt) != Some(true) {
        return false;
    }
    // Another program's arguments may be for someone else, as in `helm --set proxy=`, and a look-up has no port to go by.
    if attempt.answer().is_some() {
        return takes_argument(attempt);
    }
    let is_command_itself = context.model.options.command.as_ref() == Some(&attempt.actor.process.name);
    let has_fitting_port = failed_port(attempt).is_some_and(|port| port != Scheme::Https.default_port());
    has_fitting_port && (is_command_itself || takes_argument(attempt))
}

/// Whether the peer's port or name is a proxy's. The dial is then not taken for one that lacked a proxy.
pub fn is_likely(context: &Context, attempt: &Attempt) -> bool {
    let Some((target, port)) = attempt.target.as_ref().zip(failed_unusual_port(attempt)) else { return false };
    let is_on_node = target.host.address().is_some_and(|address| context.model.node.addresses.contains(&address));
    let is_proxy_host = !is_on_node && context.proxies.is_proxy_host(attempt.actor, &target.host);
    if port == ports::SQUID || is_proxy_host || has_name_of_proxy(&target.host) {
        return true;
    }
    ports::is_usual_for_proxy(port) && is_possible(context, attempt)
}

/// Whether nothing rules it out, as in a script whose arguments are not known. The proxy is then not cleared.
pub fn is_possible(context: &Context, attempt: &Attempt) -> bool {
    let may_host_proxy = match attempt.internal.as_ref().map(|internal| &internal.evidence) {
        None | Some(InternalEvidence::Listed(_)) => true,
        // Outside COMMAND, such a dial is mostly a health check.
        Some(InternalEvidence::Loopback | InternalEvidence::OwnAddress) => attempt.actor.process.command,
        Some(_) => false,
    };
    let has_unknown_arguments = takes_argument(attempt) && has_proxy_in_arguments(context, attempt).is_none();
    has_unknown_arguments && may_host_proxy && failed_unusual_port(attempt).is_some()
}

pub fn has_name_of_proxy(host: &Host) -> bool {
    let word = host.first_label().trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    PROXY_HOST_NAMES.contains(&word)
}

/// `None` if that is not known.
fn has_proxy_in_arguments(context: &Context, attempt: &Attempt) -> Option<bool> {
    context.model.options.proxy_in_arguments.filter(|_| attempt.actor.process.command)
}

fn takes_argument(attempt: &Attempt) -> bool {
    attempt.actor.program.tool.is_some_and(Tool::takes_proxy_argument)
}

/// The port of a failed dial, unless another kind of service is known to listen there.
fn failed_port(attempt: &Attempt) -> Option<u16> {
    let port = attempt.target.as_ref()?.port?;
    let has_failed = attempt.outcome().is_some_and(Outcome::is_failed_dial);
    if has_failed && may_be_proxy_port(port) && !ports::is_health(port) { Some(port) } else { None }
}

/// Many a server on the ports 80 and 443 has a proxy's name, as proxy.golang.org does.
fn failed_unusual_port(attempt: &Attempt) -> Option<u16> {
    failed_port(attempt)
        .filter(|port| ![Scheme::Http, Scheme::Https].iter().any(|scheme| scheme.default_port() == *port))
}

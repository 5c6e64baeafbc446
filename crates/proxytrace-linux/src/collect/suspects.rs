//! Finds the processes whose settings a client may refuse.
//!
//! A value that a client refuses leads to no connection, so its process is reported without one.

use proxytrace_core::{
    event::Process,
    proxy::{Variable, list},
};

/// Whether some variable or key of the process may be misread, or refused before any dial.
pub fn may_be_refused(process: &Process) -> bool {
    let variables = process.variables_and_keys();
    if variables.spellings("no_proxy").any(|variable| list::problem(variable.value()).is_some()) {
        return true;
    }
    let is_refused = |variable: &Variable| {
        let Some((client, url)) = process.client.zip(variable.url()) else { return false };
        let lacks_port = url.target.is_some_and(|target| target.port.is_none());
        (url.scheme.is_none() && client.needs_scheme())
            || (lacks_port && client.needs_port())
            || client.fails_on(&variables, variable)
    };
    variables.proxies().any(|(variable, url)| !url.flaws.is_empty() || is_refused(variable))
}

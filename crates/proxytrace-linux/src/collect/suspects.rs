//! Finds the processes whose settings a client may refuse.
//!
//! A value that a client refuses leads to no connection, so its process is reported without one.

use proxytrace_core::{
    dialect::Client,
    event::Process,
    proxy::{ProxyScheme, Variable, Variables, list},
};

/// Whether some variable or key of the process may be misread, or refused before any dial.
pub fn may_be_refused(process: &Process) -> bool {
    let variables = process.variables_and_keys();
    if variables.spellings("no_proxy").any(|variable| list::problem(variable.value()).is_some()) {
        return true;
    }
    if process.client.is_some_and(|runtime| may_throw(runtime, &variables)) {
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

/// Whether some library of this runtime throws on a SOCKS proxy, or on an entry of the list.
fn may_throw(runtime: Client, variables: &Variables) -> bool {
    let libraries = || Client::all().filter(|library| library.runs_on(runtime));
    let mut socks_proxies = variables.proxies().filter(|(_, url)| matches!(url.scheme, Some(ProxyScheme::Socks(_))));
    if socks_proxies.any(|(variable, _)| libraries().any(|library| library.fails_on(variables, variable))) {
        return true;
    }
    libraries().flat_map(Client::dialects).any(|dialect| dialect.fatal_entry(variables).is_some())
}

//! Advice: what a person can do apart from the edits and commands of a fix.

use ipnet::IpNet;
use proxytrace_core::{
    catalog::{self, Bypass, add_ons::AddOn, ports},
    dialect::{Client, Library},
    event::{Answer, Assignment, Outcome, RequestFlaw, Syntax},
    proxy::{NoProxyList, Variables},
    target::Scheme,
};

use super::{ancestors, exchange, logins, neighbours, phrases, tunnels};
use crate::analysis::{
    attempts::Attempt,
    causes::{Reason, Remedy},
    context::Context,
    faults::{MissingFact, Obstacle, Refusal, Symptom},
    mistakes::FaultGroup,
};

/// The advice for this group's symptom, then that for its cause.
pub fn of(context: &Context, group: &FaultGroup) -> Vec<String> {
    if group.resolution().is_some() {
        return Vec::new();
    }
    if let Some(advice) = exchange::advice(group) {
        return vec![advice.to_owned()];
    }
    let mut advice = Vec::new();
    if !neighbours::contradicts_usual_advice(group) {
        advice.extend(for_symptom(context, group).iter().map(|text| text.to_string()));
    }
    advice.extend(neighbours::advice(group));
    advice.extend(tunnels::advice(context, group));
    let actor = group.actor();
    if actor.running_with.is_some() && !actor.is_login_shell() {
        advice.push(format!("mend the file before {} is restarted, or the node boots", actor.name()));
        if matches!(group.cause.reason, Reason::NoProxyVariables) {
            advice.push("if the proxy was removed on purpose, a restart ends this warning".to_owned());
        }
    }
    if group.lead().symptom == Symptom::LoginScheme && group.cause.reason.cause().is_none() {
        advice.extend(logins::advice_on_scheme(group.lead().attempt));
    }
    advice.extend(for_sidecar(context, group));
    advice.extend(for_reason(context, group));
    advice.extend(for_libraries(group));
    advice.extend(for_library_without_tunnel(group));
    advice.extend(for_add_on(group));
    advice
}

pub fn may_need_network_team(group: &FaultGroup) -> bool {
    match group.lead().symptom {
        Symptom::TunnelCut => true,
        // A misspelt name, or the pod's own sidecar, is the likelier cause of these.
        Symptom::ProxyRefused(Refusal::Upstream | Refusal::Sidecar) => false,
        Symptom::ProxyRefused(_) => group.cause.reason.cause().is_none(),
        _ => false,
    }
}

fn for_symptom(context: &Context, group: &FaultGroup) -> &'static [&'static str] {
    let fault = group.lead();
    let has_cause = group.cause.reason.cause().is_some();
    match fault.symptom {
        Symptom::InternalViaProxy if group.identity.is_note => {
            &["nothing failed; if the proxy is meant to be used for it, say so with --external"]
        }
        Symptom::ProxyScheme { .. } => {
            &["the URL's scheme is how the proxy itself is spoken to, whatever the variable is called"]
        }
        _ if has_cause => &[],
        // `for_reason` has more specific advice for these two.
        _ if matches!(group.cause.reason, Reason::Overrides(..) | Reason::ServesBothSchemes(_)) => &[],
        Symptom::ProxyUnreachable(Obstacle::ContainerLoopback) => {
            &["name the proxy by an address of the node, and let it listen there"]
        }
        Symptom::ProxyUnreachable(Obstacle::Bridge) => {
            &["move that container network to a range that the company does not use"]
        }
        Symptom::ProxyUnreachable(Obstacle::Name | Obstacle::Url) => {
            &["check the proxy's name and the node's resolver, or remove the variables if this network has no proxy"]
        }
        Symptom::ProxyUnreachable(Obstacle::Network) => {
            &["check the proxy's address and port, that it runs, and the firewalls on the way"]
        }
        Symptom::ProxyUnreachable(Obstacle::BehindService) => {
            &["check that the Service's pods run, and that no network policy keeps this one from them"]
        }
        Symptom::Unexplained(MissingFact::Target) => &[
            "the proxy's log has the request; a client that asks for a local socket must be run without the proxy variables",
        ],
        Symptom::Unexplained(MissingFact::Peer) => {
            &["look up the proxy's name, or the pods of its Service, and compare"]
        }
        Symptom::Unexplained(MissingFact::Purpose) => {
            &["if its flags name this as a proxy, check the address and the port there, and that the proxy runs"]
        }
        Symptom::Unexplained(MissingFact::Client) => {
            &["the mesh's log names the pod: give that pod the proxy, and leave the mesh as it is"]
        }
        Symptom::Unexplained(MissingFact::Responder) => &[
            "look for a redirect with `nft list ruleset`, and ask whether the network filters this host or this TLS version",
        ],
        Symptom::Unexplained(MissingFact::Cause) => &["read the program's own log, and that of the peer"],
        Symptom::ProxyRefused(Refusal::Policy) if fault.attempt.reply().is_some_and(|reply| reply.sends_to_page()) => {
            &[
                "the proxy sends it to a login page or a block page, which only a browser can use: ask the proxy's operator to allow it without that page",
            ]
        }
        Symptom::ProxyRefused(Refusal::Policy) => {
            &["ask the proxy's operator to allow it; if it lies inside your network, add it to NO_PROXY"]
        }
        Symptom::ProxyRefused(Refusal::Upstream) => {
            &["check the name, and the proxy's own log; if it lies inside your network, add it to NO_PROXY"]
        }
        Symptom::ProxyRefused(Refusal::HangUp | Refusal::Silence) => {
            &["this shows no cause: read the proxy's own log, and ask its operator for its port and scheme"]
        }
        Symptom::ProxyAuth => logins::advice_on_password(fault.attempt),
        Symptom::NotTheProxy => for_failure_without_proxy(context, fault.attempt),
        _ => &[],
    }
}

fn for_failure_without_proxy(context: &Context, attempt: &Attempt) -> &'static [&'static str] {
    let is_blocked_outside = attempt.internal.is_none() && attempt.outcome() != Some(Outcome::Refused);
    if is_blocked_outside {
        let service = attempt.non_http_service();
        if service == Some(ports::SSH) {
            return &["use an https:// address, give ssh a ProxyCommand, or ask for the firewall to be opened"];
        }
        if service == Some(ports::DNS) && phrases::own_resolver(context, attempt).is_some() {
            return &["make the program ask the node's own resolver, or ask for the firewall to be opened"];
        }
    }
    match attempt.outcome() {
        Some(Outcome::Blocked) => &["look for a local firewall rule, with `nft list ruleset` or `iptables-save`"],
        Some(Outcome::NoRoute) => &["check `ip route`, and the network plugin"],
        Some(Outcome::Refused) => &["nothing listens there: read the log of the service that should"],
        Some(Outcome::Unreachable) => &["check that the host is up, and the firewalls on the way"],
        Some(Outcome::TlsAborted | Outcome::TlsUnused) => {
            &["check the server's certificate, and that the client has the authority that issued it"]
        }
        Some(Outcome::Cut) => &["read the log of the server, or of its load balancer"],
        Some(outcome) if !outcome.is_failed_dial() => {
            &["check that the port speaks TLS, and read the log of the server or of its load balancer"]
        }
        Some(_) => &["check the firewalls on the way and, for a service or a pod, the cluster's network"],
        None if attempt.answer() == Some(Answer::NoSuchName) => {
            &["check the name, and that the resolver should know it"]
        }
        None => &["check the resolver in /etc/resolv.conf"],
    }
}

/// The add-on's own setting, where the cause is another.
fn for_add_on(group: &FaultGroup) -> Option<String> {
    let add_on = group.actor().add_on()?;
    if group.lead().symptom != Symptom::ExternalDirect || matches!(group.cause.reason, Reason::AddOnIgnoresVariables(_))
    {
        return None;
    }
    Some(format!("{}: {}", phrases::ignores_variables(add_on), way_to_proxy(add_on)))
}

fn way_to_proxy(add_on: &AddOn) -> &str {
    add_on.setting.as_deref().unwrap_or(
        "it has no setting for a proxy, so send its connections through a transparent relay, such as redsocks or an egress gateway",
    )
}

/// New variables do nothing for a library that ignores them, and the process may use one.
fn for_libraries(group: &FaultGroup) -> Vec<String> {
    let attempt = group.lead().attempt;
    let lacks_proxy = matches!(group.cause.remedy, Remedy::AddProxy(_));
    let left_proxy_unused = group.lead().symptom == Symptom::ExternalDirect && attempt.actor.has_proxy();
    if lacks_proxy && attempt.is_library_inferred {
        return for_other_library(attempt).into_iter().collect();
    }
    if attempt.library.is_some() || !(lacks_proxy || left_proxy_unused) {
        return Vec::new();
    }
    let libraries = group.actor().process.libraries.iter().filter(|library| !library.is_shared);
    let ignoring = libraries.filter(|library| library.client.ignores_variables());
    let advise = |library: &Library| {
        Some(format!("if it uses {library}, which it has, also {}", library.client.advice().to_use_proxy.as_ref()?))
    };
    ignoring.filter_map(advise).collect()
}

/// New variables only move the fault if the library then asks the proxy for an `https://` URL without a tunnel.
fn for_library_without_tunnel(group: &FaultGroup) -> Option<String> {
    let attempt = group.lead().attempt;
    if !matches!(group.cause.remedy, Remedy::AddProxy(_)) || attempt.url()?.scheme != Scheme::Https {
        return None;
    }
    let library = attempt.library?;
    let advice = library.client.advice();
    if library.version? >= advice.tunnels_from? {
        return None;
    }
    Some(format!("{library} opens no tunnel, which most proxies refuse, so also {}", advice.to_open_tunnel.as_ref()?))
}

/// Without variables every library goes direct, so the route does not rule the runtime's own client out.
fn for_other_library(attempt: &Attempt) -> Option<String> {
    let runtime = attempt.actor.process.client.filter(|runtime| runtime.ignores_variables())?;
    let cure = runtime.advice().to_use_proxy.as_ref()?;
    Some(format!("if this request was not made with {}, also {cure}", attempt.library?))
}

fn for_sidecar(context: &Context, group: &FaultGroup) -> Option<String> {
    let fault = group.lead();
    if fault.symptom != Symptom::ProxyRefused(Refusal::Sidecar) {
        return None;
    }
    let peer = fault.attempt.peer()?;
    let how = match catalog::program(phrases::sidecar(context, fault.attempt)?).bypass {
        Some(Bypass::Range(name)) => format!(": in Istio, annotate the pod with {name}={}", IpNet::from(peer.ip())),
        Some(Bypass::Port(name)) => format!(": annotate the pod with {name}={}", peer.port()),
        None => String::new(),
    };
    Some(format!("let the proxy's address {peer} past the sidecar{how}"))
}

fn for_reason(context: &Context, group: &FaultGroup) -> Option<String> {
    let actor = group.actor();
    let text = match &group.cause.reason {
        Reason::OtherProxy(_) if actor.is_spec() => "if that is meant, name each right proxy with --expect-proxy",
        Reason::NewerThanPod => "a container reads its variables only when it starts, so replace the pod",
        Reason::OtherProxy(_) => "`proxytrace fix --proxy URL` moves a node's settings to the right proxy",
        Reason::NoProxyAnywhere => {
            "if this network has a proxy, `sudo proxytrace fix --proxy URL` sets the node up for it"
        }
        Reason::ProxyNotNamed => "look for a proxy in the program's own flags or configuration",
        Reason::ProxyIgnored(_) => "look for a proxy setting in the program's own configuration",
        Reason::ValueUnknown(_) | Reason::AddressesReplaced(_) if actor.is_spec() => {
            "to judge the real value, give the final objects, or audit on a node"
        }
        Reason::AddressesReplaced(_) => "to judge the real value, audit on the node",
        Reason::ValueUnknown(_) => "to judge the real value, audit from a new login, or while the program runs",
        Reason::HoldsCredentials(_) if group.cause.lines.iter().any(|line| actor.is_older_than(line)) => {
            "this file was changed after the process started: if that was the password, a restart is enough"
        }
        Reason::FlawedUrl { flaw, .. } => flaw.remedy(),
        Reason::Garbled(variable) => variable.garble()?.remedy(),
        Reason::LineDropped(line) if line.cancelled => "remove what cancels this line, then reload and restart",
        Reason::LineDropped(line)
            if line.syntax == Syntax::Unit
                && let Some(corrected) = corrected_unit_line(line) =>
        {
            return Some(format!("write the line as {corrected} under [Service], then reload and restart"));
        }
        Reason::LineDropped(_) => "correct or remove the line",
        Reason::KeyIgnored(_) => "look at its command line, and at any settings of its project or repository",
        Reason::ExemptsNothing(_) => "remove this line; where a proxy is needed, set HTTPS_PROXY and NO_PROXY instead",
        Reason::Overrides(_, hidden) => {
            return Some(format!("correct this line, or remove it so that {} applies", hidden.name()));
        }
        Reason::ServesBothSchemes(key) => {
            let name = key.tool()?.proxy_key(Scheme::Https);
            return Some(format!(
                "a package cache opens no tunnels: set {name} to a proxy that does, or to \"DIRECT\"; if this is no cache, ask its operator to allow the host"
            ));
        }
        Reason::Unusable(Client::JAVA, _) => "give only the host there, and the port in the matching proxyPort",
        Reason::Unusable(_, variable) if variable.url()?.scheme.is_some() => "give it an http:// proxy, or none",
        Reason::SecondManifest => {
            "move this file out of the folder: every file there is read, unless its name starts with a dot"
        }
        Reason::FatalEntry { entry, .. } => {
            return Some(format!(
                "give such a program a list without {entry}; other clients may need that entry, so keep it for them"
            ));
        }
        Reason::MiswrittenRequest(flaw) => for_request(group.lead().attempt, *flaw),
        Reason::OnlyAddressMatched { .. } => {
            let own = group.lead().attempt.client.and_then(|client| client.advice().to_match_name.as_deref());
            let rest = own.unwrap_or("list the range that it lies in, if there is one");
            return Some(format!("an entry for the address works only until the name gets another, so {rest}"));
        }
        Reason::NoLoginForTunnels(client) => client.advice().to_log_in_to_tunnel.as_deref()?,
        Reason::DroppedByAncestor(handover) => return Some(ancestors::advice_on_loss(handover)),
        Reason::SetByAncestor(handover) => {
            return Some(format!("correct the value in {}, or in a file that it reads", handover.ancestor));
        }
        Reason::SetByCommand => "remove from COMMAND what sets or unsets the proxy variables",
        Reason::KubeconfigProxyIgnored(key) => {
            let url = key.url()?.corrected(None)?;
            return Some(format!("give this one command that proxy as a variable: put HTTPS_PROXY={url} before it"));
        }
        Reason::AddOnIgnoresVariables(add_on) => way_to_proxy(add_on),
        Reason::ReadsNoList(client) => client.advice().to_go_direct.as_deref()?,
        Reason::IgnoresVariables(Client::JAVA) | Reason::NoProxyKeys(_)
            if matches!(group.cause.remedy, Remedy::SetKeys { .. }) =>
        {
            "some Java programs ignore the properties too; if this one does, it needs a setting of its own or a transparent relay"
        }
        Reason::IgnoresVariables(client) => return for_ignored_variables(group.lead().attempt, *client),
        Reason::EntryIgnored { is_literal: true, .. } if actor.variables.spellings("no_proxy").count() < 2 => {
            "the host is listed already: try the list in both spellings, upgrade the client, or run it without the proxy variables"
        }
        Reason::EntryIgnored { is_literal: true, .. } => {
            "the host is listed already, so no value can help: upgrade the client, or run it without the proxy variables"
        }
        Reason::DroppedByElevator => {
            let shell = context.actors.iter().find(|other| other.is_login_shell()).map(|shell| &shell.variables);
            let dropped = context.model.options.dropped.as_ref().or(shell)?;
            return Some(format!("run it with `{}`", preserving_sudo(dropped)));
        }
        _ => return None,
    };
    Some(text.to_owned())
}

fn for_ignored_variables(attempt: &Attempt, client: Client) -> Option<String> {
    let cure = client.advice().to_use_proxy.as_deref()?;
    if attempt.is_library_inferred {
        return Some(format!("{cure}; if it opens its connections in another way, its code must name the proxy"));
    }
    let mut libraries = attempt.actor.process.libraries.iter();
    if let Some(option) = libraries.find(|library| library.client.is_turned_on_in(client)) {
        return Some(format!("it runs as {option}, so it is probably too old for that: upgrade it, or {cure}"));
    }
    Some(cure.to_owned())
}

fn for_request(attempt: &Attempt, flaw: RequestFlaw) -> &'static str {
    match flaw {
        RequestFlaw::NoTunnel => {
            let own = attempt.client.and_then(|client| client.advice().to_open_tunnel.as_deref());
            own.unwrap_or("upgrade its HTTP library, or give that a proxy agent which opens a tunnel")
        }
        RequestFlaw::LocalSocket => "upgrade the program, or run it without the proxy variables",
        RequestFlaw::UrlAsTarget | RequestFlaw::IncompleteTarget => {
            "give the program its server as HOST:PORT, or upgrade it"
        }
        RequestFlaw::BareIpv6 => "use the host's name in place of its address, or upgrade the client",
    }
}

/// A unit's line, rewritten so that systemd reads it. The result holds no password.
fn corrected_unit_line(line: &Assignment) -> Option<String> {
    let variable = &line.variable;
    let value = match variable.url() {
        Some(url) => url.corrected(None)?,
        None => NoProxyList::parse(variable.value()).to_string(),
    };
    if value.is_empty() {
        return None;
    }
    Some(format!("Environment=\"{}={value}\"", variable.name()))
}

/// The form of sudo that keeps these variables. sudo-rs ignores `-E`.
pub fn preserving_sudo(variables: &Variables) -> String {
    let names: Vec<&str> = variables.iter().map(|variable| variable.name()).collect();
    format!("sudo --preserve-env={}", names.join(","))
}

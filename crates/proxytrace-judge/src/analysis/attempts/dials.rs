//! Routes the URLs that a workload is given as its client would, and makes an attempt of each wrong route.
//!
//! For example, `--backend=https://stock:8081` goes to the proxy even with `.svc` in the list, because a client matches
//! the name as it is written.

use proxytrace_core::{
    catalog::mirrors::INNER_LABELS,
    dialect::{Client, Decision},
    objects::{Dial, DialCertainty},
    proxy::Variable,
    target::{Scheme, Target, Url, is_link_local},
};

use super::attempt::{Attempt, Evidence};
use crate::analysis::{
    actors::Actor,
    cluster::{Confidence, Internal, InternalEvidence},
    context::Context,
};

pub fn attempts<'a>(context: &Context, actor: &'a Actor<'a>) -> Vec<Attempt<'a>> {
    let dials = actor.declaration.into_iter().flat_map(|declaration| &declaration.dials);
    dials.filter(|dial| may_be_dialled(actor, dial)).filter_map(|dial| wrong_route(context, actor, dial)).collect()
}

/// Whether the known entries of its list cover each internal host that the actor is given.
pub fn are_exempted(context: &Context, actor: &Actor) -> bool {
    let dials = actor.declaration.into_iter().flat_map(|declaration| &declaration.dials);
    let mut given = dials.filter(|dial| dial.certainty != DialCertainty::InFile && may_be_dialled(actor, dial));
    given.all(|dial| {
        classify(context, actor, dial).is_none() || context.intended_list(actor).entry_for(&target_of(dial)).is_some()
    })
}

fn target_of(dial: &Dial) -> Target {
    Target::new(dial.url.target.host.clone(), dial.url.port())
}

fn classify(context: &Context, actor: &Actor, dial: &Dial) -> Option<Internal> {
    let is_service = dial.certainty == DialCertainty::Service && !context.cluster.is_outside(&dial.url.target.host);
    if is_service {
        return Some(Internal { confidence: Confidence::Certain, evidence: InternalEvidence::ServiceAndNamespace });
    }
    context.cluster.classify(&target_of(dial), None, &actor.process)
}

/// A URL with the workload's own address is where it listens, and one with the proxy's is a copy of a setting.
fn may_be_dialled(actor: &Actor, dial: &Dial) -> bool {
    let host = &dial.url.target.host;
    let is_own = host.is_loopback() || host.address().is_some_and(|address| address.is_unspecified());
    !is_own && actor.proxy_targets().all(|proxy| proxy.host != *host)
}

fn wrong_route<'a>(context: &Context, actor: &'a Actor<'a>, dial: &'a Dial) -> Option<Attempt<'a>> {
    let internal = classify(context, actor, dial);
    let attempt = Attempt {
        client: client_for(actor, &dial.url),
        target: Some(target_of(dial)),
        ..Attempt::new(actor, Evidence::Named(dial))
    };
    let Some(internal) = internal else {
        return if misses_proxy(context, actor, dial) { Some(attempt) } else { None };
    };
    let proxy = proxy_for(context, actor, &dial.url)?.url()?.target?;
    let is_link_local = dial.url.target.host.address().is_some_and(is_link_local);
    let confidence = match dial.certainty {
        DialCertainty::Given | DialCertainty::Service => Confidence::Certain,
        DialCertainty::InFile if internal.confidence == Confidence::Likely || is_link_local => return None,
        DialCertainty::InFile => Confidence::Certain,
        DialCertainty::Dependency => Confidence::Likely,
    };
    Some(Attempt { proxy: Some(proxy), internal: Some(Internal { confidence, ..internal }), ..attempt })
}

/// Whether the URL is of a host on the internet, for whose scheme the actor has no proxy.
fn misses_proxy(context: &Context, actor: &Actor, dial: &Dial) -> bool {
    let url = &dial.url;
    // A file's plain URLs are mostly the names of XML schemas and licences.
    if dial.certainty != DialCertainty::Given && url.scheme == Scheme::Http {
        return false;
    }
    let is_public = url.target.host.name().is_some_and(|name| !is_within_company(name));
    let is_listed = context.intended_list(actor).entry_for(&url.target).is_some();
    let has_no_proxy = match actor.process.client {
        Some(client) => client.decide(&actor.variables, url) == Some(Decision::NoProxy),
        None => variable_for(actor, url.scheme).is_none(),
    };
    is_public && !is_listed && has_no_proxy && actor.has_proxy()
}

fn is_within_company(name: &str) -> bool {
    let is_on_internet =
        psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known()) || name.ends_with(".example");
    !is_on_internet || name.split('.').any(|label| INNER_LABELS.contains(&label))
}

/// An unknown client may be Go, which does not match `.cluster.local` to a name that ends in a dot.
fn client_for(actor: &Actor, url: &Url) -> Option<Client> {
    let is_absolute = url.target.host.to_string().ends_with('.');
    actor.process.client.or(if is_absolute { Some(Client::GO) } else { None })
}

/// The variable or key whose proxy the actor would use for this URL. No client exempts an unlisted host.
fn proxy_for<'a>(context: &Context, actor: &'a Actor<'a>, url: &Url) -> Option<&'a Variable> {
    let is_listed = || context.intended_list(actor).entry_for(&url.target).is_some();
    match client_for(actor, url).and_then(|client| client.decide(&actor.variables, url)) {
        Some(Decision::Proxied { proxy, .. }) => Some(proxy),
        Some(_) => None,
        None if is_listed() => None,
        None => variable_for(actor, url.scheme),
    }
}

fn variable_for<'a>(actor: &'a Actor<'a>, scheme: Scheme) -> Option<&'a Variable> {
    let mut candidates = actor.variables.spellings(scheme.variable()).chain(actor.variables.spellings("all_proxy"));
    candidates.find(|variable| !variable.value().is_empty())
}

//! The one sentence that says what went wrong, such as "kube-apiserver sends cluster traffic to the proxy".

use proxytrace_core::{
    event::{Answer, RequestFlaw},
    text::{distinct, list},
};

use super::{logins, phrases};
use crate::analysis::{
    attempts::{Defect, Evidence, Trend},
    cluster::Confidence,
    context::Context,
    faults::{MissingFact, Obstacle, Refusal, Symptom},
    mistakes::{FaultGroup, attempts_of},
};

/// The subject of a headline: one program, or several.
struct Programs {
    name: String,
    is_plural: bool,
}

impl Programs {
    fn accused_in(groups: &[&FaultGroup]) -> Self {
        let names = distinct(attempts_of(groups).map(|attempt| phrases::title(attempt.actor)));
        let name = match &names[..] {
            [first, rest @ ..] if rest.len() > 1 => format!("{first} and {} more", rest.len()),
            _ => names.join(" and "),
        };
        Self { name, is_plural: names.len() > 1 }
    }

    /// The name followed by a verb, such as "curl sends" for `send`.
    fn with_verb(&self, verb: &str) -> String {
        format!("{} {}", self.name, self.verb(verb))
    }

    fn verb(&self, plural: &str) -> String {
        if self.is_plural { plural.to_owned() } else { format!("{plural}s") }
    }
}

/// The headline of groups that are reported together. The first one decides the wording.
pub fn of(context: &Context, groups: &[&FaultGroup]) -> String {
    let first = groups[0];
    let mut sentence = sentence(context, groups);
    if attempts_of(groups).all(|attempt| attempt.actor.running_with.is_some()) {
        let start = if first.actor().is_login_shell() { "login" } else { "restart" };
        sentence = format!("after the next {start}, {sentence}");
    }
    if first.resolution().is_some() {
        return format!("resolved: {sentence}");
    }
    if matches!(first.lead().attempt.trend, Trend::Intermittent { .. }) {
        return format!("at times, {sentence}");
    }
    sentence
}

fn sentence(context: &Context, groups: &[&FaultGroup]) -> String {
    let programs = Programs::accused_in(groups);
    let name = &programs.name;
    let lead = groups[0];
    let attempt = lead.lead().attempt;
    let attempts = || attempts_of(groups);
    let targets = phrases::targets(context, attempts());
    let targets = if targets.is_empty() { "anything".to_owned() } else { list(targets, 2) };
    let proxy = attempt.proxy.as_ref().map(ToString::to_string).unwrap_or_default();
    // A client that speaks TLS to the proxy itself shows no target.
    let tls_peers = if attempt.target.is_none() { &format!("the proxy {proxy}") } else { &targets };
    match lead.lead().symptom {
        Symptom::InternalViaProxy if attempts().all(|attempt| matches!(attempt.evidence, Evidence::Named(_))) => {
            format!("{name} would send its requests for {targets} to the proxy")
        }
        Symptom::ExternalDirect if matches!(attempt.evidence, Evidence::Named(_)) => {
            format!("{name} would dial {targets} without the proxy")
        }
        Symptom::InternalViaProxy if attempt.is_predicted() => {
            format!("{name} would send cluster traffic to the proxy")
        }
        Symptom::InternalViaProxy => match attempt.confidence() {
            Some(Confidence::Certain) => format!("{} cluster traffic to the proxy", programs.with_verb("send")),
            Some(Confidence::Listed) => {
                format!("{} the proxy a target that is meant to be exempt", programs.with_verb("send"))
            }
            _ => format!("{} the proxy what looks like cluster traffic", programs.with_verb("send")),
        },
        Symptom::ExternalDirect if attempt.is_predicted() => format!("{name} would dial the outside without the proxy"),
        Symptom::ExternalDirect if attempts().all(|attempt| attempt.answer().is_some()) => {
            format!("{} up {targets} without a proxy, and {}", programs.with_verb("look"), programs.verb("fail"))
        }
        Symptom::ExternalDirect => {
            format!("{} {targets} without a proxy, and {}", programs.with_verb("dial"), programs.verb("fail"))
        }
        Symptom::ProxyUnreachable(Obstacle::Url) => format!("{name} would not find the proxy"),
        Symptom::ProxyUnreachable(Obstacle::Name) if lead.cause.reason.cause().is_some() => {
            format!("{name} cannot find the proxy")
        }
        Symptom::ProxyUnreachable(Obstacle::Name) => format!("{name} cannot resolve the proxy {proxy}"),
        Symptom::ProxyUnreachable(_) => format!("{name} cannot reach the proxy {proxy}"),
        Symptom::ProxyRefused(Refusal::Policy) => format!("the proxy does not let {name} reach {targets}"),
        Symptom::ProxyRefused(Refusal::Upstream) => format!("the proxy fails to reach {targets} for {name}"),
        Symptom::ProxyRefused(Refusal::Size) => {
            format!("the proxy limits the size of what {} from {targets}", programs.with_verb("get"))
        }
        Symptom::ProxyRefused(Refusal::Upgrade) => {
            format!("the proxy seems to let {name} open no WebSocket to {targets}")
        }
        Symptom::ProxyRefused(Refusal::HangUp) => format!("the proxy hangs up on {name}"),
        Symptom::ProxyRefused(Refusal::Silence) => format!("the proxy does not answer {name}"),
        Symptom::ProxyRefused(Refusal::Sidecar) => {
            format!(
                "the sidecar {} answers {name} in the proxy's place",
                phrases::sidecar(context, attempt).unwrap_or_default()
            )
        }
        Symptom::ProxyAuth if attempts().any(|attempt| attempt.sent_credentials) => {
            format!("the proxy rejects the credentials of {name}")
        }
        Symptom::ProxyAuth => format!("the proxy demands credentials, and {} none", programs.with_verb("send")),
        Symptom::LoginScheme => {
            format!("the proxy offers {}, and {} to log in", logins::offered(attempt), programs.with_verb("fail"))
        }
        Symptom::ProxyScheme { spoken, .. } => {
            format!("{} {} to a proxy that does not", programs.with_verb("speak"), phrases::protocol(spoken))
        }
        Symptom::ClientDefect(flaw) => {
            let what = match flaw {
                RequestFlaw::NoTunnel => format!("{targets} without a tunnel"),
                RequestFlaw::LocalSocket => "a local socket".to_owned(),
                RequestFlaw::UrlAsTarget => "a tunnel to a URL".to_owned(),
                RequestFlaw::BareIpv6 => format!("{targets} without the brackets"),
                RequestFlaw::IncompleteTarget => "a target that lacks its host or its port".to_owned(),
            };
            format!("{} the proxy for {what}, and {}", programs.with_verb("ask"), programs.verb("fail"))
        }
        Symptom::TlsRejected if attempt.exchange.is_some_and(|exchange| exchange.fatal_flaw.is_some()) => {
            format!("{name} would refuse the TLS handshake with {targets}")
        }
        Symptom::TlsRejected if context.is_probe() => {
            format!("{name} would not trust the certificate of {targets}")
        }
        Symptom::TlsRejected if attempts().any(|attempt| attempt.second_sign.is_some()) => {
            format!("{} to reject the certificate of {tls_peers}", programs.with_verb("seem"))
        }
        Symptom::TlsRejected => format!("{} the TLS handshake with {tls_peers}", programs.with_verb("abort")),
        Symptom::TlsUnused => {
            format!("{} TLS to {tls_peers}, and {} no request", programs.with_verb("open"), programs.verb("make"))
        }
        Symptom::TunnelCut => {
            let connection = if attempt.is_end_of_direct() { "TLS connection" } else { "tunnel" };
            format!("a {connection} to {tls_peers} is cut while {}", programs.with_verb("wait"))
        }
        Symptom::ProxyRefused(Refusal::SilentTunnel) => {
            format!("{} no answer from {tls_peers} inside the proxy's tunnel", programs.with_verb("get"))
        }
        Symptom::NotTheProxy if let Some(server) = phrases::own_resolver(context, attempt) => {
            format!("the name server {server} fails {name}, and a proxy cannot carry DNS")
        }
        Symptom::NotTheProxy if attempt.answer() == Some(Answer::NoSuchName) => {
            format!("{name} cannot resolve {targets}, and the proxy has no part in it")
        }
        Symptom::NotTheProxy if attempt.answer().is_some() => {
            format!("the resolver fails {name}, and the proxy has no part in it")
        }
        Symptom::NotTheProxy => format!("{name} cannot reach {targets}, and the proxy has no part in it"),
        Symptom::Unexplained(MissingFact::Target) => {
            format!(
                "{} the proxy for something that is no host, and {}",
                programs.with_verb("ask"),
                programs.verb("fail")
            )
        }
        Symptom::Unexplained(_) => format!("{name} cannot reach {targets}, and nothing shows why"),
        Symptom::MalformedSetting => {
            format!("{} of {name} will not be read as it was meant", setting_name(attempt.defect()))
        }
        Symptom::StaleSetting if matches!(attempt.defect(), Some(Defect::NewerThanPod(_))) => {
            format!("{name} may run with an old {}", setting_name(attempt.defect()))
        }
        Symptom::StaleSetting => {
            format!("{} with an old {}", programs.with_verb("run"), setting_name(attempt.defect()))
        }
        Symptom::UnexpectedProxy => {
            let proxy = attempt.defect().and_then(|defect| defect.variable().url()).map(|url| url.to_string());
            format!("{} the proxy {}, which is not expected", programs.with_verb("use"), proxy.unwrap_or_default())
        }
        Symptom::UnknownSetting => {
            format!("{} of {name} is unknown, so its routes are too", setting_name(attempt.defect()))
        }
    }
}

fn setting_name(defect: Option<Defect<'_>>) -> String {
    match defect.map(Defect::variable) {
        None => "a setting".to_owned(),
        Some(key) if key.is_key() => format!("the setting {}", key.full_name()),
        Some(variable) => variable.name().to_owned(),
    }
}

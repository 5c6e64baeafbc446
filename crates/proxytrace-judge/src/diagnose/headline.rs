//! The one sentence that says what went wrong.

use proxytrace_core::{
    event::Answer,
    proxy::ProxyScheme,
    text::{distinct, list},
};

use super::words;
use crate::analysis::{
    attempts::{Defect, Trend},
    cluster::Confidence,
    context::Context,
    faults::{Doubt, Obstacle, Refusal, Symptom},
    mistakes::Accusation,
};

/// The subject of a headline: one program, or several.
struct Who {
    name: String,
    is_plural: bool,
}

impl Who {
    fn of(accusations: &[&Accusation]) -> Self {
        let attempts = accusations.iter().flat_map(|accusation| accusation.attempts());
        let names = distinct(attempts.map(|attempt| words::title(attempt.actor)));
        let name = match &names[..] {
            [first, rest @ ..] if rest.len() > 1 => format!("{first} and {} more", rest.len()),
            _ => names.join(" and "),
        };
        Self { name, is_plural: names.len() > 1 }
    }

    /// The subject with a verb that is given in its plural form.
    fn does(&self, verb: &str) -> String {
        format!("{} {}", self.name, self.verb(verb))
    }

    fn verb(&self, plural: &str) -> String {
        if self.is_plural { plural.to_owned() } else { format!("{plural}s") }
    }
}

/// The headline of accusations that are told together. The first speaks for them.
pub fn of(context: &Context, accusations: &[&Accusation]) -> String {
    let mut sentence = sentence(context, accusations);
    let mut attempts = accusations.iter().flat_map(|accusation| accusation.attempts());
    if attempts.all(|attempt| attempt.actor.running_with.is_some()) {
        let start = if accusations[0].actor().is_login_shell() { "login" } else { "restart" };
        sentence = format!("after the next {start}, {sentence}");
    }
    match accusations[0].lead().attempt.trend {
        _ if accusations[0].resolution().is_some() => format!("resolved: {sentence}"),
        Trend::Intermittent { .. } => format!("at times, {sentence}"),
        _ => sentence,
    }
}

fn sentence(context: &Context, accusations: &[&Accusation]) -> String {
    let who = Who::of(accusations);
    let name = &who.name;
    let lead = accusations[0];
    let attempt = lead.lead().attempt;
    let attempts = || accusations.iter().flat_map(|accusation| accusation.attempts());
    let targets = words::targets(context, attempts());
    let targets = if targets.is_empty() { "anything".to_owned() } else { list(targets, 2) };
    let proxy = attempt.proxy.as_ref().map(ToString::to_string).unwrap_or_default();
    match lead.lead().symptom {
        Symptom::InternalViaProxy if attempt.is_predicted() => {
            format!("{name} would send cluster traffic to the proxy")
        }
        Symptom::InternalViaProxy => match attempt.confidence() {
            Some(Confidence::Certain) => format!("{} cluster traffic to the proxy", who.does("send")),
            Some(Confidence::Listed) => format!("{} the proxy a target that is meant to be exempt", who.does("send")),
            _ => format!("{} the proxy what looks like cluster traffic", who.does("send")),
        },
        Symptom::ExternalDirect if attempt.is_predicted() => format!("{name} would dial the outside without the proxy"),
        Symptom::ExternalDirect if attempts().all(|attempt| attempt.answer().is_some()) => {
            format!("{} up {targets} without a proxy, and {}", who.does("look"), who.verb("fail"))
        }
        Symptom::ExternalDirect => format!("{} {targets} without a proxy, and {}", who.does("dial"), who.verb("fail")),
        Symptom::ProxyUnreachable(Obstacle::Url) => format!("{name} would not find the proxy"),
        Symptom::ProxyUnreachable(Obstacle::Name) if lead.cause.reason.cause().is_some() => {
            format!("{name} cannot find the proxy")
        }
        Symptom::ProxyUnreachable(Obstacle::Name) => format!("{name} cannot resolve the proxy {proxy}"),
        Symptom::ProxyUnreachable(_) => format!("{name} cannot reach the proxy {proxy}"),
        Symptom::ProxyRefused(Refusal::Policy) => format!("the proxy does not let {name} reach {targets}"),
        Symptom::ProxyRefused(Refusal::Upstream) => format!("the proxy fails to reach {targets} for {name}"),
        Symptom::ProxyRefused(Refusal::HangUp) => format!("the proxy hangs up on {name}"),
        Symptom::ProxyRefused(Refusal::Silence) => format!("the proxy does not answer {name}"),
        Symptom::ProxyRefused(Refusal::Sidecar) => {
            format!(
                "the sidecar {} answers {name} in the proxy's place",
                words::sidecar(context, attempt).unwrap_or_default()
            )
        }
        Symptom::ProxyAuth if attempts().any(|attempt| attempt.sent_credentials) => {
            format!("the proxy rejects the credentials of {name}")
        }
        Symptom::ProxyAuth => format!("the proxy demands credentials, and {} none", who.does("send")),
        Symptom::ProxyScheme { spoken, .. } => {
            format!("{} {} to a proxy that does not", who.does("speak"), protocol(spoken))
        }
        Symptom::TlsRejected if context.is_probe() => {
            format!("{name} would not trust the certificate of {targets}")
        }
        Symptom::TlsRejected => format!("{} the TLS handshake with {targets}", who.does("abort")),
        Symptom::NotTheProxy if let Some(server) = words::own_resolver(context, attempt) => {
            format!("the name server {server} fails {name}, and a proxy cannot carry DNS")
        }
        Symptom::NotTheProxy if attempt.answer() == Some(Answer::NoSuchName) => {
            format!("{name} cannot resolve {targets}, and the proxy has no part in it")
        }
        Symptom::NotTheProxy if attempt.answer().is_some() => {
            format!("the resolver fails {name}, and the proxy has no part in it")
        }
        Symptom::NotTheProxy => format!("{name} cannot reach {targets}, and the proxy has no part in it"),
        Symptom::Unexplained(Doubt::Target) => {
            format!("{} the proxy for something that is no host, and {}", who.does("ask"), who.verb("fail"))
        }
        Symptom::Unexplained(_) => format!("{name} cannot reach {targets}, and nothing shows why"),
        Symptom::MalformedSetting => {
            format!("{} of {name} will not be read as it was meant", variable(attempt.defect()))
        }
        Symptom::StaleSetting => format!("{} with an old {}", who.does("run"), variable(attempt.defect())),
        Symptom::UnknownSetting => {
            format!("{} of {name} is unknown, so its routes are too", variable(attempt.defect()))
        }
    }
}

/// The protocol that a scheme stands for.
pub fn protocol(scheme: ProxyScheme) -> &'static str {
    match scheme {
        ProxyScheme::Http => "plain HTTP",
        ProxyScheme::Https => "TLS",
        ProxyScheme::Socks(_) => "SOCKS",
    }
}

fn variable(defect: Option<Defect<'_>>) -> String {
    match defect.map(Defect::variable) {
        None => "a setting".to_owned(),
        Some(key) if key.is_key() => format!("the setting {}", key.full_name()),
        Some(variable) => variable.name().to_owned(),
    }
}

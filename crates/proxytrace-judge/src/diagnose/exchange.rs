//! What a probe has learnt, in words: the result of a route, who inspects it, and the faults that no authority cures.

use proxytrace_core::{
    catalog::filters::BODY_TOO_LARGE,
    event::{Author, Awaited, Connection, Doubt, Exchange, Inspection, Outcome, Reply, Step, TlsFlaw},
    text::{count, distinct, list},
};

use super::{evidence::MAX_SEEN_LINES, finding::Detail, tunnels::alert_name};
use crate::analysis::{
    faults::{Refusal, Symptom},
    mistakes::{FaultGroup, attempts_of},
};

/// What came of a route on which the target was needed, such as `works`.
pub fn result(connection: &Connection) -> String {
    let reply = connection.reply.as_ref();
    let Some(exchange) = connection.exchange.as_deref() else {
        return match connection.outcome {
            Outcome::TlsAborted => "the proxy's certificate is not trusted".to_owned(),
            outcome => outcome.describe(reply),
        };
    };
    match connection.outcome {
        Outcome::Connected | Outcome::Served if exchange.status.is_none() => "the server was reached".to_owned(),
        Outcome::Connected | Outcome::Served => "works".to_owned(),
        Outcome::TlsAborted if exchange.fatal_flaw.is_some() => "the handshake would be refused".to_owned(),
        Outcome::TlsAborted => "the certificate is not trusted".to_owned(),
        Outcome::Denied if exchange.author != Author::Proxy => "the upgrade to a WebSocket did not happen".to_owned(),
        Outcome::Denied if let Some(reply) = reply => format!("{} answered {reply}", proxy_name(exchange)),
        Outcome::Cut => cut(connection, exchange),
        Outcome::Unknown => doubt(exchange),
        outcome => outcome.describe(reply),
    }
}

fn cut(connection: &Connection, exchange: &Exchange) -> String {
    let when = match connection.course.as_ref().and_then(|course| course.awaited) {
        _ if exchange.quiet > 0 => format!("after {} of quiet", quiet_time(exchange)),
        Some(Awaited::Transfer) => format!("after {}", body_size(exchange)),
        Some(Awaited::Handshake) => "in the TLS handshake".to_owned(),
        _ => "before the server answered".to_owned(),
    };
    format!("the connection was cut {when}")
}

fn proxy_name(exchange: &Exchange) -> &str {
    exchange.product.as_deref().unwrap_or("a proxy")
}

fn quiet_time(exchange: &Exchange) -> String {
    count(exchange.quiet.saturating_add(500_000) / 1_000_000, "second")
}

fn body_size(exchange: &Exchange) -> String {
    match exchange.length {
        Some(length) if length != exchange.received => format!("{} of {length} bytes", exchange.received),
        _ => count(exchange.received, "byte"),
    }
}

fn step_name(step: Step) -> &'static str {
    match step {
        Step::Request | Step::Idle => "the request",
        Step::Download => "the download",
        Step::Upgrade => "the upgrade to a WebSocket",
        Step::Manifest => "the manifest",
        Step::Token => "the token",
        Step::Blob => "a blob",
    }
}

/// Why a route is not proven to work.
pub fn doubt(exchange: &Exchange) -> String {
    let step = step_name(exchange.last_step());
    let status = exchange.status.unwrap_or_default();
    match exchange.doubt {
        None => "nothing shows what came of it".to_owned(),
        Some(Doubt::NoHandshake) => failed_handshake(exchange),
        Some(Doubt::DependsOnVersion) => {
            "the handshake has a fault that some versions of this program refuse".to_owned()
        }
        Some(Doubt::UnknownStore) => "it is not known whether this program trusts the certificate".to_owned(),
        Some(Doubt::Silence) if exchange.received > 0 => {
            format!("only {} of the body came in time", body_size(exchange))
        }
        Some(Doubt::Silence) if status >= 200 => format!("answered {status}, but the body did not come in time"),
        Some(Doubt::Silence) => format!("{step} got no answer in time"),
        Some(Doubt::NotHttp) if let Some(alert) = exchange.alert => {
            format!("{step} was answered with the TLS alert {}", alert_name(alert))
        }
        Some(Doubt::NotHttp) => "the answer is not HTTP".to_owned(),
        Some(Doubt::UnclearAnswer) => {
            format!("answered {status}, and it is not known whether the proxy or the server did")
        }
        Some(Doubt::Declined) => format!("the server answered {status} for {step}"),
        Some(Doubt::NeedsLogin) => {
            format!("{step} needs a login, or the name is wrong; the probe has no login, and went no further")
        }
        Some(Doubt::WrongContent) => format!("the answer for {step} is not what was asked for, and may be a filter's"),
        Some(Doubt::OtherPlatform) => "the image is not built for this node's platform".to_owned(),
        Some(Doubt::NotFollowed) => {
            format!("{step} leads through too many redirects, or to an address that the probe does not contact")
        }
        Some(Doubt::UnmarkedEnd) => {
            format!("the body ended after {}, and nothing shows that it is whole", body_size(exchange))
        }
        Some(Doubt::TooLong) => format!("the probe stopped at its limit, after {}", body_size(exchange)),
        Some(Doubt::ClosedInOrder) => format!(
            "the connection was closed in good order after {} of quiet, and a server's own close cannot be told from a proxy's timeout",
            quiet_time(exchange)
        ),
        Some(Doubt::NeverQuiet) => "the server kept sending, so the connection was never quiet".to_owned(),
        Some(Doubt::AssumedRoute) => {
            "the server answers on this route, but the program may take another: watch it to see".to_owned()
        }
    }
}

fn failed_handshake(exchange: &Exchange) -> String {
    const BAD_REQUEST: u16 = 400;
    // handshake_failure, protocol_version and insufficient_security.
    const MISMATCH_ALERTS: [u8; 3] = [40, 70, 71];
    const REFUSAL: &str = "a filter on the way may refuse this host";
    let (answer, meaning) = match (exchange.status, exchange.alert) {
        (Some(BAD_REQUEST), _) => ("a plain HTTP 400".to_owned(), "the port may speak no TLS"),
        (Some(status), _) => (format!("a plain HTTP {status}"), REFUSAL),
        (None, Some(alert)) if MISMATCH_ALERTS.contains(&alert) => (
            format!("the alert {}", alert_name(alert)),
            "the server may speak only old ciphers, or a filter may refuse it",
        ),
        (None, Some(alert)) => {
            (format!("the alert {}", alert_name(alert)), "the server or a filter on the way refuses it")
        }
        (None, None) => return "the TLS handshake failed: the port may speak no TLS, or only old ciphers".to_owned(),
    };
    format!("the TLS handshake was answered with {answer}: {meaning}")
}

/// The lines that stand below a route's result.
pub fn notes(connection: &Connection) -> Vec<String> {
    let Some(exchange) = connection.exchange.as_deref() else { return Vec::new() };
    let mut notes = Vec::new();
    if connection.outcome.is_success() {
        notes.extend(proof(exchange));
    }
    notes.extend(inspection(exchange));
    notes.extend(exchange.flaws.iter().map(|flaw| describe_flaw(*flaw).to_owned()));
    notes
}

/// What was done on a route that works.
fn proof(exchange: &Exchange) -> Option<String> {
    let status = exchange.status?;
    if exchange.steps.iter().all(|step| *step == Step::Request) {
        return Some(format!("the server answered {status}"));
    }
    if status == 404 {
        return Some("the server does not have the image, so the next one was asked".to_owned());
    }
    let done = |step: &Step| match step {
        Step::Request => None,
        Step::Download if status == 200 && exchange.last_step() == Step::Download => {
            Some(format!("a whole body of {}", body_size(exchange)))
        }
        Step::Download => Some("a redirect".to_owned()),
        Step::Idle if exchange.quiet > 0 => Some(format!("{} of quiet", quiet_time(exchange))),
        Step::Idle => Some("the time of quiet".to_owned()),
        Step::Upgrade => Some("a WebSocket".to_owned()),
        Step::Manifest | Step::Token | Step::Blob => Some(step_name(*step).to_owned()),
    };
    Some(format!("tried here: {}", list(distinct(exchange.steps.iter().filter_map(done)), 8)))
}

fn inspection(exchange: &Exchange) -> Option<String> {
    let issuer = exchange.issuer.as_ref()?;
    Some(match exchange.inspection {
        Inspection::Seen => format!("inspected by {}, which signs as \"{issuer}\"", proxy_name(exchange)),
        Inspection::Likely => format!("probably inspected, to judge by the name of the issuer \"{issuer}\""),
        Inspection::Absent => format!("not inspected: the issuer \"{issuer}\" is a public authority"),
        Inspection::Unknown => {
            format!("no sign of inspection, but the issuer \"{issuer}\" is private: the server's own, or a proxy's")
        }
    })
}

/// The fault, and who refuses it.
fn describe_flaw(flaw: TlsFlaw) -> &'static str {
    match flaw {
        TlsFlaw::NegativeSerial => "a certificate has a negative serial number, which Go refuses from 1.23",
        TlsFlaw::Sha1Signature => "a certificate is signed with SHA-1, which Go from 1.18 and OpenSSL 3 refuse",
        TlsFlaw::LegacyRenegotiation => "the handshake lacks secure renegotiation (RFC 5746), which OpenSSL 3 refuses",
        TlsFlaw::NoAuthorityKeyId => "a certificate has no Authority Key Identifier, which Python refuses from 3.13",
        TlsFlaw::NoKeyUsage => "an authority's certificate has no key usage, which Python refuses from 3.13",
        TlsFlaw::WrongName => "the certificate is from a trusted authority, but for another name",
        TlsFlaw::OutOfDate => "a certificate has expired, or is not valid yet",
        TlsFlaw::IssuerNotSent => {
            "the issuer's certificate was not sent: if it is an intermediate one, Go, curl, Python, Node and Java refuse the chain even with its root"
        }
        TlsFlaw::OwnAuthority => {
            "the API server is inspected, which its clients refuse: they trust only the cluster's authority, and log in with certificates"
        }
        TlsFlaw::ClientCertificate => {
            "the server refuses a client without a certificate, as it would an inspecting proxy; the probe has none, so it asked nothing"
        }
    }
}

fn cure(flaw: TlsFlaw) -> &'static str {
    match flaw {
        TlsFlaw::NegativeSerial => {
            "no authority cures this: have the certificate reissued, or until then give a Go program GODEBUG=x509negativeserial=1"
        }
        TlsFlaw::Sha1Signature | TlsFlaw::NoAuthorityKeyId | TlsFlaw::NoKeyUsage => {
            "no authority cures this: have the certificate reissued"
        }
        TlsFlaw::LegacyRenegotiation => "no authority cures this: have the proxy or the server upgraded",
        TlsFlaw::WrongName => {
            "no authority cures this: check the host's name and where it resolves to, or have the certificate reissued for it"
        }
        TlsFlaw::OutOfDate => "no authority cures this: check the node's clock, and have the certificate renewed",
        TlsFlaw::IssuerNotSent => "have the intermediate certificate sent, or install it with the root",
        TlsFlaw::OwnAuthority | TlsFlaw::ClientCertificate => {
            "no authority cures this: have the host exempted from inspection"
        }
    }
}

/// The lines that a finding gets from its probes.
pub fn details(groups: &[&FaultGroup]) -> Vec<Detail> {
    let lead = groups[0].lead();
    let exchanges = || attempts_of(groups).filter_map(|attempt| attempt.exchange);
    let mut details = Vec::new();
    if let Some(exchange) = lead.attempt.exchange {
        match (lead.attempt.outcome(), lead.attempt.reply()) {
            (Some(Outcome::Denied), Some(reply)) => details.extend(who_answered(exchange, reply)),
            (Some(Outcome::Cut), _) if exchange.quiet == 0 && exchange.received > 0 => {
                details.push(Detail::new("seen", format!("the body ended after {}", body_size(exchange))));
            }
            _ => {}
        }
    }
    let known = exchanges().filter(|exchange| exchange.inspection != Inspection::Unknown);
    details.extend(
        distinct(known.filter_map(inspection)).into_iter().take(MAX_SEEN_LINES).map(|text| Detail::new("tls", text)),
    );
    if lead.symptom == Symptom::TlsRejected {
        let flaws = distinct(exchanges().flat_map(|exchange| &exchange.flaws));
        details.extend(flaws.into_iter().map(|flaw| Detail::new("tls", describe_flaw(*flaw))));
    }
    details
}

fn who_answered(exchange: &Exchange, reply: &Reply) -> Vec<Detail> {
    if exchange.author != Author::Proxy {
        let text = format!("the answer was {} and not 101, as when a proxy removes the Upgrade header", reply.status);
        return vec![
            Detail::new("inferred", text),
            Detail::new("unknown", "whether that URL takes a WebSocket at all"),
        ];
    }
    let place = if exchange.issuer.is_some() { " inside TLS" } else { "" };
    let reason = if reply.error.as_deref() == Some(BODY_TOO_LARGE) { ": the body is over its limit" } else { "" };
    let step = step_name(exchange.last_step());
    let text =
        format!("\"{reply}\" for {step} came from {}{place}, and not from the server{reason}", proxy_name(exchange));
    vec![Detail::new("answer", text)]
}

/// The advice that takes the place of the symptom's usual one.
pub fn advice(group: &FaultGroup) -> Option<&'static str> {
    let lead = group.lead();
    let exchange = lead.attempt.exchange?;
    match lead.symptom {
        Symptom::TlsRejected => exchange.fatal_flaw.map(cure),
        Symptom::ProxyRefused(Refusal::Size) => {
            Some("ask the proxy's operator to lift the limit on bodies for this host")
        }
        Symptom::ProxyRefused(Refusal::Upgrade) => {
            Some("ask the proxy's operator to let WebSockets through, or to exempt this host from inspection")
        }
        Symptom::ProxyRefused(Refusal::Upstream) if exchange.inspection == Inspection::Seen => Some(
            "read the proxy's own log; a server that wants a client certificate, or has a private authority, must be exempted from inspection",
        ),
        Symptom::ProxyRefused(_) if lead.attempt.proxy.is_none() => {
            Some("no setting names this proxy, which sits on the way: ask the network's operator to allow the host")
        }
        _ => None,
    }
}

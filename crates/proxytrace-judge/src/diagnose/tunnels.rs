//! The words for what happened after a tunnel or a direct TLS connection had opened.
//!
//! ```text
//! = course: the last was reset in the middle of an answer, after 0.4 s, with 2.0 MB received and 612 bytes sent
//! = inferred: 3 were cut after about 2.0 MB, and equal sizes point to a limit
//! = unknown: whether the proxy or the server cut it
//! ```

use proxytrace_core::{
    event::{Awaited, Course, Ending, Micros, Outcome, TlsVersion},
    target::Target,
    text::{count, distinct, list, printable, shell_word},
    trust::TrustStore,
};

use super::{finding::Detail, stores};
use crate::{
    analysis::{
        attempts::{Attempt, SecondSign},
        context::Context,
        cuts::{self, ProxyEvidence, RepeatedLimit},
        faults::{Refusal, Symptom},
        mistakes::{FaultGroup, attempts_of},
    },
    model::Limit,
};

const MAX_ISSUERS: usize = 2;
const HTTPS_PORT: u16 = 443;

/// The lines for a symptom that a course shows. The first group decides which lines there are.
pub fn details(context: &Context, groups: &[&FaultGroup]) -> Vec<Detail> {
    let fault = groups[0].lead();
    let attempt = fault.attempt;
    let mut details = Vec::new();
    match fault.symptom {
        Symptom::TlsRejected => {
            details.extend(issuers(groups));
            details.push(Detail::new("inferred", why_rejected(attempt)));
            if attempt.proxy.is_none() {
                let text = "whether the network inspects TLS without a proxy setting, or the server's own certificate is at fault";
                details.push(Detail::new("unknown", text));
            }
            details.extend(distinct(groups.iter().flat_map(|group| store_details(group))));
        }
        Symptom::TlsUnused => {
            details.extend(issuers(groups));
            let text = "whether it distrusts the certificate: a health check and a spare connection look the same";
            details.push(Detail::new("unknown", text));
        }
        Symptom::TunnelCut => {
            details.extend(attempt.course().map(|course| Detail::new("course", describe_cut(attempt, course))));
            details.extend(cuts::repeated_limit(attempts_of(groups)).map(describe_limit));
            details.push(who_cut(context, attempt));
        }
        Symptom::ProxyRefused(Refusal::SilentTunnel) => {
            if let Some(course) = attempt.course() {
                let text = format!("the proxy opened the tunnel, and then nothing came for {}", seconds(course.quiet));
                details.push(Detail::new("course", text));
            }
            details.push(Detail::new("unknown", "whether the proxy or the server is silent"));
        }
        _ => {}
    }
    details
}

/// Who issued the certificates that the clients had, or why that is not known.
fn issuers(groups: &[&FaultGroup]) -> Option<Detail> {
    let courses = || attempts_of(groups).filter_map(Attempt::course);
    let names = distinct(courses().filter_map(|course| course.issuer.as_deref()));
    if !names.is_empty() {
        let quoted = names.into_iter().map(|name| format!("\"{}\"", printable(name)));
        return Some(Detail::new("issuer", format!("the certificate was issued by {}", list(quoted, MAX_ISSUERS))));
    }
    if courses().any(|course| course.tls == Some(TlsVersion::V1_3)) {
        return Some(Detail::new("issuer", "not seen, because TLS 1.3 encrypts the certificate"));
    }
    None
}

fn why_rejected(attempt: &Attempt) -> String {
    let what_followed = match attempt.second_sign {
        Some(SecondSign::ProcessFailed) => "it closed without a request and then exited with an error",
        Some(SecondSign::CommandFailed) => "it closed without a request and the command then failed",
        Some(SecondSign::NeighbourRejected) => {
            "it never made a request through this proxy, and another program rejects the same target"
        }
        None if attempt.course().is_some() => "it had the certificate and left the handshake unfinished",
        None => "the tunnel opened and the server answered",
    };
    let alert = attempt.course().and_then(|course| course.client_alert);
    let alert = alert.map(|number| format!(", with the alert {}", alert_name(number))).unwrap_or_default();
    format!("{what_followed}{alert}, so the client probably distrusts the certificate")
}

/// The number of an alert, with its name in RFC 8446 if it is a usual one.
pub(super) fn alert_name(number: u8) -> String {
    let name = match number {
        0 => "close_notify",
        40 => "handshake_failure",
        42 => "bad_certificate",
        43 => "unsupported_certificate",
        44 => "certificate_revoked",
        45 => "certificate_expired",
        46 => "certificate_unknown",
        48 => "unknown_ca",
        49 => "access_denied",
        70 => "protocol_version",
        80 => "internal_error",
        112 => "unrecognized_name",
        _ => return number.to_string(),
    };
    format!("{number} ({name})")
}

fn describe_cut(attempt: &Attempt, course: &Course) -> String {
    let which = if attempt.count > 1 { "the last" } else { "it" };
    let how = match course.ending {
        Ending::Reset => "was reset",
        Ending::TimedOut => "timed out",
        Ending::Closed | Ending::ByClient | Ending::Open => "was closed",
    };
    let when = match course.awaited {
        _ if attempt.exchange.is_some_and(|exchange| exchange.quiet > 0) => " once the probe had left it quiet",
        Some(Awaited::Handshake) => " during the TLS handshake",
        Some(Awaited::Answer) => " while a request waited for its answer",
        Some(Awaited::Transfer) => " in the middle of an answer",
        None => "",
    };
    let mut text = format!(
        "{which} {how}{when}, after {}, with {} received and {} sent",
        seconds(course.lasted),
        size(course.received),
        size(course.sent)
    );
    if let Some(Limit::Idle(quiet)) = Limit::of(course) {
        text += &format!("; nothing had passed for {}", seconds(quiet));
    }
    if let Some(number) = course.server_alert {
        text += &format!("; the far side sent the alert {}", alert_name(number));
    }
    text
}

fn describe_limit(RepeatedLimit { limit, cuts }: RepeatedLimit) -> Detail {
    let text = match limit {
        Limit::Size(bytes) => format!("{cuts} were cut after about {}, and equal sizes point to a limit", size(bytes)),
        Limit::Idle(time) => {
            format!("{cuts} were cut after about {} of quiet, and equal idle times point to a limit", seconds(time))
        }
    };
    Detail::new("inferred", text)
}

fn who_cut(context: &Context, attempt: &Attempt) -> Detail {
    match cuts::proxy_evidence(context.model, attempt) {
        Some(ProxyEvidence::OtherHost(host)) => {
            Detail::new("inferred", format!("the proxy cut it, since its tunnels to {host} end at the same point"))
        }
        Some(ProxyEvidence::OtherRoute) => {
            Detail::new("inferred", "the proxy cut it, since the same target came further by another route")
        }
        None if attempt.proxy.is_some() => Detail::new("unknown", "whether the proxy or the server cut it"),
        None => Detail::new("unknown", "whether the server cut it, or a firewall or a transparent proxy on the way"),
    }
}

/// How a direct connection inside the network failed, after its dial had worked.
pub fn describe_inside(attempt: &Attempt) -> Option<String> {
    let course = attempt.failed_course()?;
    match attempt.outcome()? {
        Outcome::Cut => Some(describe_cut(attempt, course)),
        Outcome::TlsAborted | Outcome::TlsUnused => Some(why_rejected(attempt)),
        _ => None,
    }
}

/// The advice for a symptom that a course shows.
pub fn advice(context: &Context, group: &FaultGroup) -> Vec<String> {
    let attempt = group.lead().attempt;
    let mut advice = Vec::new();
    let what_probe_tells = match group.lead().symptom {
        Symptom::TlsRejected => {
            advice.extend(trust_advice(group));
            if !context.is_probe() {
                advice.push("if the CA does not help, the program may pin its certificate or find it malformed: have the host exempted from inspection".to_owned());
            }
            "names the certificate's issuer, and what else is wrong with it"
        }
        Symptom::TlsUnused => "shows whether the certificate is trusted",
        Symptom::TunnelCut => {
            advice.push(advice_for_cut(attempt).to_owned());
            "tries it again"
        }
        Symptom::ProxyRefused(Refusal::SilentTunnel) => {
            advice.push("read the proxy's own log, and check that large packets reach this node from it".to_owned());
            "tries it again"
        }
        _ => return advice,
    };
    if !context.is_probe()
        && let Some(course) = attempt.course()
        && let Some(target) = &attempt.target
    {
        advice.push(match Limit::of(course) {
            Some(Limit::Size(_)) => {
                "`proxytrace probe --download URL`, with the URL that failed, tries it again".into()
            }
            Some(Limit::Idle(time)) => {
                let twice = time.div_ceil(1_000_000) * 2;
                format!("`proxytrace probe --idle {twice}s {}` {what_probe_tells}", url(target))
            }
            None => format!("`proxytrace probe {}` {what_probe_tells}", url(target)),
        });
    }
    advice
}

pub fn store_details(group: &FaultGroup) -> Vec<Detail> {
    let is_contained = group.actor().process.is_contained();
    group.lead().attempt.stores().iter().flat_map(|store| stores::details(store, is_contained)).collect()
}

/// How to make the group's program trust the authority.
fn trust_advice(group: &FaultGroup) -> Vec<String> {
    let attempt = group.lead().attempt;
    let process = &group.actor().process;
    let mut advice = Vec::new();
    if attempt.stores().iter().any(TrustStore::is_newer_than_process) {
        let unit = process.unit.as_deref().filter(|unit| stores::is_service(unit) && !process.is_contained());
        advice.push(match unit {
            Some(unit) => format!("if that change added the authority, run `systemctl restart {}`", shell_word(unit)),
            None => "if that change added the authority, restart the program".to_owned(),
        });
    }
    let inspector = if attempt.proxy.is_some() { "proxy" } else { "network" };
    advice.push(format!(
        "if the {inspector} inspects TLS, get its CA from the network's operator, and run `proxytrace fix --ca FILE`"
    ));
    let own_ways = attempt.stores().iter().filter_map(|store| stores::own_way(store, process.is_contained()));
    advice.extend(distinct(own_ways).into_iter().map(|way| format!("by hand: {way}")));
    let for_registry = attempt.stores().iter().filter_map(stores::way_for_registry);
    advice.extend(for_registry.map(|way| format!("for this registry alone: {way}")));
    advice
}

fn advice_for_cut(attempt: &Attempt) -> &'static str {
    match attempt.course().and_then(Limit::of) {
        Some(Limit::Size(_)) => "ask the network's operator whether the size of a transfer is limited, or scanned",
        Some(Limit::Idle(_)) => {
            "ask the network's operator about the timeout for quiet connections, or let the client send keep-alives"
        }
        None => "ask the network's operator whether a filter blocks this host, and for the log of that moment",
    }
}

/// The words of the gap `failed-command`. The first target is the latest.
pub fn failed_command(targets: &[Target]) -> String {
    let example = targets.first().map_or("URL".to_owned(), url);
    format!(
        "the command failed, and its TLS connections look whole, the last to {}; a proxy may have refused it inside TLS: run `proxytrace probe {example}` with the path that failed, and add --download for a large file, --upgrade for a WebSocket or `kubectl exec`, or --idle TIME for a long wait",
        list(targets, targets.len())
    )
}

/// The URL of a target's root, as one word of a command.
fn url(target: &Target) -> String {
    let host = target.host.bracketed();
    match target.port {
        None | Some(HTTPS_PORT) => shell_word(&format!("https://{host}/")),
        Some(port) => shell_word(&format!("https://{host}:{port}/")),
    }
}

fn seconds(time: Micros) -> String {
    let decimals = if time < 100_000 { 3 } else { 1 };
    format!("{:.decimals$} s", time as f64 / 1e6)
}

fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => count(bytes, "byte"),
        10_000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

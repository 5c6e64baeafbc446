//! The fourth stage: why a fault happened, which lines are behind it, and what would mend it.

mod ancestors;
mod at_proxy;
mod direct;
mod entries;
mod keys;
mod proxied;
mod root_cause;
mod setting;
mod stale;

pub use root_cause::{Reason, Remedy, RootCause};

use proxytrace_core::proxy::Variable;

use super::{
    context::Context,
    faults::{Fault, Refusal, Symptom},
};

/// The root cause of one fault.
pub fn of<'a>(context: &Context<'a>, fault: &Fault<'a>) -> RootCause<'a> {
    let cause = of_symptom(context, fault);
    // Any other flaw of a garbled value follows from the garbling, and no new value may be offered for it.
    match garbled_variable(&cause) {
        Some(variable) => RootCause::new(Reason::Garbled(variable)).at(cause.lines.first().copied()),
        None => cause,
    }
}

/// The variable that the cause blames, if it is garbled.
fn garbled_variable<'a>(cause: &RootCause<'a>) -> Option<&'a Variable> {
    let variable = match cause.lines.first().copied() {
        Some(line) if line.dropped.is_some() => return None,
        Some(line) => &line.variable,
        None => match cause.reason {
            Reason::NotCovered(variable)
            | Reason::MalformedList(variable)
            | Reason::NamesProxy(variable)
            | Reason::FlawedUrl { variable, .. }
            | Reason::NoList(variable) => variable,
            _ => return None,
        },
    };
    if variable.garble().is_some() { Some(variable) } else { None }
}

fn of_symptom<'a>(context: &Context<'a>, fault: &Fault<'a>) -> RootCause<'a> {
    let attempt = fault.attempt;
    match fault.symptom {
        Symptom::InternalViaProxy => proxied::cause(context, attempt),
        Symptom::ExternalDirect => direct::cause(context, attempt),
        Symptom::ProxyUnreachable(_) => at_proxy::of_unreachable(attempt),
        Symptom::ClientDefect(flaw) => RootCause::new(Reason::MiswrittenRequest(flaw)),
        Symptom::ProxyAuth => at_proxy::of_auth(attempt),
        Symptom::LoginScheme => at_proxy::of_login_scheme(attempt),
        Symptom::ProxyScheme { spoken, understood, .. } => at_proxy::of_scheme(attempt, spoken, understood),
        Symptom::ProxyRefused(Refusal::SilentTunnel) | Symptom::TunnelCut | Symptom::TlsUnused => {
            RootCause::new(Reason::NoSettingInvolved)
        }
        Symptom::ProxyRefused(_) => at_proxy::of_refusal(attempt),
        Symptom::MalformedSetting | Symptom::StaleSetting | Symptom::UnexpectedProxy | Symptom::UnknownSetting => {
            setting::cause(context, attempt)
        }
        Symptom::TlsRejected | Symptom::NotTheProxy | Symptom::Unexplained(_) => {
            RootCause::new(Reason::NoSettingInvolved)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::{
        faults,
        testing::{COMPLETE_LIST, Events, PROXY},
    };

    /// The first fault's cause and line.
    fn cause(events: Events) -> String {
        events.analyse(|analysis| {
            let cause = of(analysis.context, &faults::all(analysis.context, analysis.attempts).found[0]);
            let line = cause.lines.first().map_or("-".to_owned(), |line| line.line.to_string());
            format!("{} {line}", cause.reason.cause().map_or("-", |cause| cause.name()))
        })
    }

    /// A unit whose files have one list, and whose process has another.
    fn with_lists(in_files: &[(&str, &str)], in_process: &[(&str, &str)]) -> String {
        let proxy = [("HTTPS_PROXY", PROXY)];
        let events = Events::new().drop_in("a.service", &[&proxy, in_files].concat());
        let events = events.process("a", json!({"unit": "a.service"}), &[&proxy, in_process].concat());
        cause(events.request("10.96.0.1:443", "denied"))
    }

    #[test]
    fn a_list_that_the_process_has_is_blamed_at_its_line() {
        for (lists, expected) in [
            (&[][..], "missing-setting 1"),
            (&[("NO_PROXY", "localhost")], "missing-setting 2"),
            (&[("NO_PROXY", "10.96.*")], "malformed-setting 2"),
            (&[("no_proxy", COMPLETE_LIST), ("NO_PROXY", "localhost")], "shadowed-setting 3"),
            (&[("NO_PROXY", COMPLETE_LIST)], "client-quirk 2"),
        ] {
            assert_eq!(with_lists(lists, lists), expected, "{lists:?}");
        }
    }

    #[test]
    fn a_corrected_file_makes_any_old_value_stale() {
        for old in ["localhost", "10.96.*", "'10.96.0.0/12'"] {
            assert_eq!(with_lists(&[("NO_PROXY", COMPLETE_LIST)], &[("NO_PROXY", old)]), "stale-setting 2", "{old}");
        }
    }

    #[test]
    fn a_partly_known_line_is_blamed_once_a_process_shows_its_value() {
        assert_eq!(with_lists(&[("NO_PROXY", "a,$(NODE_IP)")], &[("NO_PROXY", "a,10.0.0.1")]), "missing-setting 2");
    }

    #[test]
    fn a_dead_proxy_that_the_files_no_longer_name_is_stale() {
        let events = Events::new().drop_in("a.service", &[("HTTPS_PROXY", PROXY)]);
        let events = events.process("a", json!({"unit": "a.service"}), &[("HTTPS_PROXY", "http://10.20.0.9:1")]);
        assert_eq!(cause(events.dial("10.20.0.9:1", "refused")), "stale-setting 1");
    }
}

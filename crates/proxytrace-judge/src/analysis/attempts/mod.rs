//! The second stage: what each actor tried or would try, and what came of it.

mod attempt;
mod block_pages;
mod columns;
mod courses;
mod defect;
mod dials;
mod libraries;
mod lookups;
mod mesh;
mod needs;
mod observed;
mod pod_probes;
mod pods;
mod predicted;
mod restarted;
mod rows;
mod scans;
mod settings;
mod status;
mod successes;
mod trends;

pub use attempt::{Attempt, Evidence, SecondSign, Trend};
pub use defect::Defect;
pub use needs::is_idle_runtime;
pub use pod_probes::is_pod_probe;
pub use predicted::{Mark, RouteTable, Routing};
pub use rows::has_unjudged_failure;
pub use settings::broken_ranges;
pub use status::{Excuse, Status};

use super::context::Context;

/// The observed attempts and then the predicted ones, with the table of routes that the predictions come from.
pub fn all<'a>(context: &Context<'a>) -> (Vec<Attempt<'a>>, RouteTable<'a>) {
    let mut attempts = observed::attempts(context);
    let (predicted, routes) = predicted::attempts(context, &attempts);
    let after_restart = restarted::attempts(context, &attempts);
    attempts.extend(predicted);
    attempts.extend(after_restart);
    attempts.extend(pods::attempts(context));
    attempts.extend(settings::attempts(context, &routes));
    // A probe of one process says nothing about the others.
    if let Some(probe) = context.model.options.probe.as_ref().filter(|probe| probe.process.is_some()) {
        attempts.retain(|attempt| attempt.actor.group.is_some() && probe.covers(attempt.actor.process.id));
    }
    (attempts, routes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::{
        actors,
        context::Moment,
        testing::{COMPLETE_LIST, Events, PROXY},
    };

    fn with_attempts<T>(events: &Events, moment: Moment, read: impl Fn(&Attempt) -> T) -> Vec<T> {
        let model = events.model();
        let actors = actors::all(&model);
        all(&Context::new(&model, &actors, moment)).0.iter().map(read).collect()
    }

    fn statuses(events: &Events, moment: Moment) -> Vec<Status> {
        with_attempts(events, moment, |attempt| attempt.status)
    }

    #[test]
    fn only_a_later_success_excuses_a_failure() {
        let retried = Events::client().request("a.example:443", "denied").request("a.example:443", "served");
        assert_eq!(statuses(&retried, Moment::Final), [Status::Excused(Excuse::Recovered), Status::Worked]);
        let broken = Events::client().request("a.example:443", "served").request("a.example:443", "denied");
        assert_eq!(statuses(&broken, Moment::Final), [Status::Worked, Status::Failed]);
    }

    #[test]
    fn a_row_of_failures_without_an_attempt_is_noticed() {
        let model = Events::client().request("a.example:443", "denied").model();
        let actors = actors::all(&model);
        assert!(!has_unjudged_failure(&model, &all(&Context::new(&model, &actors, Moment::Final)).0));
        assert!(has_unjudged_failure(&model, &[]));
    }

    #[test]
    fn a_login_for_plain_requests_excuses_no_challenge_of_a_tunnel() {
        let login = |protocol| {
            let request = json!({"protocol": protocol, "target": "b.example.com:443"});
            let events = Events::client().request("a.example.com:443", "auth-required");
            let events = events.connection(json!({"request": request, "outcome": "served", "credentials": true}));
            statuses(&events, Moment::Final)[0]
        };
        assert_eq!(login("connect"), Status::Excused(Excuse::LoginRound));
        assert_eq!(login("http"), Status::Failed);
    }

    #[test]
    fn a_gap_in_a_range_is_found_past_any_number_of_entries() {
        let predicted = |missing: u32| {
            let slices = (0..256).filter(|slice| *slice != missing);
            let slices = slices.map(|slice| format!("10.{}.{}.0/20,", 96 + slice / 16, slice % 16 * 16));
            let list = slices.collect::<String>() + "localhost";
            let variables = [("HTTPS_PROXY", PROXY), ("NO_PROXY", &list)];
            statuses(&Events::new().audit().drop_in("containerd.service", &variables), Moment::Final)
        };
        assert_eq!(predicted(200), [Status::Predicted]);
        assert_eq!(predicted(256), []);
    }

    #[test]
    fn silence_is_a_failure_only_when_it_lasts() {
        let request = json!({"protocol": "connect", "target": "a.example:443"});
        let after = |seconds: f64, moment| {
            let stall = json!({"request": request, "outcome": "stalled", "elapsed": (seconds * 1e6) as u64});
            statuses(&Events::client().connection(stall), moment)[0]
        };
        assert_eq!(after(0.1, Moment::Final), Status::Excused(Excuse::Cancelled));
        assert_eq!(after(4.0, Moment::Live(60_000_000)), Status::Pending);
        assert_eq!(after(4.0, Moment::Final), Status::Silent);
        assert_eq!(after(30.0, Moment::Live(60_000_000)), Status::Failed);
    }

    #[test]
    fn a_wrong_route_is_predicted_unless_the_value_is_not_known() {
        let predicted = |list| {
            let events = Events::new().audit().profile(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", list)]);
            with_attempts(&events, Moment::Final, |attempt| match attempt.evidence {
                Evidence::Setting(Defect::Unknown(_)) => "unknown".to_owned(),
                _ => attempt.target.as_ref().unwrap().to_string(),
            })
        };
        assert_eq!(predicted("localhost"), ["192.168.50.10:6443"]);
        assert_eq!(predicted("localhost,$(hostname -i)"), ["unknown"]);
        assert_eq!(predicted("192.168.50.10,$(hostname)"), [""; 0]);
        assert_eq!(predicted(COMPLETE_LIST), [""; 0]);
    }
}

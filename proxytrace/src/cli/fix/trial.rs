//! Tries each proxy that `--restart` would give a consumer, before anything is changed.

use anyhow::{Result, bail};
use proxytrace_core::{
    event::{Event, Outcome, Protocol},
    text::distinct,
};
use proxytrace_judge::diagnose::Severity;
use proxytrace_linux::probe::{self, Trip};
use proxytrace_sources::node::lens::Lens;

use super::{plan::Plan, preview::say};
use crate::{
    apply,
    cli::{
        live::probe::{Itinerary, results},
        output::complain,
    },
};

/// How far an attempt got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// The first hop could not be reached, or did not let it in.
    Nowhere,
    Refused,
    Cut,
    Untrusted,
    Target,
}

/// Fails if a new route cannot work, or works less well than today's.
pub fn try_new_proxies(plan: &mut Plan) -> Result<()> {
    let (mut today, mut new) = itineraries(plan);
    today.trips.retain(|trip| !trip.is_for_next_start);
    let is_known = |trip: &Trip| today.trips.iter().any(|old| old.name == trip.name && old.route == trip.route);
    new.trips.retain(|trip| trip.route.proxy.is_some() && !is_known(trip));
    for omission in distinct(&new.omissions) {
        complain(Severity::Warning, omission);
    }
    if new.trips.is_empty() {
        return Ok(());
    }
    say("trying the new proxy first")?;
    let (root, node) = (&plan.survey.root, &plan.here.node);
    let events = probe::run(&new.trips, root, node);
    for line in results(&new, &events) {
        say(&line)?;
    }
    let failed: Vec<(&Trip, Reach)> =
        new.trips.iter().zip(events.iter().map(reach)).filter(|(_, reach)| *reach < Reach::Target).collect();
    let is_same = |old: &Trip, trip: &Trip| old.name == trip.name && old.route.url == trip.route.url;
    today.trips.retain(|old| failed.iter().any(|(trip, reach)| *reach > Reach::Nowhere && is_same(old, trip)));
    let old_events = probe::run(&today.trips, root, node);
    for (trip, new_reach) in failed {
        let old = today.trips.iter().zip(&old_events).find(|(old, _)| is_same(old, trip));
        let old_reach = old.map_or(Reach::Nowhere, |(_, event)| reach(event));
        // A registry that today's proxy refuses too may be one that the node does not need.
        let is_newly_refused = new_reach == Reach::Refused && old_reach != Reach::Refused;
        if new_reach == Reach::Nowhere || is_newly_refused || new_reach < old_reach {
            bail!(
                "{} could not reach {} through the new proxy\nhelp: nothing was changed; check the proxy's address and login, or leave out --restart to write the files anyway",
                trip.name,
                trip.route.url
            );
        }
        complain(Severity::Warning, &format!("{} does not work for {} today either", trip.route.url, trip.name));
    }
    Ok(())
}

/// The routes of today, and those of the consumers whose files or processes the plan changes.
fn itineraries(plan: &mut Plan) -> (Itinerary, Itinerary) {
    plan.survey.root.lens = apply::lens_of(&[]);
    // Reading gathers the passwords.
    plan.survey.read_everything();
    let today = Itinerary::new(&plan.here, &plan.survey, &[]);

    plan.survey.root.lens = apply::lens_of(&plan.drafts);
    let units = plan.units();
    let mut settings = plan.survey.read_everything().settings;
    settings.retain(|settings| {
        let is_edited = |path: &String| plan.drafts.iter().any(|draft| draft.paths.contains(path));
        units.iter().any(|(unit, _)| *unit == settings.consumer.name)
            || settings.effective().any(|line| is_edited(&line.path))
    });
    let new = Itinerary::new(&super::plan::of_files(&plan.here, settings), &plan.survey, &[]);
    plan.survey.root.lens = Lens::default();
    (today, new)
}

fn reach(event: &Event) -> Reach {
    let Event::Connection(connection) = event else { return Reach::Nowhere };
    let is_at_proxy = connection.request.as_ref().is_some_and(|request| request.protocol == Protocol::Tls);
    match connection.outcome {
        Outcome::Connected | Outcome::Served => Reach::Target,
        Outcome::TlsAborted if !is_at_proxy => Reach::Untrusted,
        Outcome::Unknown => Reach::Cut,
        Outcome::Denied => Reach::Refused,
        _ => Reach::Nowhere,
    }
}

//! Resolves a fault when a later process replaces the faulty one, and takes the right route or lacks the bad setting.
//!
//! Throughout, `faulty` is the attempt that was accused, `old` is its actor, and `new` is the later actor.

use foldhash::HashMap;
use proxytrace_core::{
    catalog::{Controller, container_name},
    dialect::ClientRoute,
    event::{ConsumerKind, Micros, Outcome},
    proxy::Variable,
    target::Host,
};

use super::{fault::Symptom, files::files_would_repeat};
use crate::{
    analysis::{
        actors::{self, Actor, ProxySetting, VariableSource},
        attempts::{Attempt, Defect},
        context::Context,
    },
    model::{QUIET_PERIOD, Resolution, ResolvedBy},
};

/// How many of an owner's latest attempts on one host are looked at.
const LATEST_ATTEMPTS: usize = 8;

/// When the processes of one actor were last described, and when they last appeared in any event.
#[derive(Clone, Copy, Default)]
struct Presence {
    appeared: Micros,
    last_seen: Micros,
}

type LatestAttempts<'a> = HashMap<(&'a str, Option<&'a Host>), Vec<&'a Attempt<'a>>>;

/// The latest processes and attempts of each owner, in which to look for the end of a fault.
pub struct Resolutions<'a> {
    context: &'a Context<'a>,
    /// Each owner's newest running actor.
    newest: HashMap<&'a str, &'a Actor<'a>>,
    /// By the actor's key. Processes that are known to have ended are left out.
    presence: HashMap<u64, Presence>,
    /// By owner and target host, the latest first. The host `None` has all attempts that worked through a proxy.
    attempts: LatestAttempts<'a>,
}

impl<'a> Resolutions<'a> {
    pub fn new(context: &'a Context<'a>, attempts: &'a [Attempt<'a>]) -> Self {
        let mut running: Vec<&Actor> = context.actors.iter().filter(|actor| actor.is_running()).collect();
        running.sort_by_key(|actor| actor.order());
        let presence = presence_by_actor(&running);
        let newest = running.into_iter().map(|actor| (actor.owner.as_str(), actor)).collect();
        Self { context, newest, presence, attempts: latest_attempts(attempts) }
    }

    /// When and how a later process ended this fault.
    pub fn resolution(&self, attempt: &Attempt, symptom: Symptom) -> Option<Resolution> {
        let actor = attempt.actor;
        if !actor.is_running() || self.context.is_audit() {
            return None;
        }
        // A program reads its own keys at each start, whatever the login's variables are.
        let rests_on_key = attempt.proxy_setting().is_some_and(|setting| setting.variable.is_key());
        if would_next_login_repeat(actor) && !rests_on_key {
            return None;
        }
        let group = actor.group?;
        let resolution = if attempt.is_predicted() {
            group.replaced.filter(|resolution| resolution.holds(group.last_seen))
        } else {
            self.resolved_by_route(attempt, symptom)
        };
        let resolution = resolution
            .or_else(|| self.resolved_by_setting(attempt, symptom))
            .or_else(|| self.resolved_by_files(attempt, symptom))?;
        Some(Resolution { time: resolution.time.max(group.last_seen), ..resolution })
    }

    /// The process whose settings alone resolve this fault, whatever its traffic was.
    pub fn corrected_process(&self, faulty: &Attempt, symptom: Symptom) -> Option<&'a Actor<'a>> {
        self.resolved_by_setting(faulty, symptom)?;
        self.newest.get(faulty.actor.owner.as_str()).copied()
    }

    /// Whether `new` may be the next process of the faulty one, and not a healthy one beside it.
    fn replaces(&self, new: &Actor, faulty: &Attempt, symptom: Symptom) -> bool {
        let old = faulty.actor;
        if !is_in_matching_container(new, old) || is_other_job(new, old) {
            return false;
        }
        if new.key == old.key {
            return true;
        }
        if self.still_runs_beside(new, faulty) {
            return false;
        }
        let has_new_trust = new.process.environment.trust != old.process.environment.trust;
        if has_new_trust && matches!(symptom, Symptom::TlsRejected | Symptom::TlsUnused) {
            // A person's two programs may run side by side.
            return !old.has_login_files() || faulty.course().is_some_and(|course| course.process_failed);
        }
        let has_new_keys = new.process.own_settings != old.process.own_settings;
        if has_new_keys && new.process.uid == old.process.uid {
            return true;
        }
        if is_in_same_replica(new, old) && !appeared_after_end_of(new, old) {
            return false;
        }
        // If no line is at fault, a script that starts the program may have been corrected.
        let is_restart = (old.is_daemon() && new.is_daemon()) || appeared_after_end_of(new, old);
        (is_restart && !old.has_proxy()) || !files_would_repeat(self.context, faulty, symptom)
    }

    /// Whether the faulty process is still at work beside `new`.
    /// No event says that a process has ended, but its later events show that it has not.
    fn still_runs_beside(&self, new: &Actor, faulty: &Attempt) -> bool {
        let Some((old, group)) = self.presence.get(&faulty.actor.key).zip(new.group) else { return false };
        let was_described_again = old.appeared > faulty.last_start && old.appeared >= group.appeared;
        if faulty.actor.workload().is_none() {
            return old.last_seen > faulty.last_start && old.last_seen >= group.last_seen;
        }
        // In a rollout, the old pod works on for a while after the new one has started.
        let is_silent = self.context.model.now.saturating_sub(old.last_seen) >= QUIET_PERIOD;
        was_described_again || (old.last_seen > group.appeared && !is_silent)
    }

    /// Resolves the fault of an ended process whose files were corrected.
    /// A job may have been corrected and have run again while no watch was running.
    fn resolved_by_files(&self, faulty: &Attempt, symptom: Symptom) -> Option<Resolution> {
        let old = faulty.actor;
        let time = old.group?.ended?;
        let is_newest = self.newest.get(old.owner.as_str())?.order() == old.order();
        if !is_newest || !matches!(old.consumer_kind(), Some(ConsumerKind::Unit | ConsumerKind::CronJob)) {
            return None;
        }
        // If the files did not change after the process started, its variables came from somewhere else.
        let were_changed = old.changed_lines().iter().any(|line| old.is_older_than(line.assignment));
        let next = actors::of_files(old.settings?);
        if files_would_repeat(self.context, faulty, symptom) {
            return None;
        }
        if !were_changed || next.uncertain_line().is_some() || !self.lacks_faulty_setting(&next, faulty, symptom) {
            return None;
        }
        Some(Resolution { time, resolved_by: ResolvedBy::NewFiles })
    }

    /// Resolves the fault if a replacing process has since taken the right route to the same host.
    fn resolved_by_route(&self, faulty: &Attempt, symptom: Symptom) -> Option<Resolution> {
        let host = faulty.target.as_ref().map(|target| &target.host);
        let mut later = self.attempts.get(&(faulty.actor.owner.as_str(), host))?.iter();
        let right = later.rfind(|later| {
            let is_later = later.last_start > faulty.last_start;
            is_later && self.shows_repair(later, faulty, symptom) && self.replaces(later.actor, faulty, symptom)
        })?;
        let time = if right.first_start > faulty.last_start { right.first_start } else { right.last_start };
        Some(Resolution { time, resolved_by: ResolvedBy::RightRoute })
    }

    /// Whether the later attempt does right what the faulty one did wrong.
    fn shows_repair(&self, later: &Attempt, faulty: &Attempt, symptom: Symptom) -> bool {
        let is_about_course = faulty.failed_course().is_some() && symptom != Symptom::InternalViaProxy;
        if is_about_course && !shows_course_repaired(later, faulty) {
            return false;
        }
        if faulty.target.is_none() {
            return shows_proxy_repaired(later, faulty);
        }
        if symptom != Symptom::InternalViaProxy {
            let port = |attempt: &Attempt| attempt.target.as_ref().map(|target| target.port);
            let has_changed = later.actor.key != faulty.actor.key || later.proxy != faulty.proxy;
            return later.worked() && has_changed && port(faulty) == port(later);
        }
        // One program may have a client that heeds the variables and one that does not, as the kubelet has.
        let heeds_variables =
            later.likely_route_with(&self.context.effective_variables(later.actor)) == Some(ClientRoute::Direct);
        let is_other_process = later.pid != faulty.pid || later.actor.key != faulty.actor.key;
        later.proxy.is_none() && is_other_process && heeds_variables
    }

    /// Resolves the fault if the owner's newest process replaces the faulty one, and lacks the setting at fault.
    fn resolved_by_setting(&self, faulty: &Attempt, symptom: Symptom) -> Option<Resolution> {
        let old = faulty.actor;
        let new = *self.newest.get(old.owner.as_str())?;
        let time = appearance_after(new, faulty.last_start)?;
        let is_next = new.order() > old.order() && has_lasting_variables(new, old);
        // Two processes that both ran before the watch still run side by side.
        let began_later = !faulty.is_predicted() || new.process.started >= self.context.model.header.clock;
        if !is_next || !began_later || !new.knows_its_variables() || !self.lacks_faulty_setting(new, faulty, symptom) {
            return None;
        }
        if !self.replaces(new, faulty, symptom) {
            return None;
        }
        Some(Resolution { time, resolved_by: ResolvedBy::NewSetting })
    }

    fn lacks_faulty_setting(&self, new: &Actor, faulty: &Attempt, symptom: Symptom) -> bool {
        if let Some(defect) = faulty.defect() {
            let is_about_file =
                matches!(defect, Defect::DroppedLine(_) | Defect::Unknown(_) | Defect::SecondManifest(_));
            return !is_about_file && !has_value(new, defect.variable());
        }
        let route_of = |actor| faulty.likely_route_with(&self.context.effective_variables(actor));
        // Without a readable environment, the variables come from files that may have been corrected since.
        let had_wrong_route =
            faulty.actor.source == VariableSource::Inferred || route_of(faulty.actor) == Some(faulty.route());
        let has_new_route = had_wrong_route && route_of(new).is_some_and(|route| route != faulty.route());
        match symptom {
            Symptom::InternalViaProxy | Symptom::ExternalDirect => has_new_route,
            Symptom::NotTheProxy | Symptom::TlsRejected | Symptom::TlsUnused | Symptom::Unexplained(_) => false,
            _ => has_new_route || has_new_proxy(new, faulty, symptom),
        }
    }
}

fn latest_attempts<'a>(attempts: &'a [Attempt<'a>]) -> LatestAttempts<'a> {
    let mut latest = LatestAttempts::default();
    for attempt in attempts.iter().filter(|attempt| attempt.outcome().is_some()) {
        let owner = attempt.actor.owner.as_str();
        if let Some(target) = &attempt.target {
            latest.entry((owner, Some(&target.host))).or_default().push(attempt);
        }
        if attempt.proxy.is_some() && attempt.worked() && attempt.protocol.is_some() {
            latest.entry((owner, None)).or_default().push(attempt);
        }
    }
    for attempts in latest.values_mut() {
        attempts.sort_by_key(|attempt| std::cmp::Reverse(attempt.last_start));
        attempts.truncate(LATEST_ATTEMPTS);
    }
    latest
}

fn presence_by_actor(running: &[&Actor]) -> HashMap<u64, Presence> {
    let mut presence = HashMap::<u64, Presence>::default();
    for group in running.iter().filter_map(|actor| actor.group).filter(|group| group.ended.is_none()) {
        let known = presence.entry(group.actor).or_default();
        known.appeared = known.appeared.max(group.appeared);
        known.last_seen = known.last_seen.max(group.last_seen);
    }
    presence
}

/// Whether the later connections carried a request, with other settings than the faulty ones.
fn shows_course_repaired(later: &Attempt, faulty: &Attempt) -> bool {
    let was_used = later.courses.is_some_and(|courses| courses.used > 0);
    if !was_used || later.actor.key == faulty.actor.key {
        return false;
    }
    // A cut may lie at a limit, which only another route leaves behind.
    faulty.outcome() != Some(Outcome::Cut) || later.proxy != faulty.proxy
}

/// Whether a request that worked shows that the way to the proxy was repaired.
/// A request through the proxy of the other scheme does not show that.
fn shows_proxy_repaired(later: &Attempt, faulty: &Attempt) -> bool {
    if faulty.has_unreadable_target() || later.actor.key == faulty.actor.key {
        return false;
    }
    let Some(ProxySetting { variable, .. }) = faulty.proxy_setting() else { return later.proxy == faulty.proxy };
    later.proxy == faulty.proxy || later.actor.variables.iter().all(|own| own != variable)
}

/// Whether the actor's profile is unchanged. Overriding the variables for one command then resolves nothing.
fn would_next_login_repeat(actor: &Actor) -> bool {
    actor.has_login_files() && actor.comes_from_files() && actor.changed_lines().is_empty()
}

/// Whether `new` belongs to another cron job than `old`, and that job has not changed since `old` started.
fn is_other_job(new: &Actor, old: &Actor) -> bool {
    let Some((job, own)) = new.settings.zip(old.settings) else { return false };
    let is_other = job.consumer.kind == ConsumerKind::CronJob && job.consumer != own.consumer;
    is_other && job.program.is_some() && !job.effective().any(|line| old.is_older_than(line))
}

/// Whether `new` has run only in the pods of `old`, although their workload gives replacement pods new names.
fn is_in_same_replica(new: &Actor, old: &Actor) -> bool {
    let renames_pods = old.workload().is_some_and(|workload| workload.controller != Controller::StatefulSet);
    renames_pods && runs_in_same_pods(old, new)
}

/// Whether `old` was gone when a watch began, and `new` appeared from then on.
fn appeared_after_end_of(new: &Actor, old: &Actor) -> bool {
    let ended = old.group.and_then(|group| group.ended);
    ended.zip(new.group).is_some_and(|(ended, group)| group.appeared >= ended)
}

/// Whether `new` runs in the container of `old`, or in one that may replace it.
fn is_in_matching_container(new: &Actor, old: &Actor) -> bool {
    let name = |actor: &'_ Actor| container_name(&actor.process).map(str::to_owned);
    if name(new).zip(name(old)).is_some_and(|(new, old)| new != old) {
        return false;
    }
    // Each pod of a StatefulSet is replaced under its own name.
    let is_stateful = old.workload().is_some_and(|workload| workload.controller == Controller::StatefulSet);
    !is_stateful || runs_in_same_pods(new, old)
}

fn runs_in_same_pods(new: &Actor, old: &Actor) -> bool {
    old.group.zip(new.group).is_some_and(|(old, new)| old.is_covered_by(new))
}

/// Whether `new` has the variables that every later process will get, and is not one command that overrides them.
fn has_lasting_variables(new: &Actor, old: &Actor) -> bool {
    let were_files_changed =
        new.comes_from_files() && new.changed_lines().is_empty() && !old.changed_lines().is_empty();
    let were_keys_changed = new.process.own_settings.lines != old.process.own_settings.lines;
    if were_files_changed || (were_keys_changed && new.process.uid == old.process.uid) {
        return true;
    }
    let is_replacement = match old.workload() {
        Some(workload) => workload.controller == Controller::StatefulSet || !runs_in_same_pods(new, old),
        None => old.is_daemon() && new.is_daemon(),
    };
    is_replacement && new.variables != old.variables
}

/// When the actor was described, if that was after `time`.
fn appearance_after(actor: &Actor, time: Micros) -> Option<Micros> {
    let group = actor.group?;
    [group.first_appeared, group.appeared].into_iter().find(|appeared| *appeared >= time)
}

fn has_value(actor: &Actor, variable: &Variable) -> bool {
    actor.variables.iter().any(|own| own.has_same_value(variable))
}

/// Whether `new` lacks the URL that led to the proxy, in a way that could help.
fn has_new_proxy(new: &Actor, faulty: &Attempt, symptom: Symptom) -> bool {
    if faulty.proxy.is_none() {
        return false;
    }
    let Some(ProxySetting { url: old, .. }) = faulty.proxy_setting() else { return false };
    let mut at_same_address = new.proxies.iter().map(|setting| &setting.url).filter(|url| url.target == old.target);
    match symptom {
        Symptom::LoginScheme => at_same_address.next().is_none(),
        Symptom::ProxyAuth => at_same_address.all(|url| url.has_credentials && url != old),
        Symptom::ProxyScheme { .. } => at_same_address.all(|url| url.scheme != old.scheme),
        _ => at_same_address.all(|url| url.flaws.len() < old.flaws.len()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::analysis::testing::{COMPLETE_LIST, Events, PROXY};

    /// Each of the `faulty` pods asks the proxy for a Service. Then each of the `mended` starts with the whole list.
    fn is_resolved(faulty: &[&str], mended: &[&str]) -> bool {
        let mut events = Events::new();
        for pod in faulty {
            events = events.process("app", json!({"pod": pod}), &[("HTTPS_PROXY", PROXY)]);
            events = events.request("a.b.svc:443", "denied");
        }
        for pod in mended {
            events = events.process("app", json!({"pod": pod}), &[("HTTPS_PROXY", PROXY), ("NO_PROXY", COMPLETE_LIST)]);
            events = events.request("quay.io:443", "served");
        }
        events.analyse(|analysis| {
            assert!(!analysis.faults.is_empty());
            analysis.faults.iter().all(|fault| fault.resolution.is_some())
        })
    }

    #[test]
    fn a_rollout_resolves_the_fault_of_its_own_workload() {
        let old = ["shop/web-7d9f8c6b54-x2k4p", "shop/web-7d9f8c6b54-q8zvn"];
        assert!(is_resolved(&old, &["shop/web-66bc5c957d-bcdfg"]));
        assert!(!is_resolved(&old, &["shop/cart-66bc5c957d-bcdfg"]));
        assert!(!is_resolved(&old, &["test/web-66bc5c957d-bcdfg"]));
    }

    #[test]
    fn a_command_in_a_faulty_pod_resolves_nothing() {
        assert!(!is_resolved(&["shop/web-7d9f8c6b54-x2k4p"], &["shop/web-7d9f8c6b54-x2k4p"]));
    }

    #[test]
    fn a_command_in_one_of_the_faulty_replicas_resolves_nothing() {
        assert!(!is_resolved(&[OLD_POD, "shop/web-7d9f8c6b54-q8zvn"], &[OLD_POD]));
    }

    const OLD_POD: &str = "shop/web-7d9f8c6b54-x2k4p";
    const DEAD: [(&str, &str); 1] = [("HTTPS_PROXY", "http://10.20.0.2:3999")];
    const LIVE: [(&str, &str); 1] = [("HTTPS_PROXY", PROXY)];

    /// One process fails at a dead proxy, and then another is served.
    fn with_sibling(events: Events, old: Value, new: Value) -> Events {
        let events = events.process("app", old, &DEAD).dial("10.20.0.2:3999", "refused");
        events.process("app", new, &LIVE).request("quay.io:443", "served")
    }

    fn is_open(events: &Events) -> bool {
        events.analyse(|analysis| {
            let fault = analysis.faults.iter().find(|fault| fault.attempt.peer().is_some()).unwrap();
            fault.resolution.is_none()
        })
    }

    #[test]
    fn a_run_with_other_variables_resolves_nothing_while_the_line_is_in_the_files() {
        let unit = json!({"unit": "app.service"});
        let events = with_sibling(Events::new().drop_in("app.service", &DEAD), unit.clone(), unit);
        assert!(is_open(&events));
        assert!(is_open(&events.clone().drop_in("app.service", &[DEAD[0], ("NO_PROXY", "a.example")])));
        assert!(!is_open(&events.drop_in("app.service", &LIVE)));
    }

    #[test]
    fn another_cron_job_of_the_same_program_resolves_nothing() {
        let job = |events: Events, name: &str, variables: &[(&str, &str)]| {
            events.file("cron-job", &format!("{name}/app"), (&format!("/etc/cron.d/{name}"), "crontab"), variables)
        };
        let by_cron = json!({"unit": "cron.service", "parents": ["sh", "cron"]});
        let events = with_sibling(job(job(Events::new(), "bad", &DEAD), "good", &LIVE), by_cron.clone(), by_cron);
        assert!(is_open(&events));
        assert!(is_open(&job(events, "bad", &[DEAD[0], ("NO_PROXY", "a.example")])));
    }

    #[test]
    fn a_faulty_pod_that_is_seen_again_is_open_until_it_falls_silent() {
        let old = json!({"pod": OLD_POD});
        assert!(is_open(&with_sibling(Events::new(), old.clone(), old.clone())));
        let rollout = with_sibling(Events::new(), old, json!({"pod": "shop/web-66bc5c957d-bcdfg"}));
        assert!(!is_open(&rollout));
        let seen = rollout.connection(json!({"process": 1, "peer": "10.96.0.9:80", "outcome": "connected"}));
        let seen = seen.request("quay.io:443", "served");
        assert!(is_open(&seen));
        let later = json!({"time": 700_000_000, "peer": "10.96.0.9:80", "outcome": "connected"});
        assert!(!is_open(&seen.connection(later)));
    }

    #[test]
    fn each_pod_of_a_stateful_set_must_be_replaced() {
        let pods = ["shop/db-0", "shop/db-1"];
        assert!(!is_resolved(&pods, &["shop/db-1"]));
        assert!(is_resolved(&pods, &pods));
    }
}

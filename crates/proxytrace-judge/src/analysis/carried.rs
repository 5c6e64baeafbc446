//! What a recording takes into its next segment, and its next watch: the open findings, and what shows the proxy.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use proxytrace_core::{
    event::{Carried, Intermittent, Micros, ProcessId},
    target::is_public,
};

use super::{
    Verdicts,
    actors::Actor,
    attempts::{Attempt, Excuse, Status, Trend},
    context::{Context, Moment},
    faults::{Fault, Resolutions, Symptom},
    find_faults,
    mentions::Mention,
    mistakes, open,
    verdict::Severity,
};
use crate::model::{CarriedRow, Model, Resolution, Row};

/// What has not been seen for 30 days is no longer carried, unless its setting is still in the node's files.
const MAX_AGE: Micros = 30 * 86_400 * 1_000_000;
const ROWS_PER_FINDING: usize = 64;
/// The limit on rows beyond the first of each finding.
const MAX_FURTHER_ROWS: usize = 2048;
/// A few routes that worked keep the cause and the fix of a finding as they were.
const WORKING_ROWS: usize = 4;
const MAX_PROXY_USERS: usize = 8;
const MAX_ROLLED_OUT: usize = 64;

/// One kind of process to carry.
struct Choice<'a> {
    actor: &'a Actor<'a>,
    is_accused: bool,
    rows: Vec<CarriedRow>,
}

#[derive(Default)]
struct Choices<'a> {
    by_process: IndexMap<ProcessId, Choice<'a>>,
}

impl<'a> Choices<'a> {
    fn add_accused(&mut self, attempt: &Attempt<'a>) {
        self.add(Choice { actor: attempt.actor, is_accused: true, rows: Vec::new() }).rows.extend(row_of(attempt));
    }

    fn add_unaccused(&mut self, actor: &'a Actor<'a>) {
        self.add(Choice { actor, is_accused: false, rows: Vec::new() });
    }

    /// A process that was chosen before stays as it is.
    fn add(&mut self, choice: Choice<'a>) -> &mut Choice<'a> {
        self.by_process.entry(choice.actor.process.id).or_insert(choice)
    }
}

/// The oldest process comes first.
pub fn all(model: &Model) -> Vec<Carried> {
    find_faults(model, Moment::Final, choose)
}

fn choose(verdicts: &Verdicts) -> Vec<Carried> {
    let Verdicts { context, attempts, faults, .. } = *verdicts;
    let open = open_faults(context, faults);
    let working = working_attempts(attempts, faults);

    let mut choices = Choices::default();
    for fault in &open {
        choices.add_accused(fault.attempt);
    }
    // Only the mesh's own row shows that a pod's connection failed.
    let charged = attempts.iter().filter(|attempt| attempt.status == Status::Excused(Excuse::ChargedToPod));
    for dial in charged.filter(|dial| open.iter().any(|fault| fault.attempt.peer() == dial.peer())) {
        choices.add_accused(dial);
    }
    for (attempt, mended) in rolled_out(context, attempts, faults) {
        choices.add_accused(attempt);
        choices.add_unaccused(mended);
    }
    for actor in proxy_users(context, &working, faults, &open) {
        choices.add_unaccused(actor);
    }
    let mut choices = choices.by_process;
    choices.sort_by_key(|_, choice| choice.actor.order());

    let mut carried = Vec::new();
    for (id, mut choice) in choices {
        let worked = working.get(&id).into_iter().flatten().take(WORKING_ROWS);
        choice.rows.extend(worked.filter_map(|attempt| row_of(attempt)));
        carried.extend(context.model.carry(id, choice.is_accused, &choice.rows));
    }
    carried
}

fn row_of(attempt: &Attempt) -> Option<CarriedRow> {
    let intermittent = match attempt.trend {
        Trend::Intermittent { since, failed, worked } => Some(Intermittent { since, failed, worked }),
        Trend::Steady | Trend::Resolved(_) => None,
    };
    Some(CarriedRow { row: attempt.row?, count: attempt.count, first: attempt.first_start, intermittent })
}

fn is_old(model: &Model, time: Micros) -> bool {
    model.now.saturating_sub(time) > MAX_AGE
}

/// The errors and warnings of processes, in their order. Faults of files alone are found again in the files.
fn open_faults<'a>(context: &Context, faults: &'a [Fault<'a>]) -> Vec<&'a Fault<'a>> {
    let mut findings = IndexMap::<_, Vec<usize>>::new();
    for (index, fault) in faults.iter().enumerate() {
        let has_expired = is_old(context.model, fault.attempt.last_end) && !open::is_in_files(context, fault);
        if fault.severity > Severity::Note && fault.attempt.actor.is_running() && !has_expired {
            findings.entry(mistakes::identity(fault)).or_default().push(index);
        }
    }
    let finding_count = findings.len();
    // Each is a fault's rank within its finding, and its index in `faults`.
    let mut ranked = Vec::new();
    for mut indexes in findings.into_values() {
        indexes.sort_by_key(|index| Reverse((faults[*index].severity, faults[*index].attempt.last_end)));
        // The oldest row shows when the finding was first seen, so it moves up to second place.
        let oldest = (1..indexes.len()).min_by_key(|rank| faults[indexes[*rank]].attempt.first_start);
        if let Some(oldest) = oldest {
            indexes[1..=oldest].rotate_right(1);
        }
        ranked.extend(indexes.into_iter().take(ROWS_PER_FINDING).enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.truncate(finding_count + MAX_FURTHER_ROWS);
    ranked.sort_by_key(|(_, index)| *index);
    ranked.into_iter().map(|(_, index)| &faults[index]).collect()
}

/// The faults that a new pod has resolved, each with that pod's process. The next watch sees if the old pod still runs.
fn rolled_out<'a>(
    context: &'a Context<'a>,
    attempts: &'a [Attempt<'a>],
    faults: &[Fault<'a>],
) -> Vec<(&'a Attempt<'a>, &'a Actor<'a>)> {
    let resolutions = Resolutions::new(context, attempts);
    let mut found = Vec::new();
    for fault in faults {
        let attempt = fault.attempt;
        let may_run =
            attempt.actor.workload().is_some() && attempt.actor.group.is_some_and(|group| group.ended.is_none());
        let is_replaced = fault.resolution.is_some_and(Resolution::is_by_replacement);
        if may_run && is_replaced && attempt.row.is_some() && !is_old(context.model, attempt.last_end) {
            found.extend(resolutions.corrected_process(attempt, fault.symptom).map(|mended| (attempt, mended)));
        }
    }
    found.sort_by_key(|(attempt, _)| Reverse(attempt.last_end));
    found.truncate(MAX_ROLLED_OUT);
    found
}

type ByProcess<'a> = HashMap<ProcessId, Vec<&'a Attempt<'a>>>;

/// The attempts that worked and are not faults. Those that a proxy served come first, and then the latest.
fn working_attempts<'a>(attempts: &'a [Attempt<'a>], faults: &[Fault]) -> ByProcess<'a> {
    let accused: HashSet<Row> = faults.iter().filter_map(|fault| fault.attempt.row).collect();
    let mut working = ByProcess::default();
    for attempt in attempts {
        if attempt.worked() && attempt.row.is_some_and(|row| !accused.contains(&row)) {
            working.entry(attempt.actor.process.id).or_default().push(attempt);
        }
    }
    for attempts in working.values_mut() {
        attempts.sort_by_key(|attempt| Reverse((is_served(attempt), attempt.last_end)));
    }
    working
}

fn is_served(attempt: &Attempt) -> bool {
    attempt.proxy.is_some() && attempt.protocol.is_some()
}

/// A process that shows that the network has a proxy.
struct ProxyUser<'a> {
    actor: &'a Actor<'a>,
    was_served: bool,
    last_seen: Micros,
}

/// For each proxy, one process that it served or one daemon that had it. These outlast the file that named the proxy.
fn proxy_users<'a>(
    context: &Context<'a>,
    working: &ByProcess,
    faults: &[Fault],
    open: &[&Fault],
) -> Vec<&'a Actor<'a>> {
    let has_external_direct = open.iter().any(|fault| fault.symptom == Symptom::ExternalDirect);
    // Without the process that resolved it, such a fault would be open again.
    let with_defect = faults.iter().filter(|fault| fault.attempt.defect().is_some());
    let with_defect: HashSet<ProcessId> = with_defect.map(|fault| fault.attempt.actor.process.id).collect();
    let direct: Vec<&Attempt> = working.values().flatten().copied().filter(|attempt| needs_no_proxy(attempt)).collect();

    let mut users = latest_proxy_users(context, working, has_external_direct);
    users.retain(|user| {
        let is_comparable =
            |attempt: &&Attempt| attempt.actor.owner == user.actor.owner || attempt.actor.program.is_runtime();
        let is_obsolete = direct.iter().copied().filter(is_comparable).any(|attempt| attempt.last_end > user.last_seen);
        let has_expired = is_old(context.model, user.last_seen) && !user.actor.is_daemon() && !has_external_direct;
        !is_obsolete && !has_expired && !with_defect.contains(&user.actor.process.id)
    });
    users.sort_by_key(|user| {
        Reverse((user.actor.process.is_privileged(), user.was_served, user.actor.is_daemon(), user.last_seen))
    });
    let mut proxies = HashSet::default();
    users.retain(|user| proxies.insert(user.actor.proxies.first().map(|setting| &setting.url.target)));
    users.into_iter().take(MAX_PROXY_USERS).map(|user| user.actor).collect()
}

/// Of each program, only the newest process with a proxy counts: an older one may have had a proxy that has since moved.
/// A proxy that served nobody may be a typing error, and is taken only from a daemon, or while a finding rests on it.
fn latest_proxy_users<'a>(context: &Context<'a>, working: &ByProcess, has_external_direct: bool) -> Vec<ProxyUser<'a>> {
    let mut actors: Vec<&Actor> =
        context.actors.iter().filter(|actor| actor.is_running() && actor.has_proxy()).collect();
    for known in &context.proxies.known {
        if let Mention::Traffic(actor) = known.mention {
            actors.push(actor);
        }
    }
    actors.sort_by_key(|actor| actor.order());
    let mut latest = IndexMap::new();
    for actor in actors {
        let served =
            working.get(&actor.process.id).and_then(|attempts| attempts.iter().find(|attempt| is_served(attempt)));
        if served.is_none() && !actor.is_daemon() && !has_external_direct {
            continue;
        }
        let appeared = actor.group.map_or(0, |group| group.appeared);
        let last_seen = served.map_or(appeared, |served| served.last_end.max(appeared));
        latest.insert(&actor.owner, ProxyUser { actor, was_served: served.is_some(), last_seen });
    }
    latest.into_values().collect()
}

/// Whether a process without a proxy reached the internet.
fn needs_no_proxy(attempt: &Attempt) -> bool {
    let is_outside = attempt.peer().is_some_and(|peer| is_public(peer.ip()));
    attempt.proxy.is_none() && !attempt.actor.has_proxy() && is_outside
}

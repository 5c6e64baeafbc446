//! Values and lines that would fail whatever the target: dropped, malformed or out of date.

use foldhash::HashMap;
use proxytrace_core::{
    dialect::{Client, Route},
    event::{Assignment, ConsumerKind, NEVER_EXPORTED},
    proxy::{Garble, NoProxyList, ProxyUrl, Purpose, Tool, Variable, Variables, list},
    target::{Scheme, Url},
};

use super::{
    attempt::{Attempt, Defect, Evidence},
    predicted::RouteTable,
};
use crate::analysis::{
    actors::{Actor, Source},
    context::Context,
};

/// How many harmful defects of its processes one tenant gets, and how many others. A workload chooses its own variables.
const MAX_PER_TENANT: usize = 4;
/// A list with more misspelt entries than this is malformed, whatever a client makes of each.
const CHECKED_ENTRIES: usize = 64;

/// An attempt for each defect. Those of the shell's and the daemons' files come first.
pub fn attempts<'a>(context: &Context<'a>, routes: &RouteTable<'a>) -> Vec<Attempt<'a>> {
    let (running, predicted): (Vec<_>, Vec<_>) = context.actors.iter().partition(|actor| actor.is_running());
    let mut checks = Checks::default();
    let mut per_tenant = HashMap::<(&str, bool), usize>::default();
    let mut attempts = Vec::new();
    for actor in predicted.into_iter().chain(running) {
        let mut defects = dropped_lines(actor);
        defects.extend(actor.variables.iter().filter_map(|variable| checks.defect(actor, variable)));
        if actor.is_running() && !actor.is_daemon() {
            defects.retain(|defect| {
                let count = per_tenant.entry((&actor.tenant, defect.is_harmless(actor.process.client))).or_default();
                *count += 1;
                *count <= MAX_PER_TENANT
            });
        }
        attempts.extend(defects.into_iter().map(|defect| Attempt::new(actor, Evidence::Setting(defect))));
        let Some(next) = &actor.next_start else { continue };
        for variable in next.variables.iter().filter(|new| actor.variables.iter().all(|old| old != *new)) {
            attempts.extend(checks.defect(next, variable).map(|defect| Attempt::new(next, Evidence::Setting(defect))));
        }
    }
    for (daemon, _) in &routes.rows {
        attempts.extend(outdated_proxy(daemon).map(|defect| Attempt::new(daemon, Evidence::Setting(defect))));
    }
    attempts
}

/// The lines that their reader drops, unless another line gives the same value.
fn dropped_lines<'a>(actor: &Actor<'a>) -> Vec<Defect<'a>> {
    // A login's files are judged once, and not for each command.
    if actor.kind() == Some(ConsumerKind::Shell) && !actor.is_login_shell() {
        return Vec::new();
    }
    let Some(settings) = actor.settings else { return Vec::new() };
    let is_lost = |line: &&Assignment| {
        let may_be_for_script = line.uncertain && line.dropped.as_deref() == Some(NEVER_EXPORTED);
        let is_dropped = line.dropped.is_some() && !line.cancelled && !may_be_for_script;
        let arrives = || settings.effective().any(|other| carries(&other.variable, &line.variable));
        is_dropped && !line.variable.value().is_empty() && !arrives()
    };
    let mut defects: Vec<Defect> = settings.assignments.iter().filter(is_lost).map(Defect::DroppedLine).collect();
    let differs = |line: &&Assignment| settings.effective().all(|other| other.variable != line.variable);
    defects.extend(settings.second_manifest().find(differs).map(Defect::SecondManifest));
    defects
}

/// Whether a variable that takes effect gives all that a dropped one was meant to.
fn carries(effective: &Variable, dropped: &Variable) -> bool {
    if effective.has_same_value(dropped) {
        return true;
    }
    let is_same_list = dropped.purpose() == Purpose::Exemptions && effective.is_same_setting(dropped);
    if !is_same_list || dropped.garble().is_some() || !list::not_understood(dropped.value()).is_empty() {
        return false;
    }
    let entries = NoProxyList::parse(effective.value());
    list::intended(dropped.value()).iter().all(|entry| entries.has(entry))
}

/// Remembers which lists lose entries, because many processes inherit the same long one.
#[derive(Default)]
struct Checks<'a>(HashMap<&'a str, bool>);

impl<'a> Checks<'a> {
    fn defect(&mut self, actor: &'a Actor<'a>, variable: &'a Variable) -> Option<Defect<'a>> {
        // A list without a proxy does nothing, unless the proxy is among what it has swallowed.
        let is_garbled = variable.garble().is_some_and(|garble| actor.has_proxy() || garble != Garble::Placeholder);
        let defect = match variable.url() {
            _ if is_garbled => Defect::Garbled(variable),
            Some(url) => url_defect(actor, variable, &url)?,
            None if variable.is_key() => key_defect(actor, variable)?,
            None if variable.purpose() == Purpose::Exemptions && actor.has_proxy() && self.loses_entries(variable) => {
                Defect::MalformedList(variable)
            }
            None => return None,
        };
        let is_from_files = matches!(actor.source, Source::Files | Source::Inferred);
        if is_from_files && !is_garbled && actor.origin(variable).is_some_and(|line| line.uncertain) {
            return None;
        }
        match actor.changed_line(variable) {
            Some(line) if is_well_formed(&line.variable) => Some(Defect::Outdated(variable, line.assignment)),
            _ => Some(defect),
        }
    }

    fn loses_entries(&mut self, list: &'a Variable) -> bool {
        *self.0.entry(list.value()).or_insert_with(|| loses_entries(list.value()))
    }
}

fn is_well_formed(variable: &Variable) -> bool {
    match variable.url() {
        _ if variable.garble().is_some() => false,
        Some(url) => url.flaws.is_empty(),
        None => !loses_entries(variable.value()),
    }
}

/// The words of a list that are meant to be ranges, and that no client takes for one.
pub fn broken_ranges(value: &str) -> Vec<&str> {
    let is_meant_as_range = |word: &&str| {
        let Some((address, _)) = word.split_once('/') else { return false };
        address.starts_with(|c: char| c.is_ascii_digit()) || address.contains("::")
    };
    list::not_understood(value).into_iter().filter(is_meant_as_range).collect()
}

/// Whether the list's form keeps the cluster's programs from seeing some entry that it is meant to have.
fn loses_entries(value: &str) -> bool {
    if list::problem(value).is_none() {
        return false;
    }
    if list::hides_entries(value).is_some() || !broken_ranges(value).is_empty() {
        return true;
    }
    let variables = Variables::from_pairs([("HTTPS_PROXY", "proxy:1"), ("NO_PROXY", value)]);
    let written: foldhash::HashSet<&str> = value.split(',').map(str::trim).collect();
    let mut repaired = list::Entry::all(value);
    repaired.retain(|entry| !written.contains(entry.text.as_str()));
    if repaired.len() > CHECKED_ENTRIES {
        return true;
    }
    repaired.iter().filter_map(|entry| entry.example()).any(|target| {
        let decision = Client::Go.decide(&variables, &Url { scheme: Scheme::Https, target });
        decision.is_some_and(|decision| decision.route() == Route::Proxy)
    })
}

fn key_defect<'a>(actor: &Actor, key: &'a Variable) -> Option<Defect<'a>> {
    let has_commas = actor.variables.list_key(Tool::Java) == Some(key) && key.value().contains(',');
    if has_commas && actor.has_proxy() { Some(Defect::Commas(key)) } else { None }
}

fn url_defect<'a>(actor: &Actor, variable: &'a Variable, url: &ProxyUrl) -> Option<Defect<'a>> {
    let flaw = url.flaw_for(actor.process.client == Some(Client::Go));
    // Java takes no URL, so what mends one is no help.
    if let Some(flaw) = flaw.filter(|_| variable.tool() != Some(Tool::Java)) {
        return Some(Defect::FlawedUrl(variable, flaw));
    }
    let client = actor.process.client?;
    if !variable.is_key() && client.needs_port() && url.target.as_ref()?.port.is_none() {
        return Some(Defect::NoPort(variable));
    }
    if client.needs_scheme() && url.scheme.is_none() {
        return Some(Defect::NoScheme(variable));
    }
    if client.fails_on(&actor.variables, variable) { Some(Defect::Unusable(client, variable)) } else { None }
}

/// A daemon that runs with another proxy than its files name.
fn outdated_proxy<'a>(daemon: &'a Actor<'a>) -> Option<Defect<'a>> {
    if daemon.source != Source::Process || daemon.kind() == Some(ConsumerKind::Shell) {
        return None;
    }
    let mut changed = daemon.changed_lines();
    changed.sort_by_key(|line| (line.assignment.derived, !line.variable.is("https_proxy")));
    changed.into_iter().find_map(|line| {
        let own = daemon.variables.get(line.variable.name())?;
        let wanted = line.variable.url().filter(|url| url.flaws.is_empty())?;
        if own.url()?.tidy(None) == wanted.tidy(None) { None } else { Some(Defect::Outdated(own, line.assignment)) }
    })
}

//! Gives one value to a line that the fixes of several mistakes change.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use proxytrace_core::catalog::container_name;

use super::{
    edits,
    fix::{Change, ChangeLocation, Fix, ManagingTool},
    request::FixRequest,
};
use crate::analysis::{actors::Actor, mistakes::Mistake};

/// What a change is made in.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Destination {
    File(String),
    Environment {
        tenant: String,
        container: Option<String>,
    },
    /// The keys of the program with this owner.
    Keys(String),
    /// The settings of whichever tool manages the files.
    ManagingTool,
}

/// One variable in one place, which can have only one value.
#[derive(PartialEq, Eq, Hash)]
struct Slot {
    destination: Destination,
    /// `None` for a new line, and outside files.
    line: Option<u32>,
    name: String,
}

/// The line number that stands for the template of a managed file.
const TEMPLATE_LINE: u32 = 0;

fn environment(actor: &Actor) -> Destination {
    let container = container_name(&actor.process).map(str::to_owned);
    Destination::Environment { tenant: actor.tenant.clone(), container }
}

/// The indexes of the mistakes that get one new list, because they set it in the same files.
pub fn groups(mistakes: &[Mistake], requests: &[Vec<FixRequest>]) -> Vec<Vec<usize>> {
    // Union-find: each index points to an earlier mistake of its group, or to itself if it is the first.
    let mut leaders: Vec<usize> = (0..requests.len()).collect();
    let mut first_mistake = HashMap::default();
    let mut members = Vec::new();
    for (index, requests) in requests.iter().enumerate() {
        let destinations: Vec<Destination> =
            requests.iter().filter(|request| request.needs_list()).flat_map(destinations).collect();
        if destinations.is_empty() {
            continue;
        }
        members.push(index);
        // A note's fix is not in the plan, so it must not affect a fix that is.
        let is_optional = mistakes[index].is_note();
        for destination in destinations {
            let other = *first_mistake.entry((destination, is_optional)).or_insert(index);
            let own_leader = leader(&leaders, index);
            let other_leader = leader(&leaders, other);
            leaders[own_leader.max(other_leader)] = own_leader.min(other_leader);
        }
    }
    let mut groups = IndexMap::<usize, Vec<usize>>::new();
    for index in members {
        groups.entry(leader(&leaders, index)).or_default().push(index);
    }
    groups.into_values().collect()
}

fn leader(leaders: &[usize], mut index: usize) -> usize {
    while leaders[index] != index {
        index = leaders[index];
    }
    index
}

fn destinations(request: &FixRequest) -> Vec<Destination> {
    if !request.sets_list() {
        return vec![Destination::Keys(request.actor.owner.clone())];
    }
    if let Some(place) = request.actor.location_of_list() {
        return vec![Destination::File(place)];
    }
    if !request.actor.comes_from_files() {
        return vec![environment(request.actor)];
    }
    edits::list_files(request).into_iter().map(|path| Destination::File(path.to_owned())).collect()
}

/// The proxy URL that each place was given first. The most severe mistake comes first, so its URL wins.
#[derive(Default)]
pub struct ChosenUrls(HashMap<Slot, Arc<str>>);

impl ChosenUrls {
    /// Gives the fix's URLs the values that earlier fixes gave the same places, and drops its repeated changes.
    pub fn align(&mut self, fix: &mut Fix) {
        let mut seen = foldhash::HashSet::default();
        fix.changes.retain(|change| seen.insert(slot_of(change)));
        for change in fix.changes.iter_mut().filter(|change| change.value.contains("://")) {
            change.value = self.0.entry(slot_of(change)).or_insert(change.value.clone()).clone();
        }
    }
}

fn slot_of(change: &Change) -> Slot {
    let (destination, line) = match change.place {
        ChangeLocation::Line(line) => (Destination::File(line.path.clone()), Some(line.line)),
        ChangeLocation::NewLine { path, .. } => (Destination::File(path.to_owned()), None),
        ChangeLocation::Environment
        | ChangeLocation::Object(_)
        | ChangeLocation::Managed(ManagingTool::Template(_)) => (environment(change.actor), None),
        ChangeLocation::Options(_) => (Destination::Keys(change.actor.owner.clone()), None),
        // Each file has a template of its own, while a distribution has one setting for all.
        ChangeLocation::Managed(ManagingTool::Named(_))
            if let Some(line) = change.actor.settings.and_then(|settings| settings.effective().last()) =>
        {
            (Destination::File(line.path.clone()), Some(TEMPLATE_LINE))
        }
        ChangeLocation::Managed(_) => (Destination::ManagingTool, None),
    };
    Slot { destination, line, name: change.name.clone() }
}

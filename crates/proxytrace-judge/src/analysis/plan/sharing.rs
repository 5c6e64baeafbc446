//! Gives one value to a line that the fixes of several mistakes change.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use proxytrace_core::catalog;

use super::{
    edits,
    fix::{Change, Fix, Owner, Place},
    request::Request,
};
use crate::analysis::{actors::Actor, mistakes::Mistake};

/// What a change is made in.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Container {
    File(String),
    /// The environment of this tenant, in this container.
    Environment(String, Option<String>),
    /// The own settings of this owner.
    Keys(String),
}

fn environment(actor: &Actor) -> Container {
    let container = actor.process.container.clone().filter(|name| !catalog::is_container_id(name));
    Container::Environment(actor.tenant.clone(), container)
}

/// The indexes of the mistakes that get one new list, because they set it in the same files.
pub fn groups(mistakes: &[Mistake], requests: &[Vec<Request>]) -> Vec<Vec<usize>> {
    let mut leaders: Vec<usize> = (0..requests.len()).collect();
    let mut first_user = HashMap::default();
    let mut members = Vec::new();
    for (index, requests) in requests.iter().enumerate() {
        let containers: Vec<Container> =
            requests.iter().filter(|request| request.needs_list()).flat_map(containers).collect();
        if containers.is_empty() {
            continue;
        }
        members.push(index);
        // A note's fix is not in the plan, so it must not shape one that is.
        let is_optional = mistakes[index].is_note();
        for container in containers {
            let other = *first_user.entry((container, is_optional)).or_insert(index);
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

fn containers(request: &Request) -> Vec<Container> {
    if !request.sets_list() {
        return vec![Container::Keys(request.actor.owner.clone())];
    }
    if let Some(place) = request.actor.place_of_list() {
        return vec![Container::File(place)];
    }
    if !request.actor.comes_from_files() {
        return vec![environment(request.actor)];
    }
    edits::list_files(request).into_iter().map(|path| Container::File(path.to_owned())).collect()
}

/// The proxy URL that each place was given first, which is by the gravest mistake.
#[derive(Default)]
pub struct Values(HashMap<(Container, Option<u32>, String), Arc<str>>);

impl Values {
    /// Gives the fix's URLs the values that earlier fixes gave the same places, and drops its repeated changes.
    pub fn align(&mut self, fix: &mut Fix) {
        let mut seen = foldhash::HashSet::default();
        fix.changes.retain(|change| seen.insert(key(change)));
        for change in fix.changes.iter_mut().filter(|change| change.value.contains("://")) {
            change.value = self.0.entry(key(change)).or_insert(change.value.clone()).clone();
        }
    }
}

fn key(change: &Change) -> (Container, Option<u32>, String) {
    let name = change.name.clone();
    match change.place {
        Place::Line(line) => (Container::File(line.path.clone()), Some(line.line), name),
        Place::NewLine { path, .. } => (Container::File(path.to_owned()), None, name),
        Place::Environment | Place::Object(_) => (environment(change.actor), None, name),
        Place::Options(_) => (Container::Keys(change.actor.owner.clone()), None, name),
        // Each file has a template of its own, while a distribution has one setting for all.
        Place::Managed(Owner::Named(_))
            if let Some(line) = change.actor.settings.and_then(|settings| settings.effective().last()) =>
        {
            (Container::File(line.path.clone()), Some(0), name)
        }
        Place::Managed(_) => (Container::Environment(String::new(), None), Some(0), name),
    }
}

//! Gathers the URLs that a container is given. A Secret's are left out, because even their hosts may be secret.

use foldhash::HashSet;
use proxytrace_core::{
    objects::{Dial, DialCertainty},
    target::Scheme,
};

use super::{
    stores::Stores,
    urls,
    workloads::{Container, ValueOrigin, Workload, display_name},
};

/// The names of the input's Services and namespaces.
#[derive(Default)]
pub struct Services {
    names: HashSet<String>,
    namespaces: HashSet<String>,
}

impl Services {
    pub fn add(&mut self, name: &str) {
        self.names.insert(name.to_owned());
    }

    pub fn add_namespace(&mut self, namespace: &str) {
        if !self.namespaces.contains(namespace) {
            self.namespaces.insert(namespace.to_owned());
        }
    }

    /// Many namespaces have the name of a top-level domain, so `stock.shop` could be a site too.
    pub fn certainty_of(&self, dial: &Dial) -> DialCertainty {
        let Some(name) = dial.url.target.host.name() else { return dial.certainty };
        let Some((service, namespace)) = name.split_once('.') else {
            let is_named = dial.certainty == DialCertainty::InFile && self.names.contains(name);
            return if is_named { DialCertainty::Given } else { dial.certainty };
        };
        let is_unlike_site = dial.certainty == DialCertainty::Given && dial.url.port() != Scheme::Https.default_port();
        let clues = [self.names.contains(service), self.namespaces.contains(namespace), is_unlike_site];
        let is_service = !namespace.contains('.') && clues.into_iter().filter(|clue| *clue).count() >= 2;
        if is_service { DialCertainty::Service } else { dial.certainty }
    }
}

pub fn of_container(workload: &Workload, container: &Container, stores: &Stores, services: &Services) -> Vec<Dial> {
    let stored = |object: &str| {
        let store =
            stores.find(&workload.namespace, object, &workload.input).filter(|_| !object.starts_with("secret/"));
        store.map(|store| store.urls(object)).unwrap_or_default()
    };
    let mut dials = container.declaration.dials.clone();
    for item in container.spec.env.iter().filter(|item| !urls::names_no_server(&item.name)) {
        match &item.value.origin {
            ValueOrigin::Literal(text) => {
                dials.extend(urls::dials(&text.value.text, &display_name(&item.name), DialCertainty::Given));
            }
            ValueOrigin::Key { object, key, .. } => {
                dials.extend(stored(object).iter().filter(|(own, _)| own == key).map(|(_, dial)| dial.clone()));
            }
        }
    }
    for import in &container.spec.imports {
        let is_replaced = |key: &str| container.spec.env.iter().any(|item| import.key_for(&item.name) == Some(key));
        dials.extend(
            stored(&import.object.name).iter().filter(|(key, _)| !is_replaced(key)).map(|(_, dial)| dial.clone()),
        );
    }
    dials.extend(container.mounted.iter().flat_map(|object| stored(object)).map(|(_, dial)| dial.clone()));
    for dial in &mut dials {
        dial.certainty = services.certainty_of(dial);
    }
    let mut seen = HashSet::default();
    dials.retain(|dial| seen.insert((dial.url.clone(), dial.certainty == DialCertainty::Given)));
    dials
}

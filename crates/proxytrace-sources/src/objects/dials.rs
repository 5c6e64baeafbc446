//! Gathers the URLs that a container is given. A Secret's are left out, because even their hosts may be secret.

use foldhash::HashSet;
use proxytrace_core::objects::{Dial, DialCertainty};

use super::{
    stores::Stores,
    urls,
    workloads::{Container, ValueOrigin, Workload, display_name},
};

/// `services` has the name of each Service in the input.
pub fn of_container(
    workload: &Workload,
    container: &Container,
    stores: &Stores,
    services: &HashSet<String>,
) -> Vec<Dial> {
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
    for dial in dials.iter_mut().filter(|dial| dial.certainty == DialCertainty::InFile) {
        let host = &dial.url.target.host;
        if host.name().is_some_and(|name| name.matches('.').count() <= 1) && services.contains(host.first_label()) {
            dial.certainty = DialCertainty::Given;
        }
    }
    let mut seen = HashSet::default();
    dials.retain(|dial| seen.insert((dial.url.clone(), dial.certainty == DialCertainty::Given)));
    dials
}

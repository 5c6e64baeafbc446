//! Follows a container's `valueFrom` and `envFrom` to the objects that hold its proxy variables.

use proxytrace_core::{
    event::Reference,
    proxy::{LISTS, PROXIES, Variable, Variables},
};
use proxytrace_sources::settings::manifest::container::{
    self, Definition, EnvSpec, EnvVar, Import, KeySource,
    fields::{self, ObjectKind, ObjectRef, ValueSource},
};
use serde_json::Value;

/// A ConfigMap or a Secret.
struct Object {
    /// Such as `configmap/proxy`.
    name: String,
    /// `None` for a Secret, and for a ConfigMap that cannot be read.
    data: Option<Value>,
}

impl Object {
    /// A Secret is never fetched.
    fn new(reference: &ObjectRef<Value>, fetch: &mut impl FnMut(&str) -> Option<Value>) -> Self {
        let name = reference.kind.qualify(reference.name);
        let data = match reference.kind {
            ObjectKind::ConfigMap => fetch(&name).map(|found| found["data"].clone()),
            ObjectKind::Secret => None,
        };
        Self { name, data }
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?[key].as_str()
    }
}

/// Where an item of `env` gets its value.
enum EnvValue<'a> {
    Key {
        object: Object,
        key: &'a str,
    },
    /// The value comes from the pod itself, so that no other object is to be changed.
    Own,
}

type Source<'a> = KeySource<'a, &'a Object>;

/// A variable that was changed in its ConfigMap after the process started.
pub struct OutdatedVariable<'a> {
    pub object: &'a str,
    pub variable: &'static str,
}

/// A container's spec, beside the variables that its process has.
pub struct Container<'a> {
    actual: &'a Variables,
    /// Only the items that may set a proxy variable.
    spec: EnvSpec<EnvValue<'a>, Object>,
}

impl<'a> Container<'a> {
    /// `fetch` is asked only for ConfigMaps.
    pub fn new(written: &'a Value, actual: &'a Variables, mut fetch: impl FnMut(&str) -> Option<Value>) -> Self {
        let mut spec = EnvSpec::default();
        for item in written["env"].as_array().into_iter().flatten() {
            let Some(name) = variable_names().find(|name| item["name"] == *name) else { continue };
            let value = if let ValueSource::Key { object, .. } = ValueSource::of(item)
                && let Some(key) = object.fields["key"].as_str()
            {
                EnvValue::Key { object: Object::new(&object, &mut fetch), key }
            } else {
                EnvValue::Own
            };
            spec.env.push(EnvVar { name: name.to_owned(), value });
        }
        for item in written["envFrom"].as_array().into_iter().flatten() {
            let prefix = fields::import_prefix(item);
            if variable_names().any(|name| name.starts_with(prefix))
                && let Some(object) = fields::imported_object(item)
            {
                spec.imports.push(Import { object: Object::new(&object, &mut fetch), prefix: prefix.to_owned() });
            }
        }
        Self { actual, spec }
    }

    /// The variables that must be changed in another object than the pod.
    pub fn references(&self) -> Vec<Reference> {
        let mut references = Vec::new();
        for name in variable_names() {
            let Some(source) = self.source(name).or_else(|| self.place_for_missing_list(name)) else { continue };
            references.push(Reference {
                variable: name.to_owned(),
                object: source.object.name.clone(),
                key: source.key.to_owned(),
                uncertain: source.is_imported && source.object.data.is_none(),
                ..Reference::default()
            });
        }
        references
    }

    /// The variables whose value in their object is no longer the one that the process got.
    pub fn outdated(&self) -> Vec<OutdatedVariable<'_>> {
        let mut outdated = Vec::new();
        for name in variable_names() {
            if let Some(source) = self.source(name)
                && let Some(value) = source.object.value(source.key)
                && !self.has_value(name, value)
            {
                outdated.push(OutdatedVariable { object: &source.object.name, variable: name });
            }
        }
        outdated
    }

    fn is_set(&self, name: &str) -> bool {
        self.actual.get(name).is_some()
    }

    fn has_value(&self, name: &str, value: &str) -> bool {
        self.actual.get(name) == Variable::new(name, value).as_ref()
    }

    /// The key that the variable comes from. `None` if it comes from no object.
    fn source(&self, name: &'static str) -> Option<Source<'_>> {
        match self.spec.definitions(name).next()? {
            Definition::Env { value: EnvValue::Own, .. } => None,
            Definition::Env { value: EnvValue::Key { object, key }, .. } => {
                Some(Source { object, key, is_imported: false })
            }
            Definition::Import { .. } => self.imported_source(name),
        }
    }

    fn imported_source(&self, name: &'static str) -> Option<Source<'_>> {
        // An object that was not read may hold whatever the process has.
        let mut unread = None;
        for (object, key) in self.spec.imports_of(name) {
            let source = Source { object, key, is_imported: true };
            match object.value(key) {
                Some(value) if self.has_value(name, value) => return Some(source),
                Some(_) => return unread.or(Some(source)),
                None if object.data.is_none() && self.is_set(name) => unread = unread.or(Some(source)),
                None => {}
            }
        }
        unread
    }

    /// The key to add for a spelling of the list that is not set, where an imported object would pass it on.
    fn place_for_missing_list(&self, name: &'static str) -> Option<Source<'_>> {
        if !LISTS.contains(&name) || self.is_set(name) {
            return None;
        }
        let neighbour = container::neighbour_of_missing_list(|other| self.is_set(other))?;
        let source = self.source(neighbour).filter(|source| source.passes_new_keys_on(neighbour))?;
        Some(Source { key: name, ..source })
    }
}

fn variable_names() -> impl Iterator<Item = &'static str> {
    PROXIES.into_iter().chain(LISTS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PROXY: &str = "http://proxy:3128";

    /// The references of a process with a proxy and a list, where `configmap/proxy` has this list.
    fn references(spec: Value, listed: &str) -> Vec<String> {
        let actual = Variables::from_pairs([("HTTPS_PROXY", PROXY), ("NO_PROXY", "a")]);
        let container = Container::new(&spec, &actual, |name| {
            assert!(name.starts_with("configmap/"), "{name} must not be read");
            if name == "configmap/proxy" {
                Some(json!({"data": {"HTTPS_PROXY": PROXY, "NO_PROXY": listed}}))
            } else {
                None
            }
        });
        let describe = |found: Reference| {
            format!("{} {} {}{}", found.variable, found.object, found.key, if found.uncertain { "?" } else { "" })
        };
        let lists = container.references().into_iter().filter(|found| LISTS.contains(&found.variable.as_str()));
        let outdated =
            container.outdated().into_iter().map(|found| format!("{} changed in {}", found.variable, found.object));
        lists.map(describe).chain(outdated).collect()
    }

    #[test]
    fn a_whole_config_map_also_takes_the_missing_spelling() {
        let spec = json!({"envFrom": [{"configMapRef": {"name": "proxy"}}, {"secretRef": {"name": "keys"}}]});
        assert_eq!(references(spec, "a"), ["NO_PROXY configmap/proxy NO_PROXY", "no_proxy configmap/proxy no_proxy"]);
    }

    #[test]
    fn a_later_secret_may_hold_a_value_that_the_config_map_lacks() {
        let spec = json!({"envFrom": [{"configMapRef": {"name": "proxy"}}, {"secretRef": {"name": "keys"}}]});
        assert_eq!(references(spec, "b"), ["NO_PROXY secret/keys NO_PROXY?", "no_proxy secret/keys no_proxy?"]);
    }

    #[test]
    fn env_wins_over_env_from() {
        let with = |entry| json!({"envFrom": [{"configMapRef": {"name": "proxy"}}], "env": [entry]});
        assert_eq!(references(with(json!({"name": "NO_PROXY", "value": "a"})), "b"), [""; 0]);
        let secret = json!({"name": "NO_PROXY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "list"}}});
        assert_eq!(references(with(secret), "b"), ["NO_PROXY secret/keys list"]);
    }

    #[test]
    fn a_config_map_that_was_changed_since_is_told() {
        let spec = json!({"envFrom": [{"configMapRef": {"name": "proxy"}}]});
        assert_eq!(references(spec, "a,b")[2], "NO_PROXY changed in configmap/proxy");
    }
}

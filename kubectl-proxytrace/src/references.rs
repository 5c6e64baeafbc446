//! Follows a container's `valueFrom` and `envFrom` to the objects that hold its proxy variables.

use proxytrace_core::{
    event::Reference,
    proxy::{Variable, Variables},
};
use serde_json::Value;

const PROXIES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const LISTS: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// A ConfigMap or a Secret.
struct Object {
    /// Such as `configmap/proxy`.
    name: String,
    /// `None` for a Secret, and for a ConfigMap that cannot be read.
    data: Option<Value>,
}

impl Object {
    fn value(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?[key].as_str()
    }
}

/// Where a spec takes one variable from.
struct Source<'a> {
    object: &'a Object,
    key: &'a str,
    /// It comes by `envFrom`, which would bring a new key along too.
    is_whole_object: bool,
}

/// A container's spec, beside the variables that its process has.
pub struct Container<'a> {
    actual: &'a Variables,
    /// The entries of `env`, each with the object and key of its `valueFrom`.
    entries: Vec<(&'a str, Option<(Object, &'a str)>)>,
    /// The objects of `envFrom`, each with its prefix.
    imports: Vec<(Object, &'a str)>,
}

impl<'a> Container<'a> {
    /// `fetch` is asked only for ConfigMaps.
    pub fn new(spec: &'a Value, actual: &'a Variables, mut fetch: impl FnMut(&str) -> Option<Value>) -> Self {
        let mut object = |config_map: &Value, secret: &Value| {
            if let Some(name) = secret["name"].as_str() {
                return Some(Object { name: format!("secret/{name}"), data: None });
            }
            let name = format!("configmap/{}", config_map["name"].as_str()?);
            Some(Object { data: fetch(&name).map(|found| found["data"].clone()), name })
        };
        let mut container = Self { actual, entries: Vec::new(), imports: Vec::new() };
        for entry in spec["env"].as_array().into_iter().flatten() {
            let Some(name) = entry["name"].as_str().filter(|name| names().any(|own| own == *name)) else { continue };
            let (config_map, secret) = (&entry["valueFrom"]["configMapKeyRef"], &entry["valueFrom"]["secretKeyRef"]);
            let key = config_map["key"].as_str().or(secret["key"].as_str());
            container.entries.push((name, object(config_map, secret).zip(key)));
        }
        for import in spec["envFrom"].as_array().into_iter().flatten() {
            let prefix = import["prefix"].as_str().unwrap_or_default();
            if names().any(|name| name.starts_with(prefix)) {
                container.imports.extend(object(&import["configMapRef"], &import["secretRef"]).zip(Some(prefix)));
            }
        }
        container
    }

    /// The variables that are changed in another object.
    pub fn references(&self) -> Vec<Reference> {
        let reference = |name: &'static str| {
            let source = self.source(name).or_else(|| self.place_for_missing_list(name))?;
            Some(Reference {
                variable: name.to_owned(),
                object: source.object.name.clone(),
                key: source.key.to_owned(),
                uncertain: source.is_whole_object && source.object.data.is_none(),
            })
        };
        names().filter_map(reference).collect()
    }

    /// Each object and variable whose value is no longer the one that the process got.
    pub fn outdated(&self) -> Vec<(&str, &'static str)> {
        let is_outdated =
            |name, source: &Source| source.object.value(source.key).is_some_and(|value| !self.has_value(name, value));
        let sources = names().filter_map(|name| Some((name, self.source(name)?)));
        let outdated = sources.filter(|(name, source)| is_outdated(name, source));
        outdated.map(|(name, source)| (source.object.name.as_str(), name)).collect()
    }

    fn has_value(&self, name: &str, value: &str) -> bool {
        self.actual.get(name) == Variable::new(name, value).as_ref()
    }

    /// `env` wins over `envFrom`, and in each the last entry wins.
    fn source(&self, name: &'static str) -> Option<Source<'_>> {
        if let Some((_, from)) = self.entries.iter().rfind(|(own, _)| *own == name) {
            return from.as_ref().map(|(object, key)| Source { object, key, is_whole_object: false });
        }
        let imported = || {
            self.imports.iter().rev().filter_map(|(object, prefix)| {
                Some(Source { object, key: name.strip_prefix(prefix)?, is_whole_object: true })
            })
        };
        let read = imported().find(|source| source.object.value(source.key).is_some());
        if read.as_ref().and_then(|read| read.object.value(read.key)).is_some_and(|value| self.has_value(name, value)) {
            return read;
        }
        // An object that was not read may hold whatever the process has.
        let may_hold = |source: &Source| source.object.data.is_none() && self.actual.get(name).is_some();
        imported().find(|source| may_hold(source) || source.object.value(source.key).is_some())
    }

    /// Beside the other spelling or, without that, beside the proxy.
    fn place_for_missing_list(&self, name: &'static str) -> Option<Source<'_>> {
        if !LISTS.contains(&name) || self.actual.get(name).is_some() {
            return None;
        }
        let neighbour = LISTS.into_iter().chain(PROXIES).find(|other| self.actual.get(other).is_some())?;
        let source = self.source(neighbour).filter(|source| source.is_whole_object && source.key == neighbour)?;
        Some(Source { key: name, ..source })
    }
}

fn names() -> impl Iterator<Item = &'static str> {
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
            (name == "configmap/proxy").then(|| json!({"data": {"HTTPS_PROXY": PROXY, "NO_PROXY": listed}}))
        });
        let describe = |found: Reference| {
            format!("{} {} {}{}", found.variable, found.object, found.key, if found.uncertain { "?" } else { "" })
        };
        let lists = container.references().into_iter().filter(|found| LISTS.contains(&found.variable.as_str()));
        let outdated = container.outdated().into_iter().map(|(object, name)| format!("{name} changed in {object}"));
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

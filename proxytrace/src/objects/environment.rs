//! A container's proxy variables as the kubelet arrives at them: `envFrom` in order, then `env`, with `$(NAME)` expanded.

use std::cell::Cell;

use super::{
    stores::{Spot, Store, Stores, Text},
    workloads::{Container, Import, Origin, Workload},
};
use crate::{
    event::{Assignment, Reference, Syntax},
    proxy::{Purpose, Variable, value::HIDDEN_PIECE},
};

const PROXIES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const LISTS: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// Variables may double each other's length.
const MAX_EXPANDED_BYTES: usize = 512 << 10;
const MAX_EXPANSIONS: usize = 256;

/// What is known of one container's proxy variables.
#[derive(Default)]
pub struct Environment {
    pub lines: Vec<Assignment>,
    /// The variables that are changed in another object, where no line can be.
    pub references: Vec<Reference>,
    /// The objects that are not in the input, and may give it a proxy or a list.
    pub unknown_objects: Vec<String>,
}

/// One variable's value, with each piece that is not known left as `$(…)`.
struct Value<'a> {
    text: String,
    is_certain: bool,
    spot: &'a Spot,
    /// The object and key that it comes from, and whether the whole object is imported.
    source: Option<(&'a str, &'a str, bool)>,
}

struct Resolver<'a> {
    workload: &'a Workload,
    container: &'a Container,
    stores: &'a Stores,
    expansions: Cell<usize>,
}

pub fn resolve(workload: &Workload, container: &Container, stores: &Stores) -> Environment {
    let resolver = Resolver { workload, container, stores, expansions: Cell::new(0) };
    let end = container.entries.len();
    let mut values: Vec<(&str, Value)> =
        PROXIES.into_iter().chain(LISTS).filter_map(|name| Some((name, resolver.value(name, end)?))).collect();
    let is_set_in_env = |names: &[&str]| container.entries.iter().any(|entry| names.contains(&entry.name.as_str()));
    let unknown = resolver.unknown_imports("NO_PROXY").next();
    let mut environment = Environment::default();
    if !values.iter().any(|(name, _)| PROXIES.contains(name)) {
        environment.unknown_objects.extend(resolver.unknown_imports("HTTPS_PROXY").map(|import| import.object.clone()));
        return environment;
    }
    // An object that is not known may hold a list, unless `env` or a later object has the last word.
    if let Some(import) = unknown.filter(|import| !is_set_in_env(&LISTS) && !resolver.is_overruled(import)) {
        values.retain(|(name, _)| !LISTS.contains(name));
        values.push((
            LISTS[0],
            Value { text: HIDDEN_PIECE.to_owned(), is_certain: false, spot: &import.spot, source: None },
        ));
    }
    for (name, value) in &values {
        environment.lines.extend(line(workload, name, value));
        let has_no_line = |object: &str| value.spot.line == 0 || object.starts_with("secret/");
        let source = value.source.filter(|(object, ..)| has_no_line(object));
        environment.references.extend(source.map(|(object, key, _)| reference(name, object, key)));
    }
    // A list that is missing belongs beside the other spelling, or beside the proxy.
    let neighbour = values.iter().rfind(|(name, _)| LISTS.contains(name)).or(values.first());
    if let Some((name, Value { source: Some((object, key, true)), .. })) = neighbour
        && name == key
    {
        let missing = LISTS.into_iter().filter(|list| values.iter().all(|(name, _)| name != list));
        environment.references.extend(missing.map(|list| reference(list, object, list)));
    }
    environment
}

fn reference(variable: &str, object: &str, key: &str) -> Reference {
    Reference { variable: variable.to_owned(), object: object.to_owned(), key: key.to_owned(), uncertain: false }
}

fn line(workload: &Workload, name: &str, value: &Value) -> Option<Assignment> {
    let variable = Variable::new(name, &value.text)?;
    // A password that is not known changes no route.
    let has_address = variable.purpose() == Purpose::Proxy && variable.url().is_some_and(|url| url.flaws.is_empty());
    Some(Assignment {
        path: value.spot.path.to_string(),
        line: value.spot.line,
        column: value.spot.column,
        syntax: if workload.name.is_empty() { Syntax::EnvironmentFile } else { Syntax::Manifest },
        modified: 0,
        dropped: None,
        cancelled: false,
        uncertain: !value.is_certain && !has_address,
        derived: false,
        variable,
    })
}

impl<'a> Value<'a> {
    fn of(text: &'a Text, source: Option<(&'a str, &'a str, bool)>) -> Self {
        let value = text.value.as_deref();
        Self { text: value.unwrap_or(HIDDEN_PIECE).to_owned(), is_certain: value.is_some(), spot: &text.spot, source }
    }
}

impl<'a> Resolver<'a> {
    fn store(&self, object: &str) -> Option<&'a Store> {
        self.stores.find(&self.workload.namespace, object, &self.workload.spot.path)
    }

    /// Those that could set this name, the last first.
    fn unknown_imports(&self, name: &str) -> impl Iterator<Item = &'a Import> {
        let imports = self.container.imports.iter().rev();
        imports.filter(move |import| name.starts_with(&import.prefix) && self.store(&import.object).is_none())
    }

    fn is_overruled(&self, unknown: &Import) -> bool {
        let mut later = self.container.imports.iter().rev().take_while(|import| !std::ptr::eq(*import, unknown));
        later.any(|import| LISTS.iter().any(|name| self.imported(import, name).is_some()))
    }

    fn imported(&self, import: &'a Import, name: &str) -> Option<Value<'a>> {
        let (key, text) = self.store(&import.object)?.values.get_key_value(name.strip_prefix(&import.prefix)?)?;
        Some(Value::of(text, Some((&import.object, key, true))))
    }

    /// The value that the name has after so many of `env`.
    fn value(&self, name: &str, count: usize) -> Option<Value<'a>> {
        let entries = &self.container.entries;
        let Some(index) = entries[..count].iter().rposition(|entry| entry.name == name) else {
            return self.container.imports.iter().rev().find_map(|import| self.imported(import, name));
        };
        match &entries[index].origin {
            Origin::Literal(text) => Some(self.expanded(Value::of(text, None), index)),
            Origin::Key { object, key, spot } => match self.store(object) {
                // Without the key, an optional variable stays as it was.
                Some(store) => match store.values.get(key) {
                    Some(text) => Some(Value::of(text, Some((object, key, false)))),
                    None if self.may_expand() => self.value(name, index),
                    None => None,
                },
                None => Some(Value {
                    text: HIDDEN_PIECE.to_owned(),
                    is_certain: false,
                    spot,
                    source: Some((object, key, false)),
                }),
            },
        }
    }

    fn may_expand(&self) -> bool {
        self.expansions.replace(self.expansions.get() + 1) < MAX_EXPANSIONS
    }

    /// `$$` is one `$`, and a name that nothing defines stays as it is written.
    fn expanded(&self, value: Value<'a>, index: usize) -> Value<'a> {
        if !value.is_certain {
            return value;
        }
        let mut result = Value { text: String::new(), ..value };
        let mut rest = value.text.as_str();
        while let Some((before, after)) = rest.split_once('$') {
            result.text += before;
            let Some((name, after)) = after.strip_prefix('(').and_then(|inside| inside.split_once(')')) else {
                result.text.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            rest = after;
            if !self.may_expand() || result.text.len() > MAX_EXPANDED_BYTES {
                return Value { text: HIDDEN_PIECE.to_owned(), is_certain: false, ..result };
            }
            match self.value(name, index) {
                Some(inner) if inner.text != HIDDEN_PIECE => {
                    result.text += &inner.text;
                    result.is_certain &= inner.is_certain;
                }
                inner => {
                    result.text += &format!("$({name})");
                    result.is_certain &= inner.is_none() && !self.may_come_from_elsewhere(name);
                }
            }
        }
        result.text += rest;
        result
    }

    /// The kubelet sets variables for each Service, and an env file's reader has an environment of its own.
    fn may_come_from_elsewhere(&self, name: &str) -> bool {
        let is_of_service = name.contains("_SERVICE_") || name.contains("_PORT");
        is_of_service || self.workload.name.is_empty() || self.unknown_imports(name).next().is_some()
    }
}

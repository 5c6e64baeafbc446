//! How the kubelet gives a container its variables: `envFrom` in order, then `env`, with each `$(NAME)` expanded.
//!
//! Static pods' manifests, Kubernetes objects and the plugin's live pods are all read by these rules. They differ only
//! in how much they know of the ConfigMaps and Secrets that a container refers to.

use proxytrace_core::proxy::{LISTS, PROXIES};

pub(crate) mod expansion;
pub mod fields;

/// A container's `env` and `envFrom`. `V` is what the caller knows of a value, and `O` what it knows of an object.
#[derive(Clone)]
pub struct EnvSpec<V, O> {
    pub env: Vec<EnvVar<V>>,
    pub imports: Vec<Import<O>>,
}

/// An item of `env`.
#[derive(Clone)]
pub struct EnvVar<V> {
    pub name: String,
    pub value: V,
}

/// An item of `envFrom`.
#[derive(Clone)]
pub struct Import<O> {
    pub object: O,
    pub prefix: String,
}

/// The key of a ConfigMap or a Secret that a variable comes from.
#[derive(Clone, Copy)]
pub struct KeySource<'a, O> {
    pub object: O,
    pub key: &'a str,
    /// The key comes by `envFrom`, and not by `valueFrom`.
    pub is_imported: bool,
}

/// A part of the spec that may set a variable.
pub enum Definition<'spec, 'name, V, O> {
    /// The item of `env` at this index. A `$(NAME)` in it sees only the items before it.
    Env { index: usize, value: &'spec V },
    /// An object of `envFrom`, which sets the variable if it has this key.
    Import { object: &'spec O, key: &'name str },
}

impl<V, O> Default for EnvSpec<V, O> {
    fn default() -> Self {
        Self { env: Vec::new(), imports: Vec::new() }
    }
}

impl<V, O> EnvSpec<V, O> {
    /// All that may set the variable, the winner first: `env` wins over `envFrom`, and in each the last item wins.
    pub fn definitions<'name>(&self, name: &'name str) -> impl Iterator<Item = Definition<'_, 'name, V, O>> {
        self.definitions_before(name, self.env.len())
    }

    /// Like [`Self::definitions`], as the item of `env` at the index `end` sees them.
    pub fn definitions_before<'name>(
        &self,
        name: &'name str,
        end: usize,
    ) -> impl Iterator<Item = Definition<'_, 'name, V, O>> {
        let items = self.env[..end].iter().enumerate().rev().filter(move |(_, item)| item.name == name);
        let in_env = items.map(|(index, item)| Definition::Env { index, value: &item.value });
        in_env.chain(self.imports_of(name).map(|(object, key)| Definition::Import { object, key }))
    }

    /// The objects of `envFrom` that may set the variable, the winner first, each with the key that would do so.
    pub fn imports_of<'name>(&self, name: &'name str) -> impl Iterator<Item = (&O, &'name str)> {
        self.imports.iter().rev().filter_map(move |import| Some((&import.object, import.key_for(name)?)))
    }
}

impl<O> Import<O> {
    /// The key of the object that would set this variable. `None` if the prefix rules that out.
    pub fn key_for<'name>(&self, name: &'name str) -> Option<&'name str> {
        name.strip_prefix(&self.prefix)
    }
}

impl<O> KeySource<'_, O> {
    /// Whether a new key in the object would become a variable of that same name. `name` is this source's variable.
    pub fn passes_new_keys_on(&self, name: &str) -> bool {
        self.is_imported && self.key == name
    }
}

/// The variable beside which a missing spelling of the list belongs: the other spelling, or else the proxy.
pub fn neighbour_of_missing_list(is_set: impl Fn(&str) -> bool) -> Option<&'static str> {
    LISTS.into_iter().chain(PROXIES).find(|name| is_set(name))
}

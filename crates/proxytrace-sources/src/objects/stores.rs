//! ConfigMaps and Secrets, as far as a container's variables may come from them.

use std::{cell::OnceCell, rc::Rc};

use base64::{Engine, engine::general_purpose::STANDARD};
use foldhash::HashMap;
use indexmap::IndexMap;
use jiff::Timestamp;
use proxytrace_core::{
    catalog::objects::{Encoding, STORES},
    event::ManagedBy,
    objects::{Dial, DialCertainty},
};

use super::{
    document::{Document, WrittenValue},
    managers, times, urls,
};
use crate::settings::yaml::Node;

/// A ConfigMap or a Secret.
pub struct Store {
    path: Rc<str>,
    pub values: IndexMap<String, WrittenValue>,
    /// The URLs in its values, with the key of each. Thousands of workloads may ask.
    urls: OnceCell<Vec<(String, Dial)>>,
    pub managed_by: Option<ManagedBy>,
    pub is_immutable: bool,
    /// When each key was last written, as far as the object says.
    pub written: HashMap<String, Timestamp>,
}

/// The stores by their names, such as `configmap/proxy`, and then by their namespaces.
#[derive(Default)]
pub struct Stores(HashMap<String, IndexMap<String, Vec<Store>>>);

/// What containers call an object of this kind, if it holds variables: `configmap` or `secret`.
pub fn referred_kind(kind: &str) -> Option<&'static str> {
    STORES.iter().find(|field| field.kind == kind).map(|field| field.referred_as)
}

impl Store {
    pub fn empty(path: &str) -> Self {
        Self {
            path: Rc::from(path),
            values: IndexMap::new(),
            urls: OnceCell::new(),
            managed_by: None,
            is_immutable: false,
            written: HashMap::default(),
        }
    }

    /// `name` is what reports call the store.
    pub fn urls(&self, name: &str) -> &[(String, Dial)] {
        self.urls.get_or_init(|| {
            let mut found = Vec::new();
            for (key, text) in self.values.iter().filter(|(key, _)| !urls::names_no_server(key)) {
                let certainty =
                    if text.value.text.trim().contains('\n') { DialCertainty::InFile } else { DialCertainty::Given };
                found
                    .extend(urls::dials(&text.value.text, name, certainty).into_iter().map(|dial| (key.clone(), dial)));
            }
            found
        })
    }

    /// `None` if a template writes its keys, so that it may hold anything.
    pub fn read(document: &Document, kind: &str, object: &Node) -> Option<Self> {
        let mut values = IndexMap::new();
        for field in STORES.iter().filter(|field| field.kind == kind) {
            let Some(data) = object.at(field.path).filter(|data| !data.is_empty()) else { continue };
            if !data.is_map() || data.is_template() {
                return None;
            }
            for (key, node) in data.members() {
                let text = match field.encoding {
                    Encoding::Plain => document.text(node),
                    Encoding::Base64 => document.text_of(node, decoded(node).as_deref()),
                    Encoding::Encrypted => document.text_of(node, None),
                };
                values.insert(key.to_owned(), text);
            }
        }
        Some(Self {
            values,
            managed_by: managers::of(object).filter(|_| document.is_live),
            is_immutable: object.text_at(&["immutable"]) == Some("true"),
            written: times::of_keys(object),
            ..Self::empty(&document.path)
        })
    }
}

/// `None` where something else stands in place of the base64, so that the value is unknown.
fn decoded(node: &Node) -> Option<String> {
    if node.is_null() {
        return Some(String::new());
    }
    let bytes = STANDARD.decode(node.text()?.replace(['\n', '\r'], "")).ok()?;
    String::from_utf8(bytes).ok()
}

impl Stores {
    pub fn add(&mut self, namespace: &str, name: String, store: Store) {
        self.0.entry(name).or_default().entry(namespace.to_owned()).or_default().push(store);
    }

    /// What a workload in this file means by the name. An object without a namespace goes wherever it is applied.
    pub fn find(&self, namespace: &str, name: &str, path: &str) -> Option<&Store> {
        let by_namespace = self.0.get(name)?;
        let stores = match by_namespace.get(namespace).or(by_namespace.get("")) {
            Some(stores) => stores,
            None if namespace.is_empty() && by_namespace.len() == 1 => &by_namespace[0],
            None => return None,
        };
        // A folder may hold several variants, and then only the one beside the workload is surely meant.
        let mut nearest: Vec<&Store> = stores.iter().filter(|store| *store.path == *path).collect();
        if nearest.is_empty() {
            nearest = stores.iter().filter(|store| folder(&store.path) == folder(path)).collect();
        }
        if nearest.is_empty() {
            nearest = stores.iter().collect();
        }
        if let [store] = nearest[..] { Some(store) } else { None }
    }
}

fn folder(path: &str) -> &str {
    path.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder)
}

//! ConfigMaps and Secrets, as far as a container's variables may come from them.

use std::rc::Rc;

use base64::{Engine, engine::general_purpose::STANDARD};
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::settings::yaml::Node;

/// A longer value is a file, and no variable.
const LONGEST_VALUE: usize = 128 << 10;

/// Where something is written. In a live cluster the path names the object, and the line is 0.
#[derive(Clone)]
pub struct Spot {
    pub path: Rc<str>,
    pub line: u32,
    pub column: u32,
}

impl Spot {
    /// The spot of a node in the same object.
    pub fn at(&self, node: &Node) -> Self {
        if self.line == 0 {
            self.clone()
        } else {
            Self { path: self.path.clone(), line: node.line, column: node.column }
        }
    }
}

/// A value, unless it is of a kind that tells nothing, as a template's is.
#[derive(Clone)]
pub struct Text {
    pub value: Option<String>,
    pub spot: Spot,
}

impl Text {
    pub fn new(object: &Spot, node: &Node) -> Self {
        let value = node.text().filter(|text| text.len() <= LONGEST_VALUE);
        Self { value: value.map(|text| if node.is_null() { "" } else { text }.to_owned()), spot: object.at(node) }
    }
}

pub struct Store {
    path: Rc<str>,
    pub values: IndexMap<String, Text>,
}

/// By their names, such as `configmap/proxy`, and then by their namespaces.
#[derive(Default)]
pub struct Stores(HashMap<String, IndexMap<String, Vec<Store>>>);

impl Stores {
    pub fn add(&mut self, namespace: &str, name: String, spot: &Spot, object: Option<&Node>) {
        let mut values = IndexMap::new();
        for field in ["data", "stringData"] {
            for (key, node) in object.and_then(|object| object.at(&[field])).iter().flat_map(|data| data.members()) {
                let mut text = Text::new(spot, node);
                if field == "data" && name.starts_with("secret/") {
                    let decoded = text.value.and_then(|value| STANDARD.decode(value.replace(['\n', '\r'], "")).ok());
                    text.value = decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                }
                values.insert(key.to_owned(), text);
            }
        }
        let store = Store { path: spot.path.clone(), values };
        self.0.entry(name).or_default().entry(namespace.to_owned()).or_default().push(store);
    }

    /// What a workload in this file means by the name. An object without a namespace goes wherever it is applied.
    pub fn find(&self, namespace: &str, name: &str, path: &str) -> Option<&Store> {
        let by_namespace = self.0.get(name)?;
        let only = || {
            by_namespace.first().filter(|_| namespace.is_empty() && by_namespace.len() == 1).map(|(_, stores)| stores)
        };
        let stores = by_namespace.get(namespace).or(by_namespace.get("")).or_else(only)?;
        // A folder may hold several variants, and then only the one beside the workload is surely meant.
        let folder = |path: &'_ str| path.rsplit_once(['/', '\\']).map(|(folder, _)| folder.to_owned());
        let tests: [&dyn Fn(&Store) -> bool; 3] =
            [&|store| *store.path == *path, &|store| folder(&store.path) == folder(path), &|_| true];
        let mut nearest =
            tests.iter().map(|test| stores.iter().filter(|store| test(store)).take(2).collect::<Vec<_>>());
        match nearest.find(|stores| !stores.is_empty())?[..] {
            [store] => Some(store),
            _ => None,
        }
    }
}

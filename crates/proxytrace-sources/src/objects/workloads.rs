//! The containers of any kind of workload, and what their specs say of their variables.

use proxytrace_core::{proxy::Purpose, text::shorten};

use super::{
    document::{Document, Spot, Text, ValueId},
    layout::ContainerNode,
};
use crate::settings::yaml::Node;

const LONGEST_NAME: usize = 253;
/// Stands for the variables that a template adds, or whose names are encrypted.
const UNWRITTEN: &str = "what is filled in later";

pub struct Workload {
    /// Empty where it names none.
    pub namespace: String,
    /// Such as `deployment/web`. Empty for an env file.
    pub name: String,
    /// What made it, in the same form.
    pub controller: Option<String>,
    pub spot: Spot,
    pub containers: Vec<Container>,
    /// It has run, or was replaced, so it routes nothing any more.
    pub has_ended: bool,
}

#[derive(Default)]
pub struct Container {
    pub name: String,
    pub imports: Vec<Import>,
    pub entries: Vec<Entry>,
    /// Why its variables never reach it.
    pub dropped: Option<&'static str>,
    /// Where its command removes or replaces the list that it is given.
    pub changes_list: Option<Spot>,
}

/// One of `envFrom`.
pub struct Import {
    /// Such as `configmap/proxy`.
    pub object: String,
    pub prefix: String,
    pub spot: Spot,
}

/// One of `env`.
pub struct Entry {
    pub name: String,
    pub name_id: ValueId,
    pub origin: Origin,
}

pub enum Origin {
    /// The kubelet expands each `$(NAME)` in it.
    Literal(Text),
    Key {
        object: String,
        key: String,
        is_optional: bool,
        spot: Spot,
    },
}

/// A name as reports show it, in which no slash is taken for a separator.
pub fn plain(name: &str) -> String {
    shorten(&name.replace('/', "_"), LONGEST_NAME)
}

impl Workload {
    pub fn new(namespace: &str, name: &str, spot: Spot, containers: Vec<Container>) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self { namespace, name, controller: None, spot, containers, has_ended: false }
    }

    pub fn is_env_file(&self) -> bool {
        self.name.is_empty()
    }
}

impl Container {
    pub fn new(document: &Document, written: &ContainerNode) -> Self {
        let mut container = Self { name: plain(written.name), ..Self::default() };
        // A step's `envFrom` replaces its template's, and its `env` adds to it.
        let inherited = |key: &str| written.template.and_then(|template| template.at(&[key]));
        if let Some(imports) = written.node.at(&["envFrom"]).or(inherited("envFrom")) {
            container.add_imports(document, imports);
        }
        for entries in inherited("env").into_iter().chain(written.node.at(&["env"])) {
            container.add_entries(document, entries);
        }
        let command = ["command", "args", "script", "source"].into_iter().filter_map(|key| written.node.at(&[key]));
        for words in command {
            if words.texts().into_iter().any(changes_list) {
                container.changes_list = Some(document.spot(words));
            }
        }
        // The others matter only where a proxy's variable may refer to them.
        if container.entries.iter().all(|entry| Purpose::of(&entry.name).is_none()) && container.imports.is_empty() {
            container.entries = Vec::new();
        }
        container
    }

    fn add_imports(&mut self, document: &Document, list: &Node) {
        for item in items(list) {
            let Some((object, _)) = referred(item, "configMapRef", "secretRef") else {
                self.add_unknown_import(UNWRITTEN, document.spot(item));
                continue;
            };
            let prefix = item.text_at(&["prefix"]).unwrap_or_default().to_owned();
            self.imports.push(Import { object, prefix, spot: document.spot(item) });
        }
    }

    /// Adds variables that are written as `env` is.
    pub fn add_entries(&mut self, document: &Document, list: &Node) {
        for item in items(list) {
            match Entry::new(document, item) {
                Some(entry) => self.entries.push(entry),
                None => self.add_unknown_import(UNWRITTEN, document.spot(item)),
            }
        }
    }

    /// Notes that it may get any variable from something that is in no input.
    pub fn add_unknown_import(&mut self, what: &str, spot: Spot) {
        self.imports.push(Import { object: what.to_owned(), prefix: String::new(), spot });
    }

    /// The ConfigMaps and Secrets that it may take proxy variables from.
    pub fn objects(&self) -> Vec<&String> {
        let mut objects: Vec<&String> = self.imports.iter().map(|import| &import.object).collect();
        if self.entries.iter().any(|entry| Purpose::of(&entry.name).is_some()) {
            for entry in &self.entries {
                if let Origin::Key { object, .. } = &entry.origin {
                    objects.push(object);
                }
            }
        }
        objects
    }
}

impl Entry {
    /// `None` if its name is not known.
    fn new(document: &Document, node: &Node) -> Option<Self> {
        let name = node.at(&["name"])?;
        if name.is_filled_in() {
            return None;
        }
        let is_known = |text: &&str| Purpose::of(text).is_some() || !text.contains(['$', '{', '[', '<']);
        let text = name.text().filter(is_known)?;
        Some(Self { name: text.to_owned(), name_id: document.id(name), origin: Origin::new(document, node) })
    }
}

impl Origin {
    fn new(document: &Document, entry: &Node) -> Self {
        let Some(from) = entry.at(&["valueFrom"]).filter(|from| !from.is_empty()) else {
            return Self::Literal(match entry.at(&["value"]) {
                Some(value) => document.text(value),
                None => document.text_of(entry, Some("")),
            });
        };
        let Some((object, reference)) = referred(from, "configMapKeyRef", "secretKeyRef") else {
            // A field of the pod, which only the running one has.
            return Self::Literal(document.text_of(from, None));
        };
        let key = document.value(reference.text_at(&["key"]));
        if !key.is_certain {
            return Self::Literal(document.text_of(from, None));
        }
        let is_optional = reference.text_at(&["optional"]) == Some("true");
        Self::Key { object, key: key.text, is_optional, spot: document.spot(from) }
    }
}

/// Whether a command names the list other than to read it, as `unset NO_PROXY` and `env -u no_proxy` do.
fn changes_list(command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'=;&|)".contains(c));
    let mut previous = "";
    for word in words.filter(|word| !word.is_empty()) {
        let name = word.trim_start_matches('(').trim_start_matches("-u");
        if name.eq_ignore_ascii_case("no_proxy") && !["printenv", "grep", "echo"].contains(&previous) {
            return true;
        }
        previous = word;
    }
    false
}

/// The items of a list. Whatever else stands in its place is one item, which is not understood.
fn items(list: &Node) -> Vec<&Node> {
    if list.items().is_empty() && !list.is_empty() {
        return vec![list];
    }
    list.items().iter().map(|item| &**item).filter(|item| !item.is_empty()).collect()
}

fn referred<'a>(node: &'a Node, of_config_map: &str, of_secret: &str) -> Option<(String, &'a Node)> {
    [("configmap", of_config_map), ("secret", of_secret)].into_iter().find_map(|(kind, key)| {
        let reference = node.at(&[key])?;
        Some((format!("{kind}/{}", plain(reference.text_at(&["name"])?)), reference))
    })
}

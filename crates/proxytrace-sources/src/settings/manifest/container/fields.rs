//! Reads the fields of a container's spec, from YAML or from the API server's JSON.

use serde_json::Value;

use crate::settings::yaml;

/// A parsed value of either format.
pub trait Field {
    fn member(&self, key: &str) -> Option<&Self>;
    fn as_text(&self) -> Option<&str>;
    fn is_unset(&self) -> bool;

    fn member_text(&self, key: &str) -> Option<&str> {
        self.member(key)?.as_text()
    }
}

impl Field for yaml::Node {
    fn member(&self, key: &str) -> Option<&Self> {
        self.at(&[key])
    }

    fn as_text(&self) -> Option<&str> {
        self.text()
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl Field for Value {
    fn member(&self, key: &str) -> Option<&Self> {
        self.get(key)
    }

    fn as_text(&self) -> Option<&str> {
        self.as_str()
    }

    fn is_unset(&self) -> bool {
        self.is_null()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    ConfigMap,
    Secret,
}

impl ObjectKind {
    /// What kubectl calls the object of this kind with this name, such as `configmap/proxy`.
    pub fn qualify(self, name: &str) -> String {
        match self {
            Self::ConfigMap => format!("configmap/{name}"),
            Self::Secret => format!("secret/{name}"),
        }
    }
}

/// A reference to a ConfigMap or a Secret.
pub struct ObjectRef<'a, F> {
    pub kind: ObjectKind,
    pub name: &'a str,
    /// The whole reference, which may also have a `key` and `optional`.
    pub fields: &'a F,
}

/// Where an item of `env` gets its value.
pub enum ValueSource<'a, F> {
    /// The item has only a name, so the value is empty.
    Missing,
    /// Its `value`, in which the kubelet expands each `$(NAME)`.
    Literal(&'a F),
    /// A `valueFrom` that refers to a key of an object.
    Key { value_from: &'a F, object: ObjectRef<'a, F> },
    /// Any other `valueFrom`, such as a field that only the running pod has.
    Other(&'a F),
}

impl<'a, F: Field> ValueSource<'a, F> {
    pub fn of(item: &'a F) -> Self {
        let Some(value_from) = item.member("valueFrom").filter(|value_from| !value_from.is_unset()) else {
            return item.member("value").map_or(Self::Missing, Self::Literal);
        };
        let config_map = object_ref(value_from, "configMapKeyRef", ObjectKind::ConfigMap);
        match config_map.or_else(|| object_ref(value_from, "secretKeyRef", ObjectKind::Secret)) {
            Some(object) => Self::Key { value_from, object },
            None => Self::Other(value_from),
        }
    }

    /// The item's `value` or `valueFrom`, whichever counts.
    pub fn field(&self) -> Option<&'a F> {
        match self {
            Self::Missing => None,
            Self::Literal(field) | Self::Key { value_from: field, .. } | Self::Other(field) => Some(field),
        }
    }
}

/// The object that an item of `envFrom` refers to.
pub fn imported_object<F: Field>(item: &F) -> Option<ObjectRef<'_, F>> {
    let config_map = object_ref(item, "configMapRef", ObjectKind::ConfigMap);
    config_map.or_else(|| object_ref(item, "secretRef", ObjectKind::Secret))
}

/// What an item of `envFrom` puts before each key of its object.
pub fn import_prefix<F: Field>(item: &F) -> &str {
    item.member_text("prefix").unwrap_or_default()
}

fn object_ref<'a, F: Field>(parent: &'a F, key: &str, kind: ObjectKind) -> Option<ObjectRef<'a, F>> {
    let fields = parent.member(key)?;
    Some(ObjectRef { kind, name: fields.member_text("name")?, fields })
}

/// The container's `command`, followed by its `args`.
pub fn command_line(container: &yaml::Node) -> impl Iterator<Item = &str> {
    ["command", "args"].into_iter().filter_map(|key| container.at(&[key])).flat_map(yaml::Node::texts)
}

//! What the API server says about a container.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the API server says about one container. The plugin adds this event to a node's trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// The pod, as `namespace/name`.
    pub pod: String,
    /// The container's name.
    pub container: Option<String>,
    /// The object that owns the pod, such as `deployment/web`. It is null for a pod that has no owner.
    pub owner: Option<String>,
    /// The proxy variables that the pod's spec takes from another object.
    pub references: Vec<Reference>,
}

/// The object from which a container takes one variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reference {
    /// The variable's name.
    pub variable: String,
    /// The object that holds the value, such as `configmap/proxy`.
    pub object: String,
    /// The key of the value in that object.
    pub key: String,
    /// The object was not read, and may lack the key.
    pub uncertain: bool,
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the API server says of one container. The plugin adds it to a node's trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// `namespace/name`.
    pub pod: String,
    pub container: Option<String>,
    /// Such as `deployment/web`. `None` for a pod that has no owner.
    pub owner: Option<String>,
    /// The proxy variables that the pod's spec takes from another object.
    pub references: Vec<Reference>,
}

/// Where a variable of a container comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reference {
    pub variable: String,
    /// Such as `configmap/proxy`.
    pub object: String,
    pub key: String,
    /// The object was not read, and may lack the key.
    pub uncertain: bool,
}

//! OpenShift. A hand edit of a file that it manages marks the node as degraded.

use crate::catalog::distribution::{Distribution, Manager};

pub const DISTRIBUTION: Distribution = Distribution {
    name: "openshift",
    marks: &["/etc/mco", "/etc/origin"],
    default_service_range: "172.30.0.0/16",
    default_pod_range: Some("10.128.0.0/14"),
    manager: Some(Manager {
        name: "OpenShift",
        file: Some("/etc/mco/proxy.env"),
        how_to_change: "with `oc edit proxy/cluster`, which updates and reboots the nodes in turn",
        how_to_trust: "as ca-bundle.crt of a ConfigMap in openshift-config, and name that in spec.trustedCA of proxy/cluster",
    }),
    ..Distribution::PLAIN
};

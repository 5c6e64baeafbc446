//! Which consumers of a node meet an inspecting proxy.

use crate::{
    catalog::{self, trust_rules::stays_in_cluster},
    event::{Holder, TrustAudit, TrustCheck},
    runtime::Runtime,
};

impl TrustCheck {
    /// Whether the consumer reads the files of an image, and not the node's.
    pub fn is_contained(&self) -> bool {
        self.pod.is_some() || self.container.is_some()
    }
}

impl TrustAudit {
    /// Whether the consumer is expected to meet the authority. It is only a note if any other lacks it.
    pub fn is_needed(&self, check: &TrustCheck) -> bool {
        // The runtime's check for all registries stands for this one too.
        if check.registry.is_some() {
            return false;
        }
        if matches!(check.holder, Holder::System | Holder::Installed) {
            return true;
        }
        if catalog::program(&check.program).pulls_images() {
            return true;
        }
        // Most programs that are known only by their TLS library are servers.
        let is_client = !matches!(check.store.runtime, Runtime::OpenSsl | Runtime::GnuTls);
        !stays_in_cluster(&check.program) && (check.has_proxy || (is_client && !self.node_has_proxy))
    }
}

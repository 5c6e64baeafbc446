//! What `--ca` asks for.

use proxytrace_core::event::{TrustAudit, TrustSettings};
use proxytrace_sources::{
    node::Root,
    trust::{Certificate, Login},
};

pub struct TrustRequest {
    pub authorities: Vec<Certificate>,
    /// Only its files can be edited, so it has none of the shell's own variables.
    pub login: Login,
    /// The variables of the shell that proxytrace runs in.
    pub shell: TrustSettings,
    /// Lists the consumers: those of the live node, or those that files alone show.
    pub audit: fn(&Root, &Login, &[Certificate]) -> TrustAudit,
    /// The unit that proxytrace runs in.
    pub own_unit: Option<String>,
}

impl TrustRequest {
    pub fn audit(&self, root: &Root) -> TrustAudit {
        (self.audit)(root, &self.login, &self.authorities)
    }
}

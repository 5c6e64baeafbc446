//! What a probe is asked to try.

use proxytrace_core::event::ProcessId;

use super::dial::Route;

/// One consumer on one route.
pub struct Trip {
    pub process: ProcessId,
    pub pid: u32,
    pub name: String,
    pub route: Route,
    /// What it trusts beside the node's authorities. `None` where the certificate is not judged.
    pub authorities: Option<Vec<String>>,
    /// The target only serves to make the proxy answer.
    pub is_for_proxy_only: bool,
    /// The route is that of the consumer's files, and not of its process.
    pub is_for_next_start: bool,
}

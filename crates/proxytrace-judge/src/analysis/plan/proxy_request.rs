//! What `fix --proxy` is asked for, and what its parts share.

use proxytrace_core::{event::Assignment, proxy::ProxyUrl, target::Target};

use crate::analysis::{actors::Actor, attempts::is_idle_runtime, context::Context};

/// What the user asked for.
pub struct ProxyRequest {
    /// Without its login.
    pub url: ProxyUrl,
    pub has_login: bool,
    /// The proxies whose lines move.
    pub old: Vec<Target>,
    /// The user named the cluster's ranges, so lists that are there already must gain them.
    pub has_ranges: bool,
}

/// What a fix is for.
pub enum Task<'a> {
    Move(&'a Actor<'a>, &'a Assignment),
    /// This line names another proxy than the node's.
    Keep(&'a Assignment),
    SetUp(&'a Actor<'a>),
}

/// Whether this actor's files start a daemon that this node uses.
pub(super) fn is_in_use(context: &Context, of_files: &Actor) -> bool {
    let consumer = |actor: &Actor| actor.settings.map(|settings| settings.consumer.clone());
    let daemon = context.actors.iter().find(|actor| actor.is_daemon() && consumer(actor) == consumer(of_files));
    daemon.is_some_and(|daemon| !is_idle_runtime(context, daemon))
}

//! `proxytrace fix`.

mod leftovers;
#[cfg(feature = "node")]
mod live;
mod plan;
mod preview;
mod proxy;
#[cfg(feature = "node")]
mod run;
mod status;
#[cfg(feature = "node")]
mod trial;

use anyhow::Result;
use plan::Plan;
use proxytrace_judge::diagnose::Severity;
use proxytrace_sources::node::offline::Offline;

use super::{args::Fix, output::complain};

pub fn run(args: &Fix) -> Result<u8> {
    let Some(path) = &args.root else { return on_node(args) };
    let offline = Offline::open(path)?;
    let (events, notices) = offline.events(args.cluster.overrides());
    let plan = Plan::new(args, offline.survey, events.into_iter().collect())?;
    preview::show(&plan)?;
    preview::tell_commands(&plan.unit_commands(), &plan.cluster_commands())?;
    notices.iter().for_each(|notice| complain(Severity::Note, notice));
    preview::say(&preview::closing(
        &plan,
        "to apply it, run `patch -p1` at the node's root, and change masked lines by hand",
    ))?;
    Ok(status::of(args, &plan))
}

#[cfg(feature = "node")]
use live::run as on_node;

#[cfg(not(feature = "node"))]
fn on_node(_: &Fix) -> Result<u8> {
    super::live::refuse()
}

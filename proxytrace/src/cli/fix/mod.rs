//! `proxytrace fix`: takes the arguments, asks, prints, and chooses the exit status. `apply` does the work.

#[cfg(feature = "node")]
mod live;
mod plan;
mod preview;
mod proxy;
mod status;

use anyhow::Result;
use proxytrace_judge::diagnose::Severity;
use proxytrace_sources::node::offline::BundleAudit;

use super::{args::Fix, output::print_diagnostic};
use crate::apply::Rights;

pub fn run(args: &Fix) -> Result<u8> {
    let Some(path) = &args.root else {
        #[cfg(feature = "node")]
        return live::run(args);
        #[cfg(not(feature = "node"))]
        return super::live::refuse();
    };
    let mut bundle = BundleAudit::open(path)?;
    let (events, notices) = bundle.events(args.cluster.overrides());
    let plan = plan::from_args(args, &mut bundle.survey, Rights::Full, events.into_iter().collect())?;
    preview::show(args, &plan)?;
    preview::tell_commands(&[plan.restarts().commands(), plan.cluster_commands()].concat())?;
    for notice in &notices {
        print_diagnostic(Severity::Note, notice);
    }
    let how_to_apply = "to apply it, run `patch -p1` at the node's root, and change masked lines by hand";
    preview::say(&preview::closing(&plan, how_to_apply))?;
    Ok(status::of(args, &plan))
}

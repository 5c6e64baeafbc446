//! `proxytrace fix`: takes the arguments, asks, prints, and chooses the exit status. `apply` does the work.

#[cfg(feature = "node")]
mod live;
mod plan;
mod preview;
mod proxy;
mod sources;
mod status;

use anyhow::{Result, bail};
use proxytrace_core::event::TrustSettings;
use proxytrace_judge::diagnose::Severity;
use proxytrace_sources::{
    node::users::User,
    trust::{self, Login},
};

use super::{args::Fix, authority, output::print_diagnostic};
use crate::apply::{Rights, TrustRequest};

pub fn run(args: &Fix) -> Result<u8> {
    if !args.files.is_empty() {
        return sources::run(args);
    }
    let Some(path) = &args.root else {
        #[cfg(feature = "node")]
        return live::run(args);
        #[cfg(not(feature = "node"))]
        return super::live::refuse();
    };
    let authorities = args.ca.as_deref().map(authority::read).transpose()?;
    let mut bundle = authority::open_bundle(path, authorities.as_deref())?.into_only_node("fix")?;
    if let Some(collector) = bundle.collector() {
        bail!(
            "{collector} keeps only parts of a node's files, so no patch can be made of them\nhelp: `proxytrace audit --root` says what to change, and `sudo proxytrace fix` on the node does it"
        );
    }
    let (events, notices) = bundle.events(args.cluster.overrides());
    let mut plan = plan::from_args(args, &mut bundle.survey, Rights::Full, events.into_iter().collect())?;
    if let Some(authorities) = authorities {
        let request = TrustRequest {
            authorities,
            login: Login::of_files(&User::root().home),
            shell: TrustSettings::default(),
            audit: |root, login, authorities| trust::audit(root, login, [], authorities),
            own_unit: None,
        };
        plan.add_trust(&mut bundle.survey, request);
    }
    preview::show(args, &plan)?;
    preview::tell_commands(&plan.node_commands(), &plan.commands_for_user())?;
    for notice in &notices {
        print_diagnostic(Severity::Note, notice);
    }
    let how_to_apply = "to apply it, run `patch -p1` at the node's root, and change masked lines by hand";
    preview::say(&preview::closing(&plan, how_to_apply))?;
    Ok(status::of(args, &plan))
}

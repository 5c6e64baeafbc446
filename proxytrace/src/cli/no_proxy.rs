//! `proxytrace no-proxy`. The list alone goes to stdout, so that a script can take it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use proxytrace_core::event::Event;
use proxytrace_judge::{diagnose::Severity, repair::cluster_list::ClusterList};
use proxytrace_sources::objects::RenderOptions;

use super::{
    args::NoProxy,
    objects,
    output::{Stream, print_diagnostic},
};

pub fn run(args: &NoProxy) -> Result<u8> {
    let paths: Vec<PathBuf> = args.config.iter().chain(&args.files).cloned().collect();
    let overrides = args.cluster.overrides();
    let has_service_range = !overrides.service_cidr.is_empty();
    let mut read = objects::read(&paths, RenderOptions::default(), overrides, None)?;
    if let Some(range) = read.conflicting_range.as_ref().filter(|_| !has_service_range) {
        bail!(
            "{} names a second service range, {}\nhelp: give the files of one cluster, or --service-cidr",
            range.source,
            range.network
        );
    }
    for event in &mut read.cluster {
        if let Event::Options(options) = event
            && options.overrides.node_cidr.is_empty()
        {
            options.overrides.node_cidr.clone_from(&read.node_ranges);
        }
    }
    let list = ClusterList::new(read.cluster);
    Stream::Stdout.deliver(&list.render(args.format))?;
    for problem in read.problems.iter().filter(|problem| paths.iter().any(|path| path.ends_with(&problem.path))) {
        print_diagnostic(Severity::Warning, &problem.to_string());
    }
    for doubt in &list.doubts {
        print_diagnostic(Severity::Warning, &format!("{}: {}", doubt.kind, doubt.text));
    }
    for sentence in list.unread_entries(args.format) {
        print_diagnostic(Severity::Note, &sentence);
    }
    Ok(0)
}

//! Defines the plugin's command line.

use std::{path::PathBuf, time::Duration};

use clap::Parser;
use proxytrace_judge::flags::{ReportFlags, duration};

use crate::kubectl::Kubectl;

/// Runs proxytrace in a privileged pod on each node, and prints one merged report
#[derive(Parser)]
#[command(name = "kubectl-proxytrace", bin_name = "kubectl proxytrace", version)]
pub struct Args {
    /// Without any, and without -l, every Linux node
    #[arg(value_name = "NODE")]
    pub nodes: Vec<String>,
    /// Start no pod: judge the cluster's workloads from their specs, with read access alone. -n limits it to one namespace
    #[arg(long, conflicts_with_all = ["nodes", "selector", "duration", "parallel", "image", "start_timeout", "save"])]
    pub audit: bool,
    /// Choose the nodes by label
    #[arg(short = 'l', long, conflicts_with = "nodes")]
    pub selector: Option<String>,
    /// How long each node is watched
    #[arg(short, long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub duration: Duration,
    /// How many nodes are watched at a time
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub parallel: u16,
    /// The default is the name that the release's archive is imported under
    #[arg(long, default_value = concat!("localhost/proxytrace:", env!("CARGO_PKG_VERSION")))]
    pub image: String,
    /// How long a pod may take to start
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    pub start_timeout: Duration,
    /// Keep each node's trace in this directory
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub report_flags: ReportFlags,
    #[command(flatten)]
    pub kubectl: Kubectl,
}

//! Picks a process, a pod or a target out of a trace.

use proxytrace_core::{proxy::list::ListEntry, target::Target};

/// The filters of `report`. One that is empty keeps everything.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub struct Filter {
    /// Only this program, by name or PID
    #[arg(long, value_name = "NAME|PID")]
    pub process: Vec<String>,
    /// Only pods whose name, or NAMESPACE/NAME, starts with this
    #[arg(long, value_name = "NAME")]
    pub pod: Vec<String>,
    /// Only this target: a host, HOST:PORT, .DOMAIN or CIDR
    #[arg(long, value_name = "TARGET")]
    pub target: Vec<String>,
}

fn is_empty_or_any(wanted: &[String], matches: impl Fn(&str) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| matches(wanted))
}

impl Filter {
    /// Whether a process with this name, PID and pod passes, and so does one of its targets.
    pub fn keeps(&self, name: &str, pid: Option<u32>, pod: Option<&str>, targets: &[Target]) -> bool {
        let is_process = |wanted: &str| wanted == name || (pid.is_some() && wanted.parse().ok() == pid);
        let pod_names = [pod, pod.and_then(|pod| pod.split('/').nth(1))];
        let is_pod = |wanted: &str| pod_names.iter().flatten().any(|name| name.starts_with(wanted));
        let is_target = |wanted: &str| targets.iter().any(|target| ListEntry::new(wanted).covers_target(target));
        is_empty_or_any(&self.process, is_process)
            && is_empty_or_any(&self.pod, is_pod)
            && is_empty_or_any(&self.target, is_target)
    }

    pub fn is_empty(&self) -> bool {
        self.process.is_empty() && self.pod.is_empty() && self.target.is_empty()
    }
}

//! Picks a process, a pod or a target out of a trace.

use crate::{diagnose::Finding, proxy::list::Entry, target::Target};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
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

impl Filter {
    pub fn keeps(&self, name: &str, pid: Option<u32>, pod: Option<&str>, targets: &[Target]) -> bool {
        let any = |wanted: &[String], matches: &dyn Fn(&str) -> bool| {
            wanted.is_empty() || wanted.iter().any(|wanted| matches(wanted))
        };
        let pod_names = pod.into_iter().chain(pod.and_then(|pod| pod.split('/').nth(1)));
        any(&self.process, &|wanted| wanted == name || wanted.parse().is_ok_and(|wanted: u32| Some(wanted) == pid))
            && any(&self.pod, &|wanted| pod_names.clone().any(|name| name.starts_with(wanted)))
            && any(&self.target, &|wanted| targets.iter().any(|target| Entry::new(wanted).covers_target(target)))
    }

    pub fn apply(&self, report: &mut super::Report) {
        let is_kept = |finding: &Finding| {
            let targets: Vec<Target> =
                finding.targets.iter().filter_map(|target| Target::from_authority(target)).collect();
            self.keeps(&finding.process.name, finding.process.pid, finding.process.pod.as_deref(), &targets)
        };
        let before = report.findings.len();
        report.findings.retain(is_kept);
        if let Some(node) = report.nodes.first_mut().filter(|_| report.findings.len() < before) {
            node.notices.push(format!(
                "the filters hide {}",
                crate::text::count((before - report.findings.len()) as u64, "finding")
            ));
        }
    }
}

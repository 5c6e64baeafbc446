//! Whether proxytrace itself runs in a pod, and whether that pod can see the node.

use std::{env, fs, path::Path};

use anyhow::{Result, ensure};
use proxytrace_core::catalog::{self, ProgramRole};

use super::{cgroup_path, process};

pub const PRIVILEGE_HELP: &str =
    "use `kubectl debug node/NODE --profile=sysadmin`, or set `hostPID: true` and `securityContext.privileged: true`";
/// The kubelet sets this variable in every container.
const POD_VARIABLE: &str = "KUBERNETES_SERVICE_HOST";

pub fn is_in_pod() -> bool {
    env::var_os(POD_VARIABLE).is_some()
        || Path::new("/var/run/secrets/kubernetes.io").exists()
        || is_pod_process(std::process::id())
}

fn is_pod_process(pid: u32) -> bool {
    process::cgroups(pid).iter().any(|path| cgroup_path::is_pod(path))
}

/// Without `hostPID`, PID 1 is the pod's own, and its image would be read as the node's files.
pub fn sees_the_node() -> Result<String> {
    if is_in_pod() {
        let init = fs::read_to_string("/proc/1/comm").unwrap_or_default();
        let is_sandbox = catalog::program(init.trim_end()).role == ProgramRole::Sandbox;
        let has_pod_variable = || process::environment(1).variables.get(POD_VARIABLE).is_some();
        ensure!(
            !is_sandbox && !is_pod_process(1) && !has_pod_variable(),
            "this pod does not see the node's processes: it lacks hostPID\nhelp: {PRIVILEGE_HELP}"
        );
        ensure!(
            fs::metadata("/proc/1/root/").is_ok(),
            "this pod is not privileged, and cannot read the node's files\nhelp: {PRIVILEGE_HELP}"
        );
    }
    Ok("sees the node's processes".to_owned())
}

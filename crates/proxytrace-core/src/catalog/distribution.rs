//! The properties of a Kubernetes distribution or installer.

use super::{
    cluster_config::ConfigFormat,
    program::{Program, Role},
    unit::Unit,
};
use crate::event::ConsumerKind;

/// A tool that renders the node's settings, so that they must not be edited by hand.
#[derive(Debug)]
pub struct Manager {
    pub name: &'static str,
    /// The file that it renders the proxy settings to.
    pub file: Option<&'static str>,
    /// Where the change is made, and what then happens. It comes before ", set NO_PROXY".
    pub how_to_change: &'static str,
}

/// Where a distribution keeps the kubelet's files, for a node on which no command line of it is found.
#[derive(Debug)]
pub struct KubeletFiles {
    pub kubeconfigs: &'static [&'static str],
    pub configs: &'static [&'static str],
    /// A file of its flags.
    pub arguments: Option<&'static str>,
}

impl KubeletFiles {
    pub const NONE: Self = Self { kubeconfigs: &[], configs: &[], arguments: None };
}

/// One file in `distributions/`.
#[derive(Debug)]
pub struct Distribution {
    /// As a trace's `installer` has it.
    pub name: &'static str,
    /// Any one of these paths shows that it is in use, and so does one of its programs.
    pub marks: &'static [&'static str],
    /// `ID` in `/etc/os-release`, if it is an operating system too.
    pub system_id: Option<&'static str>,
    pub default_service_range: &'static str,
    pub default_pod_range: Option<&'static str>,
    /// Where it leaves the cluster's ranges, the best source first.
    pub config_files: &'static [(&'static str, ConfigFormat)],
    pub kubelet: KubeletFiles,
    /// A provider runs its control plane, whose endpoint may lie on the internet.
    pub is_hosted: bool,
    /// The programs that only it has.
    pub programs: &'static [Program],
    /// The units that only it has.
    pub units: &'static [Unit],
    /// Its nodes are containers, each with an init of its own.
    pub runs_in_container: bool,
    /// Set if it brings its own runtime: the directory of that runtime's running tasks.
    pub runtime_tasks: Option<&'static str>,
    /// The directory of static pods that it writes anew, from its unit's variables, at each start.
    pub generated_manifests: Option<&'static str>,
    /// The installer that copies the shell's variables into the control plane's manifests.
    pub shell_copied_by: Option<&'static str>,
    pub manager: Option<Manager>,
    /// What would undo an edit of the node's files, and how to prevent that.
    pub undone_by: Option<&'static str>,
    /// Whose files that would write again.
    pub rewritten: &'static [ConsumerKind],
}

impl Distribution {
    /// The base of each file: upstream's service range, and nothing of its own.
    pub const PLAIN: Self = Self {
        name: "",
        marks: &[],
        system_id: None,
        default_service_range: "10.96.0.0/12",
        default_pod_range: None,
        config_files: &[],
        kubelet: KubeletFiles::NONE,
        is_hosted: false,
        programs: &[],
        units: &[],
        runs_in_container: false,
        runtime_tasks: None,
        generated_manifests: None,
        shell_copied_by: None,
        manager: None,
        undone_by: None,
        rewritten: &[ConsumerKind::Unit, ConsumerKind::StaticPod],
    };

    /// Whether a supervisor of its own writes its runtime's configuration.
    pub fn generates_registries(&self) -> bool {
        self.programs.iter().any(|program| program.role == Role::Supervisor)
    }

    /// Whether it brings its own runtime, so that one that the system installed is not the cluster's.
    pub fn embeds_runtime(&self) -> bool {
        self.runtime_tasks.is_some()
    }
}

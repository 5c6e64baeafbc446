//! RKE2. The units of both roles are installed on every node.

use crate::{
    catalog::{
        cluster_config::{AGENT_LOAD_BALANCER, ConfigFormat},
        distribution::Distribution,
        program::{Destination, Program, ProgramRole},
        unit::{Impact, Unit},
    },
    event::Syntax,
};

const SERVER_FILE: &str = "/etc/default/rke2-server";
const AGENT_FILE: &str = "/etc/default/rke2-agent";

pub const DISTRIBUTION: Distribution = Distribution {
    name: "rke2",
    marks: &["/etc/rancher/rke2", "/var/lib/rancher/rke2", SERVER_FILE, AGENT_FILE],
    default_service_range: "10.43.0.0/16",
    default_pod_range: Some("10.42.0.0/16"),
    config_files: &[
        ("/etc/rancher/rke2/config.yaml", ConfigFormat::FlagKeys),
        (AGENT_FILE, ConfigFormat::Endpoint("RKE2_URL")),
        ("/var/lib/rancher/rke2/agent/etc/rke2-agent-load-balancer.json", AGENT_LOAD_BALANCER),
    ],
    programs: &[Program {
        names: &["rke2*"],
        role: ProgramRole::Supervisor,
        unit: Some("rke2-server.service"),
        destinations: &[Destination::ApiEndpoint, Destination::Nodes, Destination::Outside],
        is_recorded_as_parent: true,
        ..Program::COMPONENT
    }],
    units: &[
        Unit {
            environment_files: &[SERVER_FILE, "/etc/sysconfig/rke2-server"],
            place_to_add: Some((SERVER_FILE, Syntax::EnvironmentFile)),
            restart_stops: Impact::ControlPlane,
            is_role: true,
            extends_its_list: true,
            ..Unit::new("rke2-server.service", "rke2")
        },
        Unit {
            environment_files: &[AGENT_FILE, "/etc/sysconfig/rke2-agent"],
            place_to_add: Some((AGENT_FILE, Syntax::EnvironmentFile)),
            is_role: true,
            ..Unit::new("rke2-agent.service", "rke2")
        },
        Unit {
            environment_files: &["/etc/systemd/system/rancher-system-agent.env"],
            ..Unit::new("rancher-system-agent.service", "rancher-system-agent")
        },
    ],
    runtime_tasks: Some("/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io"),
    generated_manifests: Some("/var/lib/rancher/rke2/agent/pod-manifests"),
    undone_by: Some(
        "if Rancher manages this node, it writes the variables again from agentEnvVars: set them there too",
    ),
    ..Distribution::PLAIN
};

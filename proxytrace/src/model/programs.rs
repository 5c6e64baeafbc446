//! What some programs are, by their names.

use crate::event::Process;

/// Whether it pulls the node's images.
pub fn is_runtime(name: &str) -> bool {
    matches!(name, "containerd" | "dockerd" | "crio")
}

/// Its DNS questions are those of its clients.
pub fn is_forwarder(name: &str) -> bool {
    ["coredns", "dnsmasq", "unbound", "named", "node-cache", "nscd"].contains(&name)
        || name.starts_with("systemd-resolve")
}

/// Its dials are those of its clients.
pub fn is_proxy_server(name: &str) -> bool {
    ["squid", "squid3", "cntlm", "tinyproxy", "privoxy", "microsocks", "px", "3proxy", "redsocks"].contains(&name)
}

/// The unit that usually starts this process or its parent, for a node whose cgroups name none.
pub fn usual_unit(process: &Process) -> Option<&'static str> {
    const UNITS: [(&str, &str); 7] = [
        ("k3s", "k3s.service"),
        ("rke2", "rke2-server.service"),
        ("k0s", "k0scontroller.service"),
        ("dockerd", "docker.service"),
        ("containerd", "containerd.service"),
        ("crio", "crio.service"),
        ("kubelet", "kubelet.service"),
    ];
    let family = process.name.split('-').next();
    let runs = |program: &str| family == Some(program) || process.parents.iter().any(|parent| parent == program);
    UNITS.into_iter().find(|(program, _)| runs(program) && !process.is_contained()).map(|(_, unit)| unit)
}

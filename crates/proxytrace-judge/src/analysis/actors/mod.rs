//! The first stage: pairs each process with the files that gave it its variables, and adds what files would start.

mod actor;
mod consumer;
mod cron;
mod line;
mod next_start;
mod origin;
mod predicted;

pub use actor::{Actor, ProxySetting, VariableSource};
pub use consumer::generator_of;
pub use line::ActorLine;
pub use next_start::next_start_to_probe;
pub use predicted::{SHELL, of_files, of_files_with_options};

use proxytrace_core::event::Process;

use crate::model::Model;

/// The processes that were seen, then the shell and the daemons that only their files show.
pub fn all(model: &Model) -> Vec<Actor<'_>> {
    let mut actors: Vec<Actor> = model.active_processes().map(|process| of_process(model, process)).collect();
    let predicted = predicted::actors(model, &actors);
    actors.extend(predicted);
    next_start::add(model, &mut actors);
    actors
}

/// One process as an actor.
pub fn of_process<'a>(model: &'a Model, process: &'a Process) -> Actor<'a> {
    Actor::running(process, consumer::settings_of(model, process), model.kind(process.id))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::testing::{Events, PROXY};

    /// Each actor as `PROGRAM CONSUMER SOURCE`.
    fn actors(events: Events) -> Vec<String> {
        let describe = |actor: &Actor| {
            let consumer = actor.settings.map_or("-", |settings| &settings.consumer.name);
            format!("{} {consumer} {:?}", actor.name(), actor.source)
        };
        all(&events.model()).iter().map(describe).collect()
    }

    #[test]
    fn a_unit_has_the_profiles_variables_only_if_it_has_them_all() {
        let profile = [("HTTPS_PROXY", PROXY), ("NO_PROXY", ".svc")];
        let events = Events::new().profile(&profile).drop_in("a.service", &[]);
        let events = events.process("sourced", json!({"unit": "a.service"}), &profile);
        let events = events.process("wrapped", json!({"unit": "a.service"}), &profile[..1]);
        assert_eq!(actors(events), ["sourced shell Process", "wrapped a.service Process", "shell shell Files"]);
    }

    #[test]
    fn only_the_role_that_the_node_has_is_predicted() {
        let events = Events::new().drop_in("rke2-server.service", &[]);
        assert_eq!(actors(events.clone().drop_in("rke2-agent.service", &[])), [""; 0]);
        let events = events.drop_in("rke2-agent.service", &[("HTTPS_PROXY", PROXY)]);
        assert_eq!(actors(events), ["rke2 rke2-agent.service Files"]);
    }

    #[test]
    fn a_generated_manifest_leads_to_the_unit_that_writes_it() {
        let manifest = ("/var/lib/rancher/rke2/agent/pod-manifests/kube-apiserver.yaml", "manifest");
        let events = Events::new().file("static-pod", "kube-system/kube-apiserver", manifest, &[]);
        let events = events.drop_in("rke2-server.service", &[]);
        let events = events.process("kube-apiserver", json!({"pod": "kube-system/kube-apiserver-node1"}), &[]);
        assert_eq!(actors(events)[0], "kube-apiserver rke2-server.service Process");
    }

    #[test]
    fn a_wiped_environment_is_inferred_from_the_unit() {
        let wiped = json!({"unit": "k3s.service", "environment": {"variables": [], "completeness": "wiped"}});
        let events = Events::new().drop_in("k3s.service", &[("HTTPS_PROXY", PROXY)]).process("k3s-server", wiped, &[]);
        assert!(all(&events.model())[0].has_proxy());
        assert_eq!(actors(events), ["k3s-server k3s.service Inferred"]);
    }
}

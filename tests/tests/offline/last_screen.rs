//! The end of a text report, and the progress before it.

use std::fs;

use proxytrace_judge::report::Format;
use proxytrace_lab::{
    Report, repository,
    screen::{assert_last_screen_is_enough, last_screen},
};

use crate::{
    running::{Folder, listing},
    scenarios::traces_in,
    traces::{Render, report},
};

#[test]
fn every_recorded_scenario_ends_with_its_fault_its_place_and_the_next_step() {
    let mut faulty = 0;
    for path in traces_in("scenarios") {
        let report = report(&fs::read(&path).unwrap());
        let text = anstream::adapter::strip_str(&report.render(Format::Text)).to_string();
        let json = Report::parse(&report.render(Format::Json));
        assert_last_screen_is_enough(&text, &json);
        let screen = last_screen(&text);
        assert!(screen.contains("summary: ") || screen.contains("what: "), "{}\n{text}", path.display());
        assert!(json.outcome() != "clean" || !screen.contains("what: "), "{}\n{text}", path.display());
        faulty += usize::from(json.outcome() == "faults");
    }
    assert!(faulty > 100);
}

fn next_step(folder: &Folder, arguments: &str) -> String {
    last_screen(&folder.run(&format!("proxytrace {arguments}")).stdout).rsplit("next: ").next().unwrap().to_owned()
}

#[test]
fn the_next_command_names_the_input_and_what_was_said_of_the_cluster() {
    let folder = Folder::new();
    folder.write("a b.gz", fs::read(repository().join("examples/webhook.jsonl.gz")).unwrap());
    assert_eq!(
        next_step(&folder, "report 'a b.gz' --internal .corp.example"),
        "on node1, run sudo proxytrace fix 'a b.gz' --internal=.corp.example --apply"
    );
    assert!(next_step(&folder, "report - <'a b.gz'").starts_with("make the fix above by hand"));
    folder.run("proxytrace anonymize 'a b.gz' -w hidden");
    assert!(next_step(&folder, "report hidden").starts_with("make the fix above by hand"));

    let node = listing("distributions/kubeadm-worker").replace("@LIST@", "a").replace("@PROXY@", "http://p.example:1");
    folder.unpack("node", &node);
    assert_eq!(next_step(&folder, "audit --root node"), "on node1, run sudo proxytrace fix --apply");
}

#[test]
fn the_next_command_for_manifests_mends_them() {
    let folder = Folder::new();
    let variables = "[{name: HTTPS_PROXY, value: 'http://p.example:1'}, {name: NO_PROXY, value: a}]";
    folder.write(
        "pod.yaml",
        format!("kind: Pod\nmetadata: {{name: a}}\nspec:\n  containers:\n  - name: b\n    env: {variables}\n"),
    );
    let audit = "audit -f pod.yaml --service-cidr 10.7.0.0/16";
    let command = next_step(&folder, audit);
    assert_eq!(command, "proxytrace fix -f pod.yaml --service-cidr=10.7.0.0/16 --apply");
    let mended = folder.run(&format!("{command} --yes; proxytrace {audit}"));
    assert!(mended.status == 0 && mended.stderr.contains("add no_proxy yourself"), "{mended:?}");
}

#[test]
fn the_next_step_names_what_stands_in_the_way_of_a_fix() {
    let folder = Folder::new();
    folder.unpack(
        "node",
        "-- /etc/systemd/system/containerd.service --\n[Service]\nExecStart=/usr/bin/containerd\n\
         Environment=HTTPS_PROXY=http://p.example:1 NO_PROXY=localhost\nUnsetEnvironment=NO_PROXY\n",
    );
    assert!(next_step(&folder, "audit --root node").contains("take the variable out of UnsetEnvironment="));
}

#[test]
fn what_nodes_share_is_said_once() {
    let folder = Folder::new();
    let node = listing("distributions/kubeadm-worker").replace("@LIST@", "a").replace("@PROXY@", "http://p.example:1");
    for name in ["first", "second", "third"] {
        folder.unpack(&format!("all/{name}"), &node.replace("node1", name));
    }
    let text = folder.run("proxytrace audit --root all").stdout;
    assert_eq!(text.matches("a bundle has no process's variables").count(), 1, "{text}");
}

#[test]
fn only_a_terminal_gets_progress_and_keeps_none_of_it() {
    let trace = repository().join("examples/webhook.jsonl.gz");
    let program = proxytrace_lab::proxytrace();
    // The trace comes only once the line has been drawn, or once it could have been.
    let script = format!(
        "mkfifo slow; report='{} report slow'
         (until grep -qs ' s) ' shown; do sleep 0.1; done; cat '{}' >slow) &
         TERM=xterm timeout 100 script -qfc \"$report\" shown >/dev/null || true
         (sleep 2.5; cat '{1}' >slow) & $report 2>piped >/dev/null || true
         cat shown; cat piped >&2",
        program.display(),
        trace.display()
    );
    let output = Folder::new().run(&script);
    let (progress, report) = output.stdout.rsplit_once("\r\x1b[K").unwrap();
    assert!(progress.contains("reading trace 1 of 1 (") && report.contains("node node1"), "{output:?}");
    assert_eq!(output.stderr, "");
}

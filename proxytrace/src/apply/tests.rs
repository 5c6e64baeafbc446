//! Plans and drafts, on a node in memory.

use proxytrace_core::{edit::NewValue, event::Syntax, proxy::Tool};
use proxytrace_judge::{
    analysis::verdict::Safety,
    repair::{Exposure, Obstacle, Repair, Write, WriteObstacle},
};

use super::{
    draft::Drafts,
    restarts::Restarts,
    testing::{MemoryNode, NEW_PROXY, OLD_PROXY, new_text, obstacles},
};

const DROP_IN: &str = "/etc/systemd/system/containerd.service.d/proxy.conf";
const PROFILE: &str = "/etc/profile.d/proxy.sh";
const LOGIN: Option<&str> = Some("user:secret");

fn with_profile() -> MemoryNode {
    MemoryNode::default().file(PROFILE, &format!("export https_proxy={OLD_PROXY}\n"))
}

#[test]
fn the_runtime_restarts_before_the_kubelet_and_other_units_last() {
    let restarts = Restarts::new(["a.service", "kubelet.service", "containerd.service", "kubelet.service"], []);
    let expected = [
        "systemctl daemon-reload",
        "systemctl try-restart containerd.service",
        "systemctl try-restart kubelet.service",
        "systemctl try-restart a.service",
    ];
    assert_eq!(restarts.commands(), expected);
}

#[test]
fn without_a_restart_systemd_reloads_only_for_its_own_files() {
    assert_eq!(Restarts::new([], &[DROP_IN.to_owned()]).commands(), ["systemctl daemon-reload"]);
    assert!(Restarts::new([], &[PROFILE.to_owned()]).commands().is_empty());
}

#[test]
fn a_move_edits_the_line_and_restarts_its_unit() {
    let plan = MemoryNode::default().unit("containerd").plan_move(None);
    let text = new_text(&plan, DROP_IN).unwrap();
    assert!(text.contains(&format!("HTTPS_PROXY={NEW_PROXY}")) && !text.contains(OLD_PROXY), "{text}");
    assert_eq!(plan.restarts().units, ["containerd.service"]);
}

#[test]
fn a_draft_that_its_reader_would_not_use_is_left_to_the_user() {
    let draft = |node: MemoryNode| {
        let new = NewValue { name: "no_proxy".to_owned(), value: "a.example".to_owned(), has_unknown_pieces: false };
        let write = Write { path: PROFILE.to_owned(), syntax: Syntax::Shell, old: None, new };
        let mut repairs = [Repair { writes: vec![write], safety: Safety::Safe, ..Repair::default() }];
        let drafts = Drafts::new(&mut node.survey(), &mut repairs);
        (drafts.files.len(), repairs[0].obstacle.clone())
    };
    assert_eq!(draft(with_profile()), (1, None));
    let overridden = with_profile().file("/etc/profile.d/z.sh", "export no_proxy=b.example\n");
    let reason = WriteObstacle::NotReadBack("no_proxy".to_owned());
    assert_eq!(draft(overridden), (0, Some(Obstacle::Unwritable { path: PROFILE.to_owned(), reason })));
}

#[test]
fn a_units_password_goes_into_a_private_file_that_is_written_first() {
    let plan = MemoryNode::default().unit("containerd").plan_move(LOGIN);
    let files = &plan.drafts.files;
    assert_eq!(files[0].paths, ["/etc/systemd/system/containerd.service.proxy.env"]);
    assert!(files[0].gains_password);
    assert_eq!(files[1].paths, ["/etc/systemd/system/containerd.service.d/zz-proxy-login.conf"]);
    for draft in files {
        assert_eq!(String::from_utf8_lossy(&draft.new).contains("secret"), draft.gains_password);
    }
    assert!(new_text(&plan, DROP_IN).unwrap().contains(NEW_PROXY));
}

#[test]
fn no_password_goes_into_a_file_that_others_can_read() {
    let line = format!("proxy = {OLD_PROXY}\n");
    let plan = MemoryNode::default().file("/root/.curlrc", &line).plan_move(LOGIN);
    assert!(new_text(&plan, "/root/.curlrc").is_none());
    assert!(obstacles(&plan).contains(&Obstacle::PasswordExposed(Exposure::ReadableFile("/root/.curlrc".to_owned()))));

    let plan = MemoryNode::default().private_file("/root/.curlrc", &line).plan_move(LOGIN);
    assert!(new_text(&plan, "/root/.curlrc").unwrap().contains("user:secret@new.example"));
}

#[test]
fn no_password_goes_into_a_profile_that_the_installer_copies_into_pods() {
    let plan = with_profile().plan_move(LOGIN);
    assert!(matches!(obstacles(&plan)[..], [Obstacle::PasswordExposed(Exposure::CopiedByInstaller(_))]));
}

#[test]
fn no_password_goes_to_a_unit_of_another_user() {
    let node = MemoryNode::default().unit("containerd");
    let plan = node.file("/etc/systemd/system/containerd.service.d/user.conf", "[Service]\nUser=a\n").plan_move(LOGIN);
    assert!(plan.drafts.files.iter().all(|draft| !draft.gains_password));
    let exposure = Exposure::UnprivilegedUnit("containerd.service".to_owned());
    assert!(obstacles(&plan).contains(&Obstacle::PasswordExposed(exposure)));
}

#[test]
fn a_stored_login_does_not_follow_a_variable_to_the_new_proxy() {
    let plan = with_profile().file("/etc/wgetrc", "proxy_user = a\nproxy_password = b\n").plan_move(None);
    assert!(plan.drafts.files.is_empty());
    assert_eq!(obstacles(&plan), [Obstacle::OldLogin { path: "/etc/wgetrc".to_owned(), tool: Tool::Wget }]);
}

#[test]
fn an_alias_with_the_old_proxy_is_named() {
    let plan =
        with_profile().file("/root/.bash_aliases", &format!("alias get='curl -x {OLD_PROXY}'\n")).plan_move(None);
    let remark = plan.repairs.iter().find(|repair| repair.is_remark()).unwrap();
    assert_eq!(remark.title, "old.example:3128 still stands at /root/.bash_aliases:1");
}

#[test]
fn a_file_that_may_hold_a_login_and_cannot_be_read_stops_the_move() {
    for path in ["/etc/wgetrc", "/root/.curlrc", "/etc/yum.repos.d/a.repo", "/etc/passwd"] {
        let plan = with_profile().unreadable_file(path).plan_move(None);
        assert!(new_text(&plan, PROFILE).is_none(), "{path}");
        let names_file =
            |obstacle: &Obstacle| matches!(obstacle, Obstacle::UnreadLoginFile { problem, .. } if problem.path == path);
        assert!(obstacles(&plan).iter().any(names_file), "{path}");
    }
}

#[test]
fn a_profile_that_cannot_be_searched_is_named() {
    let plan = with_profile().unreadable_file("/root/.bash_aliases").plan_move(None);
    let remark = plan.repairs.iter().find(|repair| repair.is_remark()).unwrap();
    assert_eq!(remark.title, "the old proxy may still stand in /root/.bash_aliases");
}

#[test]
fn no_password_goes_to_a_unit_whose_script_cannot_be_read() {
    let node = MemoryNode::default().unit("containerd").unreadable_file("/opt/start");
    let drop_in = "[Service]\nExecStartPre=/bin/sh /opt/start\n";
    let plan = node.file("/etc/systemd/system/containerd.service.d/start.conf", drop_in).plan_move(LOGIN);
    let exposure = Exposure::UnitCommand("containerd.service".to_owned());
    assert!(obstacles(&plan).contains(&Obstacle::PasswordExposed(exposure)));
}

#[test]
fn no_new_line_overrides_a_file_that_cannot_be_read() {
    let node = || {
        MemoryNode::default().file("/etc/systemd/system/containerd.service", "[Service]\nExecStart=/bin/containerd\n")
    };
    let edits_unit = |node: MemoryNode| {
        let plan = node.plan_move(None);
        plan.drafts.files.iter().any(|draft| draft.paths[0].contains("containerd.service.d"))
    };
    assert!(edits_unit(node()));
    assert!(!edits_unit(node().unreadable_file(DROP_IN)));
}

//! Transactions on a temporary folder, with a stand-in for systemd and the kubelet.

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, path::PathBuf, time::SystemTime};

use anyhow::{Result, ensure};
use proxytrace_core::{
    event::{Consumer, ConsumerKind},
    trust::Family,
};
use proxytrace_linux::node::live::Live;
use tempfile::TempDir;

use super::{
    ChangeSet, Journal, NodeFiles, NodeState, Progress, Restart, RestartMode, Transaction,
    change_set::StaticPod,
    services::{RestartWhen, Services, Values, WantedValues},
    write::Change,
};
use crate::apply::{restarts::Restarts, store_update::StoreUpdate};

const RUNTIME: &str = "containerd.service";
const KUBELET: &str = "kubelet.service";

/// Every consumer runs until its restart fails.
#[derive(Default)]
struct FakeServices {
    calls: Vec<String>,
    pids: HashMap<String, Vec<u32>>,
    fails_to_restart: Option<&'static str>,
    fails_to_revive: bool,
}

impl FakeServices {
    fn restart(&mut self, name: &str) -> Result<Restart> {
        self.pids.insert(name.to_owned(), Vec::new());
        ensure!(self.fails_to_restart != Some(name), "{name} did not come back");
        self.pids.insert(name.to_owned(), vec![2]);
        Ok(Restart::Done { pid: 2, values: Values::OfFiles, hides_readiness: false })
    }
}

impl Services for FakeServices {
    fn reload(&mut self) -> Result<()> {
        self.calls.push("reload".to_owned());
        Ok(())
    }

    fn update_store(&mut self, command: &[&str]) -> Result<()> {
        self.calls.push(command.join(" "));
        Ok(())
    }

    fn pids(&self, consumer: &Consumer) -> Vec<u32> {
        self.pids.get(&consumer.name).cloned().unwrap_or(vec![1])
    }

    fn started(&self, _: &Consumer) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH)
    }

    fn restart_unit(&mut self, unit: &str, when: RestartWhen, _: WantedValues) -> Result<Restart> {
        self.calls.push(format!("restart {unit} {when:?}"));
        self.restart(unit)
    }

    fn await_pod(&mut self, pod: &Consumer, _: &[u32]) -> Result<Restart> {
        self.calls.push(format!("await {}", pod.name));
        self.restart(&pod.name)
    }

    fn revive(&mut self, consumer: &Consumer, _: &[u32]) -> Result<()> {
        self.calls.push(format!("revive {}", consumer.name));
        ensure!(!self.fails_to_revive, "{} stays down", consumer.name);
        self.pids.insert(consumer.name.clone(), vec![3]);
        Ok(())
    }
}

/// A node with the files `/etc/a` and `/etc/b`, which both hold `old`.
struct TestNode {
    folder: TempDir,
    files: NodeFiles,
    journal: Journal,
    services: FakeServices,
    /// The paths that were written, in order.
    written: Vec<String>,
}

impl TestNode {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("etc")).unwrap();
        for name in ["etc/a", "etc/b"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        let files = NodeFiles::new(Live::open(folder.path().to_str().unwrap()).unwrap()).unwrap();
        let journal = Journal::open(&files, || {}).unwrap();
        Self { folder, files, journal, services: FakeServices::default(), written: Vec::new() }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(&path[1..])
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn transact<T>(&mut self, mode: RestartMode, act: impl FnOnce(&mut Transaction) -> T) -> T {
        let mut report = |progress: Progress| {
            if let Progress::Wrote(path) = progress {
                self.written.push(path.to_owned());
            }
        };
        act(&mut Transaction::new(&self.files, &self.journal, &mut self.services, mode, &mut report))
    }

    /// The state that a failure leaves, or `None` if all went well.
    fn apply(&mut self, mode: RestartMode, set: ChangeSet) -> Option<NodeState> {
        self.transact(mode, |transaction| transaction.apply(set)).err().map(|failure| failure.state)
    }
}

fn creation(path: &str) -> Change {
    Change {
        path: path.to_owned(),
        old: None,
        new: Some("new".into()),
        is_private: false,
        modified: None,
        access: None,
    }
}

fn edit(path: &str) -> Change {
    Change { old: Some("old".into()), ..creation(path) }
}

fn change_set(changes: Vec<Change>, units: &[&str]) -> ChangeSet {
    let restarts = Restarts::new(units.iter().copied(), []);
    ChangeSet {
        changes,
        edited_units: restarts.units.clone(),
        restarts,
        reloading_units: Vec::new(),
        store_update: None,
        trust: Default::default(),
        pods: Vec::new(),
    }
}

#[test]
fn files_come_first_then_units_in_order_and_then_each_manifest() {
    let mut node = TestNode::new();
    let mut set = change_set(vec![edit("/etc/a"), edit("/etc/b")], &[KUBELET, RUNTIME]);
    let consumer = Consumer { kind: ConsumerKind::StaticPod, name: "pod".to_owned(), root: None };
    set.pods.push(StaticPod { consumer, manifest: "/etc/a".to_owned() });
    set.edited_units.retain(|unit| unit == RUNTIME);
    assert!(node.apply(RestartMode::OneAtATime, set).is_none());
    assert_eq!(node.written, ["/etc/b", "/etc/a"]);
    let expected = ["reload", "restart containerd.service Running", "restart kubelet.service Outdated", "await pod"];
    assert_eq!(node.services.calls, expected);
    assert!(!Journal::lists_stopped(&node.files));
}

#[test]
fn the_store_is_made_between_the_writes_and_the_restarts_and_again_by_a_rollback() {
    let mut node = TestNode::new();
    node.services.fails_to_restart = Some(RUNTIME);
    let mut set = change_set(vec![creation("/etc/anchor")], &[RUNTIME]);
    set.store_update = Some(StoreUpdate { family: Family::RedHat, anchors: Vec::new(), gained: Vec::new() });
    assert!(matches!(node.apply(RestartMode::OneAtATime, set), Some(NodeState::RolledBack)));
    let update = "update-ca-trust extract";
    let expected =
        [update, "reload", "restart containerd.service Running", update, "reload", "revive containerd.service"];
    assert_eq!(node.services.calls, expected);
}

#[test]
fn a_write_that_fails_half_way_changes_nothing() {
    let mut node = TestNode::new();
    fs::write(node.path("/etc/b"), "edited meanwhile").unwrap();
    let set = change_set(vec![edit("/etc/a"), creation("/etc/new/c"), edit("/etc/b")], &[RUNTIME]);
    assert!(matches!(node.apply(RestartMode::OneAtATime, set), Some(NodeState::Unchanged)));
    assert_eq!([node.text("/etc/a"), node.text("/etc/b")], ["old", "edited meanwhile"]);
    assert_eq!(fs::read_dir(node.path("/etc")).unwrap().count(), 2);
    assert!(node.journal.last().unwrap().is_none() && node.services.calls.is_empty());
}

#[test]
fn a_failed_restart_restores_the_files_and_starts_again_what_was_restarted() {
    let mut node = TestNode::new();
    node.services.fails_to_restart = Some(KUBELET);
    let set = change_set(vec![edit("/etc/a"), creation("/etc/new/c")], &[RUNTIME, KUBELET, "never.service"]);
    assert!(matches!(node.apply(RestartMode::OneAtATime, set), Some(NodeState::RolledBack)));
    assert_eq!(node.text("/etc/a"), "old");
    assert!(!node.path("/etc/new").exists());
    assert_eq!(node.services.calls[3..], ["reload", "revive containerd.service", "revive kubelet.service"]);
    assert!(node.journal.last().unwrap().is_none() && !Journal::lists_stopped(&node.files));
}

#[test]
fn a_unit_that_stays_down_is_remembered_until_it_runs() {
    let mut node = TestNode::new();
    node.services = FakeServices { fails_to_restart: Some(RUNTIME), fails_to_revive: true, ..FakeServices::default() };
    let state = node.apply(RestartMode::OneAtATime, change_set(vec![edit("/etc/a")], &[RUNTIME]));
    assert!(matches!(state, Some(NodeState::RollbackFailed(_))));
    let down = node.transact(RestartMode::LeaveToUser, |transaction| transaction.check_stopped()).unwrap();
    assert_eq!(down.unwrap().consumer.name, RUNTIME);

    node.services.fails_to_revive = false;
    assert!(node.transact(RestartMode::OneAtATime, |transaction| transaction.check_stopped()).unwrap().is_none());
    assert!(!Journal::lists_stopped(&node.files));
}

#[test]
fn undo_puts_back_contents_and_times_and_removes_what_was_created() {
    let mut node = TestNode::new();
    let modified = |node: &TestNode| fs::metadata(node.path("/etc/a")).unwrap().modified().unwrap();
    let before = modified(&node);
    let changes = vec![edit("/etc/a"), Change { is_private: true, ..creation("/etc/new/c") }];
    assert!(node.apply(RestartMode::LeaveToUser, change_set(changes, &[RUNTIME])).is_none());
    assert_eq!(node.text("/etc/a"), "new");
    assert_eq!(fs::metadata(node.path("/etc/new/c")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(node.services.calls.is_empty());

    let run = node.journal.last().unwrap().unwrap();
    let set = change_set(node.journal.plan_undo(&node.files, &run).unwrap().changes, &[RUNTIME]);
    node.transact(RestartMode::OneAtATime, |transaction| transaction.undo(&set)).unwrap();
    node.journal.discard(&node.files, &run).unwrap();
    assert_eq!((node.text("/etc/a").as_str(), modified(&node)), ("old", before));
    assert!(!node.path("/etc/new").exists() && node.journal.last().unwrap().is_none());
    assert_eq!(node.services.calls, ["reload", "restart containerd.service RunningOrFailed"]);
}

#[test]
fn undo_names_a_file_that_was_edited_since() {
    let mut node = TestNode::new();
    assert!(node.apply(RestartMode::LeaveToUser, change_set(vec![edit("/etc/a")], &[])).is_none());
    fs::write(node.path("/etc/a"), "by hand").unwrap();
    let undo = node.journal.plan_undo(&node.files, &node.journal.last().unwrap().unwrap()).unwrap();
    assert!(undo.changes.is_empty());
    assert_eq!(undo.edited[0].old_copy.as_deref(), Some("/var/lib/proxytrace/fix-1/0.old"));
}

//! What a transaction asks of the node's units and static pods.

use std::time::SystemTime;

use anyhow::Result;
use proxytrace_core::event::{Consumer, ConsumerKind};

/// The tests put a stand-in here, so that they restart nothing.
pub trait Services {
    /// Makes systemd read its files again.
    fn reload(&mut self) -> Result<()>;

    /// Runs the system's command that makes its trust store, with these words.
    fn update_store(&mut self, command: &[&str]) -> Result<()>;

    /// The processes that carry the consumer.
    fn pids(&self, consumer: &Consumer) -> Vec<u32>;

    /// When the consumer's oldest process began.
    fn started(&self, consumer: &Consumer) -> Option<SystemTime>;

    /// Restarts the unit, and waits until it is ready with the wanted values.
    fn restart_unit(&mut self, unit: &str, when: RestartWhen, wanted: WantedValues) -> Result<Restart>;

    /// Waits until the kubelet has replaced these processes, which it does when the pod's manifest is written.
    fn await_pod(&mut self, pod: &Consumer, old_pids: &[u32]) -> Result<Restart>;

    /// Brings the consumer back with whatever its files give, in place of these processes.
    fn revive(&mut self, consumer: &Consumer, unwanted_pids: &[u32]) -> Result<()>;
}

/// When a unit is restarted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RestartWhen {
    /// Its files do not change, so only if its process lacks their values.
    Outdated,
    /// Its files change, or its process is older than its trust store.
    Running,
    /// Its files are restored, and the change that is undone may have stopped it.
    RunningOrFailed,
}

/// Which proxy variables a new process must have.
#[derive(Clone, Copy, PartialEq)]
pub enum WantedValues {
    OfFiles,
    Any,
}

/// What came of a restart that did no harm.
pub enum Restart {
    NotRunning,
    /// Its process had the values already.
    Needless,
    Done {
        pid: u32,
        values: Values,
        /// It would not say whether it is ready.
        hides_readiness: bool,
    },
}

/// The proxy variables that a new process has.
#[derive(Clone, Copy)]
pub enum Values {
    OfFiles,
    /// Its command gives it others than its files have.
    Others,
    Hidden,
}

pub fn unit_consumer(name: &str) -> Consumer {
    Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root: None }
}

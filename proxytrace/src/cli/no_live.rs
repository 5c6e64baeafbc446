//! Replaces `live/` in the portable build, and refuses every command that needs a node.

use std::path::Path;

use anyhow::{Result, bail};
use proxytrace_core::event::{Event, Overrides};
use proxytrace_sources::trust::Certificate;

use super::args::{Artifact, Check, Probe, Watch};

pub fn refuse<T>() -> Result<T> {
    bail!(
        "this build cannot look at a live node\nhelp: use `audit --root PATH`, `audit -f PATH` or `report TRACE`, or the Linux build on the node"
    )
}

pub fn serve_as_signal_witness() -> bool {
    false
}

pub fn inventory_events() -> Result<(Vec<Event>, Vec<String>)> {
    refuse()
}

pub fn audit_events(_: Overrides, _: Option<&[Certificate]>) -> Result<(Vec<Event>, Vec<String>)> {
    refuse()
}

pub fn check(_: &Check) -> Result<u8> {
    refuse()
}

pub fn doctor(_: Option<&Path>, _: u8) -> Result<u8> {
    refuse()
}

pub fn generate(_: Artifact) -> Result<u8> {
    refuse()
}

pub fn probe(_: &Probe) -> Result<u8> {
    refuse()
}

pub fn watch(_: &Watch) -> Result<u8> {
    refuse()
}

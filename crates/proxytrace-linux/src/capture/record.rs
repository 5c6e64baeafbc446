//! The ring buffer's records as Rust values.

use std::net::{Ipv6Addr, SocketAddr};

use zerocopy::FromBytes;

use super::abi::{Flow, FlowRecord, Head, ProcessRecord, TaskKey, VariableRecord, kind};

/// One record of the ring buffer, borrowed from it.
pub enum Record<'a> {
    Variable { thread: u32, index: u64, bytes: &'a [u8] },
    Process(Box<ProcessRecord>),
    Flow { head: Head, flow: Flow, bytes: &'a [u8] },
}

impl<'a> Record<'a> {
    /// The record and its time.
    pub fn parse(bytes: &'a [u8]) -> Option<(u64, Self)> {
        let (head, _) = Head::read_from_prefix(bytes).ok()?;
        let length = usize::from(head.length);
        let record = match head.kind {
            kind::PROCESS => Self::Process(Box::new(ProcessRecord::read_from_prefix(bytes).ok()?.0)),
            kind::VARIABLE => {
                let (record, rest) = VariableRecord::read_from_prefix(bytes).ok()?;
                Self::Variable { thread: head.value, index: record.index, bytes: rest.get(..length)? }
            }
            _ => {
                let (record, rest) = FlowRecord::read_from_prefix(bytes).ok()?;
                Self::Flow { head, flow: record.flow, bytes: rest.get(..length)? }
            }
        };
        Some((head.time, record))
    }
}

impl Flow {
    /// The address and port that were dialled.
    pub fn peer(&self) -> SocketAddr {
        let octets: [u8; 16] = std::array::from_fn(|index| self.address[index / 4].to_ne_bytes()[index % 4]);
        SocketAddr::new(Ipv6Addr::from(octets).to_canonical(), self.port as u16)
    }
}

impl TaskKey {
    /// The start time as `/proc/PID/stat` gives it.
    pub fn start_ticks(&self) -> u64 {
        self.start / (1_000_000_000 / procfs::ticks_per_second())
    }
}

/// A NUL-terminated field.
pub fn text(field: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(field.split(|byte| *byte == 0).next().unwrap_or_default())
}

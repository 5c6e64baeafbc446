//! Puts a process's variables together from the chunks that the kernel's scan of its environment sends.

use hashlink::LruCache;
use proxytrace_core::{
    event::{Completeness, Environment, TrustSettings},
    proxy::Variables,
};

use crate::capture::abi::{ProcessRecord, VARIABLE_CHUNK, scan};

const CONCURRENT_SCANS: usize = 16;

#[derive(Default)]
struct PartialScan {
    block: Vec<u8>,
    chunks: u64,
}

pub struct FinishedScan {
    /// `NAME=value` strings, separated by NULs.
    block: Vec<u8>,
    completeness: Completeness,
}

impl FinishedScan {
    pub fn is_complete(&self) -> bool {
        self.completeness == Completeness::Complete
    }
}

pub struct Scans {
    by_thread: LruCache<u32, PartialScan>,
    /// The block that was parsed last is kept with its variables, because most processes inherit the same one.
    latest_block: Vec<u8>,
    latest_variables: Variables,
    latest_trust: TrustSettings,
}

impl Default for Scans {
    fn default() -> Self {
        Self {
            by_thread: LruCache::new(CONCURRENT_SCANS),
            latest_block: Vec::new(),
            latest_variables: Variables::default(),
            latest_trust: TrustSettings::default(),
        }
    }
}

impl Scans {
    pub fn add_chunk(&mut self, thread: u32, index: u64, bytes: &[u8]) {
        if index == 0 {
            self.by_thread.insert(thread, PartialScan::default());
        }
        if let Some(scan) = self.by_thread.get_mut(&thread)
            && scan.chunks == index
        {
            // A full chunk's NUL is not the variable's end.
            scan.block.extend_from_slice(&bytes[..bytes.len().min(VARIABLE_CHUNK - 1)]);
            scan.chunks += 1;
        }
    }

    pub fn finish(&mut self, record: &ProcessRecord) -> FinishedScan {
        let PartialScan { mut block, chunks } = match self.by_thread.remove(&record.scanning_thread()) {
            Some(scan) if record.chunks_sent() > 0 => scan,
            // Any chunks are left over from an earlier scan, whose record was lost.
            _ => PartialScan::default(),
        };
        // A value that was cut must not look whole.
        block.truncate(block.iter().rposition(|byte| *byte == 0).unwrap_or(0));
        let completeness = match record.scan_status() {
            scan::COMPLETE if chunks == record.chunks_sent() => Completeness::Complete,
            scan::COMPLETE | scan::CUT => Completeness::Cut,
            scan::WIPED => Completeness::Wiped,
            _ => Completeness::Unreadable,
        };
        FinishedScan { block, completeness }
    }

    pub fn parse(&mut self, scan: FinishedScan) -> Environment {
        if self.latest_block != scan.block {
            self.latest_variables = Variables::from_block(&scan.block);
            self.latest_trust = TrustSettings::from_block(&scan.block);
            self.latest_block = scan.block;
        }
        Environment {
            variables: self.latest_variables.clone(),
            completeness: scan.completeness,
            trust: self.latest_trust.clone(),
        }
    }
}

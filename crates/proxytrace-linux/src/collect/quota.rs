//! Shares a table between tenants, so that none can fill it and the node's own always fit.

use std::collections::BTreeMap;

use foldhash::HashMap;
use proxytrace_core::event::ProcessId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tenant {
    pub id: u64,
    pub is_privileged: bool,
}

/// How many records of each process could not be used.
pub type Dropped = BTreeMap<ProcessId, u64>;

/// It counts each refusal itself, so that no caller can drop a record in silence.
pub struct Quota {
    each: usize,
    /// Privileged tenants together, and the others together, each have this much.
    pool: usize,
    used: HashMap<Tenant, usize>,
    pools: [usize; 2],
    dropped: Dropped,
}

impl Quota {
    pub fn new(each: usize, pool: usize) -> Self {
        Self { each, pool, used: HashMap::default(), pools: [0; 2], dropped: Dropped::new() }
    }

    /// Returns whether there is room for one more entry.
    pub fn take(&mut self, tenant: Tenant, process: ProcessId) -> bool {
        let pool = usize::from(tenant.is_privileged);
        if self.pools[pool] >= self.pool || self.used.get(&tenant).is_some_and(|used| *used >= self.each) {
            self.count_drop(process);
            return false;
        }
        self.pools[pool] += 1;
        *self.used.entry(tenant).or_default() += 1;
        true
    }

    pub fn give_back(&mut self, tenant: Tenant) {
        self.pools[usize::from(tenant.is_privileged)] -= 1;
        if let Some(used) = self.used.get_mut(&tenant) {
            *used -= 1;
            if *used == 0 {
                self.used.remove(&tenant);
            }
        }
    }

    /// Counts a record that is given up for another reason than a lack of room.
    pub fn count_drop(&mut self, process: ProcessId) {
        *self.dropped.entry(process).or_default() += 1;
    }

    pub fn take_dropped(&mut self) -> Dropped {
        std::mem::take(&mut self.dropped)
    }
}

//! Shares a table between tenants, so that none can fill it and the node's own processes always fit.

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

/// A quota counts each refusal itself, so that no caller can drop a record in silence.
pub struct Quota {
    per_tenant: usize,
    /// The privileged tenants share one pool of this size, and the others share another.
    per_pool: usize,
    used: HashMap<Tenant, usize>,
    used_by_privileged: usize,
    used_by_others: usize,
    dropped: Dropped,
}

impl Quota {
    pub fn new(per_tenant: usize, per_pool: usize) -> Self {
        Self {
            per_tenant,
            per_pool,
            used: HashMap::default(),
            used_by_privileged: 0,
            used_by_others: 0,
            dropped: Dropped::new(),
        }
    }

    fn used_in_pool(&mut self, tenant: Tenant) -> &mut usize {
        if tenant.is_privileged { &mut self.used_by_privileged } else { &mut self.used_by_others }
    }

    /// Takes the room for one more entry. Returns whether there was any.
    pub fn try_acquire(&mut self, tenant: Tenant, process: ProcessId) -> bool {
        let is_pool_full = *self.used_in_pool(tenant) >= self.per_pool;
        if is_pool_full || self.used.get(&tenant).is_some_and(|used| *used >= self.per_tenant) {
            self.count_drop(process);
            return false;
        }
        *self.used_in_pool(tenant) += 1;
        *self.used.entry(tenant).or_default() += 1;
        true
    }

    pub fn release(&mut self, tenant: Tenant) {
        *self.used_in_pool(tenant) -= 1;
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

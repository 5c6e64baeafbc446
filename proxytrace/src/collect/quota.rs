//! Shares a table between tenants, so that none can fill it and the node's own always fit.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::event::ProcessId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tenant {
    pub id: u64,
    pub is_privileged: bool,
}

pub struct Quota {
    each: usize,
    /// Privileged tenants together, and the others together, each have this much.
    pool: usize,
    used: HashMap<Tenant, usize>,
    pools: [usize; 2],
}

impl Quota {
    pub fn new(each: usize, pool: usize) -> Self {
        Self { each, pool, used: HashMap::default(), pools: [0; 2] }
    }

    pub fn take(&mut self, tenant: Tenant, amount: usize) -> bool {
        let pool = &mut self.pools[usize::from(tenant.is_privileged)];
        let fits = *pool + amount <= self.pool && self.used.get(&tenant).unwrap_or(&0) + amount <= self.each;
        if fits {
            *pool += amount;
            *self.used.entry(tenant).or_default() += amount;
        }
        fits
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
}

/// How many records of each process found no room.
pub type Dropped = BTreeMap<ProcessId, u64>;

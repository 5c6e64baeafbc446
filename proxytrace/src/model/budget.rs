//! How many rows each owner may add, so that a noisy one cannot crowd out another's findings.

use foldhash::HashMap;

const ROWS_PER_OWNER: u32 = 256;
const ROWS_PER_TENANT: u32 = 4 * ROWS_PER_OWNER;
/// For each class, once for the node's own processes and once for the rest.
const POOL: u32 = 2048;
/// A tenant's first rows fit even when the pool is full, up to twice its size.
const GUARANTEED: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Success,
    /// Something was asked of a proxy, and did not fail.
    Request,
    Failure,
    FailedLookup,
}

#[derive(Clone, Copy)]
pub struct Account {
    pub owner: u64,
    pub tenant: u64,
    pub is_privileged: bool,
}

#[derive(Default)]
pub struct Budget {
    rows: HashMap<(u64, Class), u32>,
    pools: HashMap<(bool, Class), u32>,
}

impl Budget {
    pub fn take(&mut self, account: Account, class: Class) -> bool {
        let used = |id| self.rows.get(&(id, class)).copied().unwrap_or(0);
        let (owner, tenant) = (used(account.owner), used(account.tenant));
        let pool = self.pools.entry((account.is_privileged, class)).or_default();
        let room = if tenant < GUARANTEED && class != Class::Success { 2 * POOL } else { POOL };
        let fits = owner < ROWS_PER_OWNER && tenant < ROWS_PER_TENANT && *pool < room;
        if fits {
            *pool += 1;
            self.rows.extend([((account.owner, class), owner + 1), ((account.tenant, class), tenant + 1)]);
        }
        fits
    }
}

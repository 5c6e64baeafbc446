//! The size of one table.

/// What a table holds, or may hold.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub count: usize,
    pub bytes: usize,
}

impl Usage {
    pub fn exceeds(self, limit: Self) -> bool {
        self.count > limit.count || self.bytes > limit.bytes
    }
}

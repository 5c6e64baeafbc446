//! Shares the values that many courses have in common.

use std::{hash::Hash, rc::Rc};

use foldhash::HashSet;

pub struct Pool<T> {
    values: HashSet<Rc<T>>,
    limit: usize,
}

impl<T: Eq + Hash> Pool<T> {
    pub fn new(limit: usize) -> Self {
        Self { values: HashSet::default(), limit }
    }

    /// Returns `None` if the pool is full.
    pub fn share(&mut self, value: T) -> Option<Rc<T>> {
        if let Some(shared) = self.values.get(&value) {
            return Some(Rc::clone(shared));
        }
        if self.values.len() >= self.limit {
            return None;
        }
        let shared = Rc::new(value);
        self.values.insert(Rc::clone(&shared));
        Some(shared)
    }

    /// Takes a value out of the pool if this was its last user.
    pub fn release(&mut self, shared: Rc<T>) {
        if Rc::strong_count(&shared) == 2 {
            self.values.remove(&shared);
        }
    }
}

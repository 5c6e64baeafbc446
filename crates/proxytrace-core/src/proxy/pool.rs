//! Stores equal values once. Thousands of pods may have the same list of thousands of hosts.

use std::sync::Arc;

use foldhash::HashMap;

use super::{variable::Variable, variables::Variables};

/// The distinct sets of variables and the distinct values, each with the number of its users.
#[derive(Default)]
pub struct VariablePool {
    sets: HashMap<Variables, usize>,
    values: HashMap<Arc<str>, usize>,
    bytes: usize,
}

impl VariablePool {
    /// Returns the same variables, in memory that is shared with equal ones. [`Self::release`] undoes this.
    pub fn share(&mut self, variables: &Variables) -> Variables {
        let shared = match self.sets.get_key_value(variables) {
            Some((known, _)) => known.clone(),
            None => variables.map(|variable| self.share_value(variable)),
        };
        *self.sets.entry(shared.clone()).or_default() += 1;
        shared
    }

    fn share_value(&mut self, variable: &Variable) -> Variable {
        self.bytes += size_of::<Variable>() + variable.name().len();
        let value = match self.values.get_key_value(variable.value()) {
            Some((known, _)) => known.clone(),
            None => {
                self.bytes += variable.value().len();
                variable.shared_value()
            }
        };
        *self.values.entry(value.clone()).or_default() += 1;
        variable.with_shared_value(value)
    }

    /// Frees what only these variables used.
    pub fn release(&mut self, variables: &Variables) {
        if !drop_user(&mut self.sets, variables) {
            return;
        }
        for variable in variables.iter() {
            self.bytes -= size_of::<Variable>() + variable.name().len();
            if drop_user(&mut self.values, &variable.shared_value()) {
                self.bytes -= variable.value().len();
            }
        }
    }

    /// About how much memory the stored variables take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Counts one user less, and removes the key if none is left. Returns whether it was removed.
fn drop_user<K: Eq + std::hash::Hash>(users: &mut HashMap<K, usize>, key: &K) -> bool {
    let Some(count) = users.get_mut(key) else { return false };
    *count -= 1;
    if *count > 0 {
        return false;
    }
    users.remove(key);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_stored_once_for_every_spelling_and_user() {
        let list = "a.example,".repeat(1000);
        let first = Variables::from_pairs([("NO_PROXY", list.as_str()), ("no_proxy", &list)]);
        let second = Variables::from_pairs([("NO_PROXY", list.as_str()), ("HTTPS_PROXY", "p:1")]);
        let mut pool = VariablePool::default();
        for variables in [&first, &first, &second] {
            assert_eq!(pool.share(variables), *variables);
        }
        assert!((list.len()..list.len() + 500).contains(&pool.bytes()));
        for variables in [&first, &second, &first] {
            assert!(pool.bytes() > list.len());
            pool.release(variables);
        }
        assert_eq!(pool.bytes(), 0);
    }
}

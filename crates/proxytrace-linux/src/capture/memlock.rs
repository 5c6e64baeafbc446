//! Before Linux 5.11, maps and programs count against the limit on locked memory.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Lifts that limit until it is dropped, because COMMAND must inherit the old limit.
pub struct RaisedLimit(Rlimit);

impl RaisedLimit {
    pub fn new() -> Self {
        let old = getrlimit(Resource::Memlock);
        if setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None }).is_err() {
            let _ = setrlimit(Resource::Memlock, Rlimit { current: old.maximum, ..old });
        }
        Self(old)
    }
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        let _ = setrlimit(Resource::Memlock, self.0);
    }
}

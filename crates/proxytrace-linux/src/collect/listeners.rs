//! Names the program that a redirect hands connections to.

use hashlink::LruCache;

use crate::node::{process::Running, sockets};

const REMEMBERED: usize = 1024;
const UNKNOWN: &str = "(unknown)";

/// A cache by network namespace and port, because finding a listener means looking at every process.
pub struct Listeners {
    names: LruCache<(u32, u16), String>,
}

impl Default for Listeners {
    fn default() -> Self {
        Self { names: LruCache::new(REMEMBERED) }
    }
}

impl Listeners {
    pub fn name(&mut self, namespace: Option<u32>, port: u16) -> String {
        let Some(namespace) = namespace else { return UNKNOWN.to_owned() };
        if let Some(known) = self.names.get(&(namespace, port)) {
            return known.clone();
        }
        let listener = sockets::listener(namespace, port).and_then(Running::read);
        let name = listener.map_or(UNKNOWN.to_owned(), |listener| listener.name);
        self.names.insert((namespace, port), name.clone());
        name
    }
}

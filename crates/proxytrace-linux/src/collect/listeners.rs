//! Names the program that a redirect hands connections to.

use hashlink::LruCache;

use crate::node::process::{self, Running};

const REMEMBERED: usize = 1024;
const UNKNOWN: &str = "(unknown)";

/// By network namespace and port. Finding one means looking at every process.
pub struct Listeners(LruCache<(u32, u16), String>);

impl Default for Listeners {
    fn default() -> Self {
        Self(LruCache::new(REMEMBERED))
    }
}

impl Listeners {
    pub fn name(&mut self, namespace: Option<u32>, port: u16) -> String {
        let Some(namespace) = namespace else { return UNKNOWN.to_owned() };
        if let Some(known) = self.0.get(&(namespace, port)) {
            return known.clone();
        }
        let listener = process::listener(namespace, port).and_then(Running::read);
        let name = listener.map_or(UNKNOWN.to_owned(), |listener| listener.name);
        self.0.insert((namespace, port), name.clone());
        name
    }
}

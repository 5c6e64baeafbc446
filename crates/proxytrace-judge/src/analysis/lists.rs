//! Parses each `NO_PROXY` when it is needed. A parsed list is ten times its text, so few are held at once.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use foldhash::HashMap;
use proxytrace_core::{catalog::objects::usual_range_in, proxy::NoProxyList};

/// The cache is emptied when its lists have more entries than this.
const MAX_ENTRIES: usize = 16_384;

/// The lists that were parsed last.
#[derive(Default)]
pub struct ListCache {
    parsed: RefCell<Parsed>,
    has_usual_range: RefCell<HashMap<Arc<str>, bool>>,
}

#[derive(Default)]
struct Parsed {
    by_values: HashMap<Vec<Arc<str>>, Rc<NoProxyList>>,
    /// How many entries those lists have in all.
    entries: usize,
}

impl ListCache {
    /// Whether this value covers the default service range of some distribution.
    pub fn has_usual_range(&self, value: Arc<str>) -> bool {
        let list = self.parse(vec![value.clone()]);
        *self.has_usual_range.borrow_mut().entry(value).or_insert_with(|| usual_range_in(&list).is_some())
    }

    /// These values as one list.
    pub fn parse(&self, values: Vec<Arc<str>>) -> Rc<NoProxyList> {
        let Parsed { by_values, entries } = &mut *self.parsed.borrow_mut();
        if let Some(list) = by_values.get(&values) {
            return list.clone();
        }
        let mut list = NoProxyList::default();
        for value in &values {
            list.extend(value);
        }
        *entries += list.entries().len();
        if *entries > MAX_ENTRIES {
            by_values.clear();
            *entries = list.entries().len();
        }
        by_values.entry(values).or_insert(Rc::new(list)).clone()
    }
}

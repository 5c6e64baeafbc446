//! Looks up a target in a list by what the entries mean, whether or not a given client understands them.

use proxytrace_core::{
    proxy::{NoProxyList, Variable},
    target::Target,
};

/// The entry that is meant for the target, as it is written in the list.
pub fn meant_for(list: &Variable, target: &Target) -> Option<String> {
    Some(NoProxyList::parse(list.value()).entry_for(target)?.written().to_owned())
}

/// Whether some entry of the list is meant for the target.
pub fn covers(list: &Variable, target: &Target) -> bool {
    NoProxyList::parse(list.value()).entry_for(target).is_some()
}

//! The time by which certificates are judged and keystore entries are dated.

use std::time::SystemTime;

use proxytrace_core::event::UnixMillis;

pub fn now() -> UnixMillis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as UnixMillis
}

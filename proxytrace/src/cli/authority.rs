//! Reads the file of `--ca`.

use std::{path::Path, time::SystemTime};

use anyhow::Result;
use proxytrace_core::event::UnixMillis;
use proxytrace_sources::trust::{Certificate, read_authorities};

/// The authorities in the file, which must be valid now.
pub fn read(path: &Path) -> Result<Vec<Certificate>> {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    read_authorities(path, since_1970.as_millis() as UnixMillis)
}

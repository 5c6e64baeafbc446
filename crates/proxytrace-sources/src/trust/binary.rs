//! Searches a program's file for a text that shows how it was built.

use std::{
    io::{self, Read},
    sync::{LazyLock, Mutex},
    time::SystemTime,
};

use hashlink::LruCache;
use memchr::memmem;

use crate::node::Root;

const MAX_BYTES: u64 = 256 << 20;
const CHUNK_BYTES: u64 = 1 << 20;
const REMEMBERED: usize = 256;

#[derive(PartialEq, Eq, Hash)]
struct Search {
    path: String,
    length: u64,
    modified: SystemTime,
    text: &'static str,
}

/// Node has 100 MB, and many processes share one file.
static ANSWERS: LazyLock<Mutex<LruCache<Search, bool>>> = LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));

/// Whether the file holds the text. `None` if it cannot be read.
pub fn holds_text(root: &Root, path: &str, text: &'static str) -> Option<bool> {
    let Ok(file) = root.open_file(path) else {
        // A bundle's files can only be read whole.
        let bytes = root.large_file(path, MAX_BYTES).ok()??;
        return Some(memmem::find(&bytes, text.as_bytes()).is_some());
    };
    let status = file.metadata().ok().filter(|status| status.len() <= MAX_BYTES)?;
    let search = Search { path: path.to_owned(), length: status.len(), modified: status.modified().ok()?, text };
    let mut answers = ANSWERS.lock().ok()?;
    if let Some(answer) = answers.get(&search) {
        return Some(*answer);
    }
    let answer = find(Read::take(file, MAX_BYTES), text).ok()?;
    answers.insert(search, answer);
    Some(answer)
}

fn find(mut file: impl Read, text: &str) -> io::Result<bool> {
    let mut window = Vec::new();
    while Read::take(&mut file, CHUNK_BYTES).read_to_end(&mut window)? > 0 {
        if memmem::find(&window, text.as_bytes()).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}

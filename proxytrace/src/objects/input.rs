//! Files, folders and standard input, as texts; and a text as its documents.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use serde::de::IgnoredAny;
use walkdir::WalkDir;

const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 100_000;
const ENDINGS: [&str; 4] = [".yaml", ".yml", ".json", ".env"];

/// The path itself or, for a folder, each file below it that has a manifest's ending. Hidden folders are left out.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_type().is_dir() && entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let path = entry?.into_path();
        let name = path.to_string_lossy().to_ascii_lowercase();
        if ENDINGS.iter().any(|ending| name.ends_with(ending)) && path.is_file() {
            files.push(path);
        }
        ensure!(files.len() <= MAX_FILES, "it has more than {MAX_FILES} files, which is past the limit");
    }
    Ok(files)
}

/// `-` is standard input.
pub fn text(path: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut bytes = Vec::new();
    decoded.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(anyhow!("it is larger than {} MiB, which is past the limit", MAX_FILE_BYTES >> 20));
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Whether its first line with any content sets a variable.
pub fn is_env_file(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let name = first.trim_start_matches("export ").split_once('=').map_or("", |(name, _)| name.trim());
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Each document, with the number of lines before it. They are cut apart first, so that a broken one spoils no other.
pub fn documents(text: &str) -> Vec<(&str, u32)> {
    let mut starts = vec![0];
    if text.trim_start().starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        while let Some(Ok(_)) = values.next() {
            starts.push(values.byte_offset());
        }
    }
    let markers = text.match_indices("\n---").map(|(index, _)| index + 1);
    starts.extend(markers.filter(|start| text[start + 3..].chars().next().is_none_or(char::is_whitespace)));
    starts.push(text.len());
    starts.sort_unstable();
    let mut lines = 0;
    let document = |bounds: &[usize]| {
        let document = &text[bounds[0]..bounds[1]];
        lines += document.matches('\n').count();
        (document, (lines - document.matches('\n').count()) as u32)
    };
    starts.windows(2).map(document).collect()
}

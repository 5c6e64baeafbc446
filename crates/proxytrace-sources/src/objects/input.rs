//! Reads a file or standard input as text, and cuts that text into documents.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use crate::settings::mention;

const MAX_FILE_BYTES: u64 = 128 << 20;
/// The first bytes of a file decide whether it is text.
const HEAD_BYTES: u64 = 8 << 10;

/// What a file's name says of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// YAML or JSON.
    Manifest,
    EnvFile,
    Other,
}

impl Format {
    pub fn of_name(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        if [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) {
            return Self::Manifest;
        }
        if name.ends_with(".env") || name.starts_with(".env.") { Self::EnvFile } else { Self::Other }
    }
}

/// Whether the file's name, or its folder's, says that it holds a chart's values.
pub fn may_be_values(path: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_in_values = path.parent().is_some_and(|folder| name(folder).contains("values"));
    let is_yaml = name(path).ends_with(".yaml") || name(path).ends_with(".yml");
    is_yaml && (is_in_values || name(path).contains("values") || name(path).starts_with("fleet."))
}

pub enum Content {
    Text(String),
    /// It is packed with gzip, as a chart's dependency is.
    Packed {
        has_setting: bool,
    },
    /// A program, an image or another archive.
    Binary,
}

/// The path as reports show it.
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        return "stdin".to_owned();
    }
    path.to_string_lossy().trim_start_matches("./").to_owned()
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Content> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut bytes = Vec::new();
    decoded.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let is_packed = bytes.starts_with(b"\x1f\x8b");
    // The head may end in the middle of a character.
    let is_utf8 = str::from_utf8(&bytes).err().is_none_or(|error| error.error_len().is_none());
    if bytes.contains(&0) && !is_utf8 && !is_packed {
        return Ok(Content::Binary);
    }
    decoded.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than {} MiB, which is past the limit",
        MAX_FILE_BYTES >> 20
    );
    if is_packed {
        return Ok(Content::Packed { has_setting: mention::is_in_bytes(&bytes) });
    }
    let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(Content::Text(text))
}

/// Whether its first line with any content sets a variable, or makes a shell export those that follow.
pub fn is_env_file(text: &str) -> bool {
    let Some(first) = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')) else {
        return false;
    };
    let name = first.trim_start_matches("export ").split_once('=').map_or("", |(name, _)| name.trim());
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    is_name || first.starts_with("set -")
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
    let mut documents = Vec::new();
    let mut lines_before = 0;
    for bounds in starts.windows(2) {
        let document = &text[bounds[0]..bounds[1]];
        documents.push((document, lines_before));
        lines_before += document.matches('\n').count() as u32;
    }
    documents
}

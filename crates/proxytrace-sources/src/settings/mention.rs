//! Finds where text of any format sets an outbound proxy, or its exemptions. It returns only line numbers, so it
//! cannot leak a value.
//!
//! The word alone is not enough. Reverse proxies, `kube-proxy`, comments, prose and empty values are no settings.

mod address;
mod assignment;
mod base64_runs;
mod name;
#[cfg(test)]
mod tests;
mod value;

use std::io::Read;

use address::is_proxy_address;
use assignment::{name_has_value, words};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use base64_runs::Base64Runs;
use flate2::read::MultiGzDecoder;
pub use name::{is_list_name, is_outbound_name, is_setting, is_variable, suggests_proxy};
use percent_encoding::percent_decode_str;
use proxytrace_core::catalog::ports;
pub use value::has_port_and_scheme;

/// How many lines after a name may hold its value.
const BLOCK_LINES: usize = 8;
/// How many encodings may lie on top of each other. Whatever lies deeper, or unpacks larger, counts as a setting.
const MAX_LAYERS: usize = 8;
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// curl's short options that take no value, and so may stand before the `x` of `-sx`.
const CURL_SWITCHES: &str = "#046fgGiIjJkLnNOpqRsSvZ";
/// How curl's other options that name a proxy start.
const CURL_PROXY_OPTIONS: [&str; 4] = ["--socks4", "--socks5", "--preproxy", "--proxy1.0"];
const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// The numbers, from 1, of the lines that set a proxy. It looks inside base64, gzip, escapes and percent-encoding.
pub fn lines(text: &str) -> Vec<u32> {
    lines_in_layer(text, 0)
}

/// Whether any line sets a proxy.
pub fn is_in(text: &str) -> bool {
    !lines(text).is_empty()
}

/// Like [`is_in`], for bytes that may be packed with gzip.
pub fn is_in_bytes(bytes: &[u8]) -> bool {
    is_in_layer(bytes, 0)
}

/// `layer` counts the encodings that were undone to get this text.
fn lines_in_layer(text: &str, layer: usize) -> Vec<u32> {
    let all: Vec<&str> = text.lines().map(without_comment).collect();
    let mut found = Vec::new();
    let mut base64 = Base64Runs::default();
    for (index, line) in all.iter().enumerate() {
        let number = index as u32 + 1;
        let following = &all[index + 1..all.len().min(index + 1 + BLOCK_LINES)];
        if line_has_setting(line, following, layer) {
            found.push(number);
        }
        base64.add(line, number);
    }
    for run in base64.runs {
        if STANDARD_NO_PAD.decode(&run.text).is_ok_and(|bytes| is_in_layer(&bytes, layer + 1)) {
            found.push(run.first_line);
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn is_in_layer(bytes: &[u8], layer: usize) -> bool {
    if layer > MAX_LAYERS {
        return true;
    }
    if !bytes.starts_with(GZIP_MAGIC) {
        return !lines_in_layer(&String::from_utf8_lossy(bytes), layer).is_empty();
    }
    let mut unpacked = Vec::new();
    let is_whole = MultiGzDecoder::new(bytes).take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut unpacked).is_ok();
    !is_whole || unpacked.len() as u64 > MAX_UNPACKED_BYTES || is_in_layer(&unpacked, layer + 1)
}

fn without_comment(line: &str) -> &str {
    let content = line.trim_start();
    if ["#", "//", ";"].iter().any(|start| content.starts_with(start)) && !content.contains("\\n") {
        return "";
    }
    match line.split_once(" # ") {
        Some((before, _)) if !before.contains(['"', '\'']) || before.trim_end().ends_with(['"', '\'']) => before,
        _ => line,
    }
}

fn line_has_setting(line: &str, following: &[&str], layer: usize) -> bool {
    let lower = line.to_ascii_lowercase();
    // Most lines have none of these, and need no closer look.
    if !["prox", "://", ports::SQUID_TEXT, "curl ", "\\n"].iter().any(|sign| lower.contains(sign)) {
        return false;
    }
    // A quoted string may hold a whole file, with its line breaks and quotes escaped.
    if line.contains("\\n") || line.contains("\\\"") {
        return is_in_layer(line.replace("\\n", "\n").replace("\\\"", "\"").as_bytes(), layer + 1);
    }
    if lower.contains("%3d") || lower.contains("%3a") {
        let decoded: Vec<u8> = percent_decode_str(line).collect();
        if is_in_layer(&decoded, layer + 1) {
            return true;
        }
    }
    if words(line).any(is_proxy_address) {
        return true;
    }
    if line.split("curl ").skip(1).any(has_proxy_option_of_curl) {
        return true;
    }
    lower.match_indices("prox").any(|(position, _)| name_has_value(line, position, following))
}

/// `rest` is the line after the word `curl`.
fn has_proxy_option_of_curl(rest: &str) -> bool {
    let is_proxy_option = |word: &str| {
        let word = word.trim_matches(['"', '\'']);
        let Some(option) = word.strip_prefix('-') else { return false };
        let is_long = CURL_PROXY_OPTIONS.iter().any(|start| word.starts_with(start)) || word == "--proxy";
        is_long || option.trim_start_matches(|letter| CURL_SWITCHES.contains(letter)).starts_with('x')
    };
    rest.split_whitespace().take_while(|word| !word.starts_with(['|', ';', '&'])).any(is_proxy_option)
}

//! A change to a file of a repository, as a diff that `git apply` takes.
//!
//! Git needs each changed line as it is, and the line after it. Where one of those may hold a secret, the change is
//! shown masked, and Git gets a delta, which has only the new bytes and the positions of the old ones.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};
use proxytrace_core::text::{is_terminal_control, printable};
use sha1::{Digest, Sha1};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use super::{
    hunks::{ADDED, REMOVED, marked, span},
    manifest_lines::{is_harmless, masked},
};
use crate::report::layout::BOLD;

const BASE_85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_IN_LINE: usize = 52;
const LONGEST_COPY: usize = 0xffff;
const LONGEST_INSERTION: usize = 0x7f;

/// `path` starts at the top of the repository. `is_entry` says whether a word is known to be an entry of a list.
pub fn for_git(path: &str, old: &str, new: &str, is_entry: &dyn Fn(&str) -> bool) -> String {
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let operations = capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines);
    let can_show =
        |line: &&str| is_harmless(line, is_entry) && !line.trim_end().contains(|c| c != '\t' && is_terminal_control(c));
    let [from, to] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    let mut hunks = String::new();
    let mut is_whole = true;
    for mut hunk in group_diff_ops(operations.clone(), 1) {
        // Git does without the line before a change.
        if hunk[0].tag() == DiffTag::Equal && !old_lines[hunk[0].old_range()].iter().all(can_show) {
            hunk.remove(0);
        }
        let (first, last) = (hunk[0], hunk[hunk.len() - 1]);
        let (removed, added) =
            (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end);
        is_whole &= old_lines[removed.clone()].iter().chain(&new_lines[added.clone()]).all(can_show);
        hunks += &format!("@@ -{} +{} @@\n", span(&removed), span(&added));
        for operation in hunk {
            hunks += &lines_of(operation, &old_lines, &new_lines, &str::to_owned);
        }
    }
    let header = format!("{BOLD}diff --git {from} {to}{BOLD:#}\n");
    if is_whole {
        return format!("{header}{BOLD}--- {from}{BOLD:#}\n{BOLD}+++ {to}{BOLD:#}\n{hunks}");
    }
    let mut text = String::new();
    for operation in operations.iter().filter(|operation| operation.tag() != DiffTag::Equal) {
        let line = operation.old_range().start + 1;
        text += &format!(
            "{BOLD}# {}:{line} may be near a secret, so this change follows as a delta{BOLD:#}\n",
            printable(path)
        );
        text += &lines_of(*operation, &old_lines, &new_lines, &|line| masked(line, is_entry));
    }
    let delta = delta(old, new, &operations, &old_lines, &new_lines);
    format!(
        "{text}{header}index {}..{}\nGIT binary patch\ndelta {}\n{}\n",
        blob_name(old),
        blob_name(new),
        delta.len(),
        encoded(&delta)
    )
}

fn lines_of(operation: DiffOp, old: &[&str], new: &[&str], show: &dyn Fn(&str) -> String) -> String {
    let removed = old[operation.old_range()].iter();
    if operation.tag() == DiffTag::Equal {
        return removed.map(|line| marked(' ', anstyle::Style::new(), line, show)).collect();
    }
    let added = new[operation.new_range()].iter().map(|line| marked('+', ADDED, line, show));
    removed.map(|line| marked('-', REMOVED, line, show)).chain(added).collect()
}

/// A path as Git writes it.
fn quoted(path: &str) -> String {
    if path.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte)) {
        return path.to_owned();
    }
    let escaped = |byte: u8| {
        if byte == b' ' || byte.is_ascii_alphanumeric() || b"/.-_".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{}\"", path.bytes().map(escaped).collect::<String>())
}

fn blob_name(text: &str) -> String {
    Sha1::digest(format!("blob {}\0{text}", text.len())).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Git's delta. Whatever the new text shares with the old is copied, also within a line, so a login is never inserted.
fn delta(old: &str, new: &str, operations: &[DiffOp], old_lines: &[&str], new_lines: &[&str]) -> Vec<u8> {
    let mut delta = Vec::new();
    for mut size in [old.len(), new.len()] {
        while size > 0x7f {
            delta.push(size as u8 | 0x80);
            size >>= 7;
        }
        delta.push(size as u8);
    }
    let mut offset = 0;
    for operation in operations {
        let length: usize = old_lines[operation.old_range()].iter().map(|line| line.len()).sum();
        if operation.tag() == DiffTag::Equal {
            push_copy(&mut delta, offset, length);
        } else {
            // A new line may repeat a part of the one before it.
            let nearby = old[..offset].trim_end().rfind('\n').unwrap_or(0);
            let lines = new_lines[operation.new_range()].concat();
            for word in lines.split_inclusive([' ', ',', '"', '\'', '=', '/', '@', '\n']) {
                match old[nearby..offset + length].find(word) {
                    Some(start) => push_copy(&mut delta, nearby + start, word.len()),
                    None => push_word(&mut delta, &old[nearby..offset + length], nearby, word),
                }
            }
        }
        offset += length;
    }
    delta
}

/// Only the delimiter after a word may be new, as where a comma follows what was the last entry.
fn push_word(delta: &mut Vec<u8>, old: &str, offset: usize, word: &str) {
    let without_last = &word[..word.floor_char_boundary(word.len() - 1)];
    let known = old.find(without_last).filter(|_| !without_last.is_empty());
    if let Some(start) = known {
        push_copy(delta, offset + start, without_last.len());
    }
    for piece in word.as_bytes()[known.map_or(0, |_| without_last.len())..].chunks(LONGEST_INSERTION) {
        delta.push(piece.len() as u8);
        delta.extend(piece);
    }
}

fn push_copy(delta: &mut Vec<u8>, offset: usize, length: usize) {
    for start in (offset..offset + length).step_by(LONGEST_COPY) {
        // The bits say that four bytes of offset and two of length follow.
        delta.push(0b1011_1111);
        delta.extend((start as u32).to_le_bytes());
        delta.extend(((offset + length - start).min(LONGEST_COPY) as u16).to_le_bytes());
    }
}

/// The bytes packed with zlib, in lines of Git's base 85. A letter at the start of each says how many bytes it has.
fn encoded(bytes: &[u8]) -> String {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    let packed = packer.write_all(bytes).and_then(|()| packer.finish()).unwrap_or_default();
    let mut text = String::new();
    for line in packed.chunks(BYTES_IN_LINE) {
        text.push(char::from(BASE_85[9 + line.len()]));
        for group in line.chunks(4) {
            let number =
                (0..4).fold(0, |number, index| number << 8 | u32::from(group.get(index).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|power| char::from(BASE_85[(number / 85_u32.pow(power) % 85) as usize])));
        }
        text.push('\n');
    }
    text
}

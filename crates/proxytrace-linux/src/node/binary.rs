//! Recognises a client from its program file.

use std::{fs::File, io::Read, os::unix::fs::MetadataExt};

use object::{Endianness, elf::FileHeader64, read::elf::FileHeader};
use proxytrace_core::{
    catalog,
    dialect::{Client, Version},
};
use proxytrace_sources::node::root::Root;
use rustix::fs::{Mode, OFlags};

use super::live::open_regular;

const MAX_SECTIONS: usize = 256;
const MAX_BANNER_OFFSET: u64 = 2 << 20;

/// The running program's file or, once it has exited, the one at `path`, if either has `inode`.
pub fn open(pid: u32, inode: Option<u64>, path: Option<(&Root, &str)>) -> Option<File> {
    let is_right = |file: &File| inode.is_none_or(|inode| file.metadata().is_ok_and(|status| status.ino() == inode));
    let located = rustix::fs::open(format!("/proc/{pid}/exe"), OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    let running = located.ok().and_then(|located| open_regular(&located).ok()).filter(is_right);
    running.or_else(|| path.and_then(|(root, path)| root.open_file(path).ok()).filter(is_right))
}

/// `name` is what the program was started as, `executable` the file that this led to.
pub fn recognise(name: &str, executable: &str, file: Option<File>) -> Option<Client> {
    let Some(file) = file else {
        return catalog::program(name).client.or(Client::from_executable(name, executable));
    };
    if is_go(&file) {
        return Some(Client::GO);
    }
    let client = Client::from_executable(name, executable)?;
    Some(client.of_version(client.banner().and_then(|banner| version_after(banner, file))))
}

fn is_go(file: &File) -> bool {
    let data = object::ReadCache::new(file);
    let has_build_info = || {
        let header = FileHeader64::<Endianness>::parse(&data).ok()?;
        let endian = header.endian().ok()?;
        // The counts are the file's own claims, and size what is read.
        if header.shnum(endian, &data).ok()? as usize > MAX_SECTIONS {
            return None;
        }
        header.sections(endian, &data).ok()?.section_by_name(endian, b".go.buildinfo").map(|_| ())
    };
    has_build_info().is_some()
}

/// The version in a text of the file that starts with the banner, such as `curl 7.88.1 (x86_64…`.
fn version_after(banner: &str, mut file: File) -> Option<Version> {
    let mut bytes = Vec::new();
    std::io::Seek::rewind(&mut file).ok()?;
    file.take(MAX_BANNER_OFFSET).read_to_end(&mut bytes).ok()?;
    let mut texts = bytes.split(|byte| *byte == 0).filter_map(|text| text.strip_prefix(banner.as_bytes()));
    texts.find_map(|rest| str::from_utf8(rest).ok()?.parse().ok())
}

//! Finds the variables that the loader asks for in a process's memory, and lets no other variable out.
//!
//! The loops are nested global functions: the verifier walks each once, not 16,384 times.

use aya_ebpf::{helpers::generated::bpf_probe_read_user_str, macros::map, maps::PerCpuArray};

use crate::{
    abi::{MAX_WANTED_NAMES, VARIABLE_CHUNK, VariableName, VariableRecord, kind, lost, scan},
    kernel::opaque,
    ring::{self, WithBytes},
};

const STEPS: u32 = 128;
/// Room for two variables of the largest size that `execve` takes, and the small ones.
const MAX_CHUNKS: u64 = 560;
/// Sent even when the ring is crowded, so that one process's huge variables cost no other its own.
const USUAL_CHUNKS: u64 = 24;

#[unsafe(no_mangle)]
static WANTED_NAMES: [VariableName; MAX_WANTED_NAMES] = [VariableName::END; MAX_WANTED_NAMES];

/// Where other variables are copied to learn their length. It is never read.
#[map]
static DISCARD: PerCpuArray<[u8; VARIABLE_CHUNK]> = PerCpuArray::with_max_entries(1, 0);

/// A scan's state, in one register because global functions take only numbers.
#[derive(Clone, Copy)]
pub struct Progress(u64);

impl Progress {
    const ONE_CHUNK: u64 = 1 << 32;
    const MID_VARIABLE: u64 = 1 << 48;
    const WANTED: u64 = 1 << 49;
    const STATUS_SHIFT: u64 = 56;

    fn position(self) -> u64 {
        self.0 & 0xffff_ffff
    }

    pub fn chunks(self) -> u64 {
        self.0 >> 32 & 0xffff
    }

    /// Zero while the scan goes on.
    pub fn status(self) -> u8 {
        (self.0 >> Self::STATUS_SHIFT) as u8
    }

    fn ended(self, status: u8) -> u64 {
        self.0 | u64::from(status) << Self::STATUS_SHIFT
    }
}

#[inline(always)]
pub fn scan(start: u64, size: u64, thread: u32) -> Progress {
    if start == 0 {
        return Progress(Progress(0).ended(scan::UNREADABLE));
    }
    // The last argument's NUL is gone where a long title has run on into the variables.
    let mut before = [0_u8; 2];
    if read_user_text(&mut before, start - 1) > 1 {
        return Progress(Progress(0).ended(scan::WIPED));
    }
    Progress(scan_all(start, size, thread))
}

#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn scan_all(start: u64, size: u64, thread: u32) -> u64 {
    let mut progress = 0;
    for _ in 0..STEPS {
        progress = scan_some(progress, start, size, thread);
        if Progress(progress).status() != 0 {
            return progress;
        }
    }
    Progress(progress).ended(scan::CUT)
}

#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn scan_some(mut progress: u64, start: u64, size: u64, thread: u32) -> u64 {
    for _ in 0..STEPS {
        progress = scan_step(progress, start, size, thread);
        if Progress(progress).status() != 0 {
            break;
        }
    }
    progress
}

/// Moves past one variable, or one chunk of a long one.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn scan_step(progress: u64, start: u64, size: u64, thread: u32) -> u64 {
    let mut progress = Progress(progress);
    if progress.position() >= size {
        return progress.ended(scan::COMPLETE);
    }
    let address = start + progress.position();
    if progress.0 & Progress::MID_VARIABLE == 0 {
        let mut name = [0_u64; 4];
        if read_user_text(&mut name, address) <= 0 {
            return progress.ended(scan::UNREADABLE);
        }
        // Programs that set their title pad this area with NULs or spaces.
        if matches!(name[0] as u8, 0 | b' ') {
            return progress.ended(scan::WIPED);
        }
        if is_wanted(&name) {
            progress.0 |= Progress::WANTED;
        }
    }

    let mut copied = 0;
    if progress.0 & Progress::WANTED != 0 {
        if progress.chunks() >= MAX_CHUNKS || progress.chunks() >= USUAL_CHUNKS && ring::is_crowded() {
            return progress.ended(scan::CUT);
        }
        ring::write(lost::OTHER, |out: &mut WithBytes<VariableRecord, VARIABLE_CHUNK>| {
            copied = read_user_text(&mut out.bytes, address);
            out.record.head = ring::head(kind::VARIABLE, 0, thread);
            out.record.head.length = copied as u16;
            out.record.index = progress.chunks();
            copied > 0
        });
        progress.0 += Progress::ONE_CHUNK;
    } else if let Some(discard) = DISCARD.get_ptr_mut(0) {
        copied = read_user_text(discard, address);
    }

    match copied as usize {
        // A full chunk ends in a NUL that the helper added.
        VARIABLE_CHUNK => (progress.0 + VARIABLE_CHUNK as u64 - 1) | Progress::MID_VARIABLE,
        1..VARIABLE_CHUNK => (progress.0 + copied as u64) & !(Progress::MID_VARIABLE | Progress::WANTED),
        _ => progress.ended(scan::UNREADABLE),
    }
}

#[inline(always)]
fn read_user_text<T>(buffer: *mut T, address: u64) -> i64 {
    // SAFETY: the helper checks the source, and the verifier that the buffer has this size.
    let copied = unsafe { bpf_probe_read_user_str(buffer.cast(), size_of::<T>() as u32, address as _) };
    // Linux 6.1 does not count the NUL of an empty string.
    if copied == 0 { 1 } else { copied }
}

/// Whether the text starts with one of the names that the loader gave.
#[inline(always)]
fn is_wanted(text: &[u64; 4]) -> bool {
    for name in &WANTED_NAMES {
        let differs = |word: usize| (text[word] & opaque(&name.mask[word])) ^ opaque(&name.masked[word]);
        if opaque(&name.mask[0]) == 0 {
            return false;
        }
        if differs(0) == 0 && differs(1) | differs(2) | differs(3) == 0 {
            return true;
        }
    }
    false
}

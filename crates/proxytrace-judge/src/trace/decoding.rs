//! The bytes of a trace, whatever it went through: gzip, or a Windows shell's UTF-16.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    rc::Rc,
};

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;

pub(super) const MAX_LINE: usize = 8 << 20;
const BUFFER: usize = 256 << 10;
/// Real traces shrink 20 to 60 times.
const MAX_RATIO: u64 = 300;
/// So many decompressed bytes are read at any ratio.
const ALWAYS_ALLOWED: u64 = 64 << 20;
const MAX_DECOMPRESSED: u64 = 16 << 30;

pub(super) fn cannot_open(path: &Path, error: &io::Error) -> anyhow::Error {
    let help = match error.kind() {
        io::ErrorKind::PermissionDenied => "a trace is private to whoever recorded it: use sudo, or chown it",
        _ => "give a file that `proxytrace -w FILE` wrote",
    };
    anyhow::anyhow!("cannot open {}: {error}\nhelp: {help}", path.display())
}

pub(super) fn decode<'a>(source: impl Read + 'a) -> Result<Box<dyn BufRead + 'a>> {
    let compressed = Rc::new(Cell::new(0));
    let mut raw = BufReader::with_capacity(BUFFER, CountingReader { inner: source, total: compressed.clone() });
    let is_gzip = raw.fill_buf().context("cannot read it")?.starts_with(&[0x1f]);
    let bytes: Box<dyn Read> = if is_gzip {
        Box::new(BoundedReader { inner: MultiGzDecoder::new(raw), compressed, total: 0 })
    } else {
        Box::new(raw)
    };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(BUFFER, text)))
}

struct CountingReader<R> {
    inner: R,
    total: Rc<Cell<u64>>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.total.update(|total| total + count as u64);
        Ok(count)
    }
}

/// Fails once far more has been decompressed than was read.
struct BoundedReader<R> {
    inner: R,
    compressed: Rc<Cell<u64>>,
    total: u64,
}

impl<R: Read> Read for BoundedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.total > self.compressed.get().saturating_mul(MAX_RATIO).clamp(ALWAYS_ALLOWED, MAX_DECOMPRESSED) {
            let limit = format!("it decompresses past the limit of {MAX_RATIO} times its size, or of 16 GiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, limit));
        }
        let count = self.inner.read(buffer)?;
        self.total += count as u64;
        Ok(count)
    }
}

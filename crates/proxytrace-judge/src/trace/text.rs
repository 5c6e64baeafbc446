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
const RATIO_FROM: u64 = 64 << 20;
const MAX_DECOMPRESSED: u64 = 16 << 30;

pub(super) fn cannot_open(path: &Path, error: &io::Error) -> anyhow::Error {
    let way_out = match error.kind() {
        io::ErrorKind::PermissionDenied => "a trace is private to whoever recorded it: use sudo, or chown it",
        _ => "give a file that `proxytrace -w FILE` wrote",
    };
    anyhow::anyhow!("cannot open {}: {error}\nhelp: {way_out}", path.display())
}

pub(super) fn decode<'a>(source: impl Read + 'a) -> Result<Box<dyn BufRead + 'a>> {
    let compressed = Rc::new(Cell::new(0));
    let mut raw = BufReader::with_capacity(BUFFER, Counted { inner: source, total: compressed.clone() });
    let is_gzip = raw.fill_buf().context("cannot read it")?.starts_with(&[0x1f]);
    let bytes: Box<dyn Read> = match is_gzip {
        true => Box::new(Bounded { inner: MultiGzDecoder::new(raw), compressed, total: 0 }),
        false => Box::new(raw),
    };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(BUFFER, text)))
}

struct Counted<R> {
    inner: R,
    total: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|count| self.total.update(|total| total + *count as u64))
    }
}

struct Bounded<R> {
    inner: R,
    compressed: Rc<Cell<u64>>,
    total: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.total > self.compressed.get().saturating_mul(MAX_RATIO).clamp(RATIO_FROM, MAX_DECOMPRESSED) {
            let limit = format!("it decompresses past the limit of {MAX_RATIO} times its size, or of 16 GiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, limit));
        }
        self.inner.read(buffer).inspect(|count| self.total += *count as u64)
    }
}

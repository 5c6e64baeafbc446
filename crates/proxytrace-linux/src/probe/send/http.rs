//! Writes HTTP/1.1 requests without a body, and reads their answers.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use proxytrace_core::wire::http::has_final_head;

const AGENT: &str = concat!("proxytrace/", env!("CARGO_PKG_VERSION"));
const LONGEST_HEAD: usize = 64 << 10;
const LONGEST_CHUNK_LINE: u64 = 1 << 10;

pub type Headers = Vec<(&'static str, String)>;

pub fn send(
    stream: &mut impl Write,
    method: &str,
    target: &str,
    host: &str,
    headers: &[(&str, String)],
) -> io::Result<()> {
    let mut request = format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: {AGENT}\r\n");
    for (name, value) in headers {
        request += &format!("{name}: {value}\r\n");
    }
    stream.write_all(format!("{request}\r\n").as_bytes())?;
    stream.flush()
}

/// The head of an answer. It may hold a signed URL, so it has no `Debug`.
#[derive(Clone)]
pub struct Head {
    pub bytes: Vec<u8>,
    pub status: u16,
    headers: Vec<(String, String)>,
}

impl Head {
    /// Reads past any interim answer. The error is `InvalidData` if the answer is not HTTP.
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let mut start = 0;
        let mut limited = reader.take(LONGEST_HEAD as u64);
        loop {
            // Another protocol may never send a line's end.
            let first = limited.fill_buf()?;
            if bytes.is_empty() && !b"HTTP/".starts_with(&first[..first.len().min(5)]) {
                return Err(ErrorKind::InvalidData.into());
            }
            let line = bytes.len();
            if limited.read_until(b'\n', &mut bytes)? == 0 {
                return Err(if limited.limit() == 0 { ErrorKind::InvalidData } else { ErrorKind::UnexpectedEof }.into());
            }
            if !matches!(&bytes[line..], b"\r\n" | b"\n") {
                continue;
            }
            let head = Self::parse(&bytes[start..]).ok_or(ErrorKind::InvalidData)?;
            if has_final_head(&head.bytes) {
                return Ok(head);
            }
            start = bytes.len();
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut headers = vec![httparse::EMPTY_HEADER; 256];
        let mut response = httparse::Response::new(&mut headers);
        let mut lenient = httparse::ParserConfig::default();
        lenient.ignore_invalid_headers_in_responses(true).allow_multiple_spaces_in_response_status_delimiters(true);
        lenient.parse_response(&mut response, bytes).ok()?;
        let owned = |header: &httparse::Header| {
            (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        Some(Self {
            bytes: bytes.to_vec(),
            status: response.code?,
            headers: response.headers.iter().map(owned).collect(),
        })
    }

    /// The values of a header, whose name is given in lower case.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// Whether a header has this piece in any case. Both are given in lower case.
    pub fn has(&self, name: &str, piece: &str) -> bool {
        self.all(name).any(|value| value.to_ascii_lowercase().contains(piece))
    }

    pub fn redirect(&self) -> Option<&str> {
        if matches!(self.status, 301..=303 | 307 | 308) { self.get("location") } else { None }
    }

    pub fn framing(&self) -> Framing {
        if matches!(self.status, 101 | 204 | 304) {
            return Framing::Length(0);
        }
        if self.has("transfer-encoding", "chunked") {
            return Framing::Chunked;
        }
        self.get("content-length").and_then(|length| length.parse().ok()).map_or(Framing::UntilClose, Framing::Length)
    }
}

/// How the end of a body is marked.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

/// Reads one body. One that ends early gives `UnexpectedEof`.
pub struct Body<R> {
    reader: R,
    framing: Framing,
    /// What is left of the body, or of its current chunk.
    left: u64,
    has_chunks_left: bool,
}

impl<R: BufRead> Body<R> {
    pub fn new(reader: R, framing: Framing) -> Self {
        let left = if let Framing::Length(length) = framing { length } else { 0 };
        Self { reader, framing, left, has_chunks_left: framing == Framing::Chunked }
    }

    fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.reader).take(LONGEST_CHUNK_LINE).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn chunk_size(&mut self) -> io::Result<u64> {
        let mut line = self.line()?;
        // This ends the chunk before.
        if line == b"\r\n" {
            line = self.line()?;
        }
        match httparse::parse_chunk_size(&line) {
            Ok(httparse::Status::Complete((_, size))) => Ok(size),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }
}

impl<R: BufRead> Read for Body<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.framing == Framing::UntilClose {
            return self.reader.read(buffer);
        }
        if self.left == 0 && self.has_chunks_left {
            self.left = self.chunk_size()?;
            self.has_chunks_left = self.left > 0;
        }
        if self.left == 0 {
            return Ok(0);
        }
        let length = (&mut self.reader).take(self.left).read(buffer)?;
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.left -= length as u64;
        Ok(length)
    }
}

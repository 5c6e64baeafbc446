//! Reads events one at a time, and keeps count of what it had to skip.

use std::{
    collections::VecDeque,
    io::{BufRead, ErrorKind, Read},
};

use anyhow::{Context, Result, bail, ensure};
use proxytrace_core::{event::Event, text::count};

use super::{
    decoding::MAX_LINE,
    line::{NO_TRACE, UnknownParts, check_version, kind_of, parse_leniently},
    segment_joiner::SegmentJoiner,
};
use crate::model::Model;

/// The header must be among so many lines. `kubectl debug` prints some of its own before the pod's output.
const MAX_LINES_BEFORE_HEADER: u64 = 32;
/// A file with so many lines in a row without an event is refused.
const MAX_USELESS_LINES: u64 = 1_000_000;

/// One node's part of a file.
pub struct Recording {
    pub model: Model,
    /// What was skipped, and where it ends if that is too early.
    pub notices: Vec<String>,
}

#[derive(Default)]
struct Skipped {
    fields: u64,
    kinds: u64,
    values: u64,
    damaged: u64,
    first_damaged: u64,
}

impl Skipped {
    fn count_damage(&mut self, line: u64) {
        if self.damaged == 0 {
            self.first_damaged = line;
        }
        self.damaged += 1;
    }
}

pub struct Reader<'a> {
    input: Box<dyn BufRead + 'a>,
    buffer: Vec<u8>,
    line: u64,
    has_header: bool,
    skipped: Skipped,
    /// Where the input ended, if that was too early.
    cut: Option<&'static str>,
    joiner: Option<SegmentJoiner>,
    ready: VecDeque<Event>,
}

impl<'a> Reader<'a> {
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        Ok(Self {
            input: super::decoding::decode(source)?,
            buffer: Vec::new(),
            line: 0,
            has_header: false,
            skipped: Skipped::default(),
            cut: None,
            joiner: None,
            ready: VecDeque::new(),
        })
    }

    /// The first event is always a header. The segments of one node come as one recording.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        while self.ready.is_empty() {
            let Some(mut event) = self.next_written()? else {
                let joiner = self.joiner.take();
                if self.cut.is_some() {
                    return Ok(None);
                }
                return Ok(joiner.map(SegmentJoiner::end));
            };
            self.ready.extend(self.joiner.take_if(|joiner| joiner.is_ended_by(&event)).map(SegmentJoiner::end));
            if let Some(joiner) = &mut self.joiner {
                joiner.add(event, &mut self.ready);
                continue;
            }
            if let Event::Header(header) = &mut event {
                self.joiner = SegmentJoiner::begin(header);
            }
            self.ready.push_back(event);
        }
        Ok(self.ready.pop_front())
    }

    /// The next event as the file has it, before segments are joined.
    fn next_written(&mut self) -> Result<Option<Event>> {
        for _ in 0..MAX_USELESS_LINES {
            if !self.next_line()? {
                ensure!(
                    self.has_header || self.line > 0 || self.cut.is_some(),
                    "it is empty\nhelp: record a trace with `sudo proxytrace -w FILE`"
                );
                ensure!(self.has_header, NO_TRACE);
                return Ok(None);
            }
            let line = trimmed(&self.buffer);
            let kind = kind_of(line);
            if kind.as_deref() == Some("header") {
                check_version(line)?;
            }
            if line.is_empty() {
                continue;
            }
            let mut unknown = UnknownParts::default();
            let parsed = match kind {
                Some(kind) if self.has_header || kind == "header" => Some(parse_leniently(&kind, line, &mut unknown)),
                _ => None,
            };
            match parsed {
                Some(Ok(Some(event))) => {
                    self.skipped.fields += unknown.fields;
                    self.skipped.values += unknown.values;
                    self.has_header = true;
                    return Ok(Some(event));
                }
                Some(Ok(None)) => self.skipped.kinds += 1,
                Some(Err(_)) | None => self.skip_unreadable_line()?,
            }
        }
        bail!(
            "up to line {}, it has {MAX_USELESS_LINES} lines in a row without an event\nhelp: check that this is the whole, original file",
            self.line
        )
    }

    fn skip_unreadable_line(&mut self) -> Result<()> {
        if !self.has_header {
            ensure!(self.line < MAX_LINES_BEFORE_HEADER, NO_TRACE);
            // Such a line belongs to a recording whose header is gone.
            if trimmed(&self.buffer).starts_with(br#"{"type":"#) {
                self.skipped.count_damage(self.line);
            }
        } else if self.buffer.ends_with(b"\n") {
            self.skipped.count_damage(self.line);
        } else {
            self.cut.get_or_insert("in the middle of a line");
        }
        Ok(())
    }

    /// Reads a line into the buffer. Returns false at the end.
    fn next_line(&mut self) -> Result<bool> {
        self.buffer.clear();
        if self.cut.is_some() {
            return Ok(false);
        }
        match self.input.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut self.buffer) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.cut = Some("in the middle of its gzip stream")
            }
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) => {
                self.cut = Some("where its gzip stream is damaged")
            }
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                bail!("{error}\nhelp: if you trust it, run gunzip on it first")
            }
            Err(error) => return Err(error).context("cannot read it"),
        }
        ensure!(self.buffer.len() <= MAX_LINE || self.has_header, NO_TRACE);
        ensure!(
            self.buffer.len() <= MAX_LINE,
            "line {} is longer than the limit of 8 MiB\nhelp: remove that line; no recording has such a one",
            self.line + 1
        );
        if self.buffer.is_empty() {
            return Ok(false);
        }
        self.line += 1;
        Ok(true)
    }

    /// Ends the recording that was read into `model`, with what there is to say about it.
    pub(super) fn finish(&mut self, mut model: Model) -> Recording {
        let Skipped { fields, kinds, values, damaged, first_damaged } = std::mem::take(&mut self.skipped);
        model.unread_lines = kinds + values + damaged;
        let seconds = model.duration() as f64 / 1e6;
        let ending = match (model.end, self.cut) {
            (Some(end), _) if end.size_limit => {
                Some(format!("the recording was cut at --max-size after {seconds:.1} s, and the watch went on"))
            }
            (Some(_), None) => None,
            (Some(_), Some(place)) => Some(format!("the file is cut short {place}, after its last event")),
            (None, place) => {
                let place = place.unwrap_or("without an end record");
                Some(format!("the trace is cut short: it ends at line {}, {seconds:.1} s in, {place}", self.line))
            }
        };
        let mut notices = Vec::new();
        if kinds + fields > 0 {
            let events = count(kinds, "unknown event");
            let fields = count(fields, "unknown field");
            notices.push(format!("skipped {events} and {fields}: a newer proxytrace may know them"));
        }
        if values > 0 {
            notices.push(format!("took {} as not known: a newer proxytrace may know them", count(values, "value")));
        }
        if damaged > 0 {
            notices.push(format!("skipped {}, the first at line {first_damaged}", count(damaged, "damaged line")));
        }
        notices.extend(ending);
        Recording { model, notices }
    }
}

/// The line without white space around it, and without a byte order mark.
fn trimmed(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii();
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

//! Reads events one at a time, and keeps count of what it had to skip.

use std::{
    borrow::Cow,
    collections::VecDeque,
    io::{BufRead, ErrorKind, Read},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use proxytrace_core::{
    event::{Event, FORMAT, FORMAT_VERSION},
    text::count,
};
use serde::{Deserialize, de::DeserializeOwned};

use super::{splice::Splice, stand_ins, text::MAX_LINE};
use crate::model::Model;

/// Such as the words that `kubectl debug` prints before the pod's output.
const MAX_LINES_BEFORE_HEADER: u64 = 32;
/// So many in a row are no trace any more.
const MAX_USELESS_LINES: u64 = 1_000_000;
const NO_TRACE: &str = "it is not a proxytrace trace\nhelp: record one with `sudo proxytrace -w FILE`";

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
    /// Why the input ended in the middle.
    cut: Option<&'static str>,
    splice: Option<Splice>,
    ready: VecDeque<Event>,
}

impl<'a> Reader<'a> {
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        Ok(Self {
            input: super::text::decode(source)?,
            buffer: Vec::new(),
            line: 0,
            has_header: false,
            skipped: Skipped::default(),
            cut: None,
            splice: None,
            ready: VecDeque::new(),
        })
    }

    /// The first event is always a header. The segments of one node come as one recording.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        while self.ready.is_empty() {
            let Some(mut event) = self.next_written()? else {
                return Ok(self.splice.take().filter(|_| self.cut.is_none()).map(Splice::end));
            };
            self.ready.extend(self.splice.take_if(|splice| splice.is_ended_by(&event)).map(Splice::end));
            if let Some(splice) = &mut self.splice {
                splice.add(event, &mut self.ready);
                continue;
            }
            if let Event::Header(header) = &mut event {
                self.splice = Splice::begin(header);
            }
            self.ready.push_back(event);
        }
        Ok(self.ready.pop_front())
    }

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
            let line = self.buffer.trim_ascii();
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let kind = kind_of(line);
            if kind.as_deref() == Some("header") {
                check_version(line)?;
            }
            let mut skipped = Skipped::default();
            let kind = kind.filter(|kind| self.has_header || kind == "header");
            match kind.map(|kind| parse_leniently(&kind, line, &mut skipped)) {
                _ if line.is_empty() => {}
                Some(Ok(Some(event))) => {
                    self.skipped.fields += skipped.fields;
                    self.skipped.values += skipped.values;
                    self.has_header = true;
                    return Ok(Some(event));
                }
                Some(Ok(None)) => self.skipped.kinds += 1,
                _ if !self.has_header => {
                    ensure!(self.line < MAX_LINES_BEFORE_HEADER, NO_TRACE);
                    // It is a part of a recording whose header is gone.
                    if line.starts_with(br#"{"type":"#) {
                        self.skipped.count_damage(self.line);
                    }
                }
                _ if !self.buffer.ends_with(b"\n") => self.cut = self.cut.or(Some("in the middle of a line")),
                _ => self.skipped.count_damage(self.line),
            }
        }
        bail!(
            "up to line {}, it has {MAX_USELESS_LINES} lines in a row without an event\nhelp: check that this is the whole, original file",
            self.line
        )
    }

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
        self.line += u64::from(!self.buffer.is_empty());
        Ok(!self.buffer.is_empty())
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
        let notices = [
            (kinds + fields > 0).then(|| {
                format!(
                    "skipped {} and {}: a newer proxytrace may know them",
                    count(kinds, "unknown event"),
                    count(fields, "unknown field")
                )
            }),
            (values > 0)
                .then(|| format!("took {} as not known: a newer proxytrace may know them", count(values, "value"))),
            (damaged > 0)
                .then(|| format!("skipped {}, the first at line {first_damaged}", count(damaged, "damaged line"))),
            ending,
        ];
        Recording { model, notices: notices.into_iter().flatten().collect() }
    }
}

fn kind_of(line: &[u8]) -> Option<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Tagged {
        r#type: String,
    }
    // As the writer puts it, which saves parsing each line twice.
    match line.strip_prefix(br#"{"type":"connection","#) {
        Some(_) => Some("connection".into()),
        None => line
            .starts_with(b"{")
            .then(|| serde_json::from_slice::<Tagged>(line).ok())
            .flatten()
            .map(|tagged| tagged.r#type.into()),
    }
}

fn check_version(line: &[u8]) -> Result<()> {
    let header: serde_json::Value = serde_json::from_slice(line).map_err(|_| anyhow!(NO_TRACE))?;
    ensure!(header["format"] == FORMAT, NO_TRACE);
    let version = header["version"].as_u64().filter(|version| *version > 0);
    let version =
        version.context("its header's version is not a whole number\nhelp: use the file as it was recorded")?;
    ensure!(
        version <= u64::from(FORMAT_VERSION),
        "it is a trace of format version {version}, and this proxytrace reads up to version {FORMAT_VERSION}\nhelp: upgrade proxytrace"
    );
    Ok(())
}

/// Like [`parse`], and also takes a line with enum values that this release does not know.
fn parse_leniently(kind: &str, line: &[u8], skipped: &mut Skipped) -> serde_json::Result<Option<Event>> {
    if let Ok(event) = parse(kind, line, &mut skipped.fields) {
        return Ok(event);
    }
    let mut value = serde_json::from_slice(line)?;
    skipped.values = stand_ins::replace_unknown(&mut value);
    parse(kind, &serde_json::to_vec(&value)?, &mut skipped.fields)
}

/// `None` for an unknown kind.
fn parse(kind: &str, line: &[u8], unknown_fields: &mut u64) -> serde_json::Result<Option<Event>> {
    fn body<T: DeserializeOwned>(line: &[u8], unknown_fields: &mut u64) -> serde_json::Result<T> {
        let mut parser = serde_json::Deserializer::from_slice(line);
        let mut ignored = 0_u64;
        let value = serde_ignored::deserialize(&mut parser, |_| ignored += 1)?;
        // One of them is `type`.
        *unknown_fields = ignored.saturating_sub(1);
        parser.end().map(|()| value)
    }
    Ok(Some(match kind {
        "header" => Event::Header(body(line, unknown_fields)?),
        "options" => Event::Options(body(line, unknown_fields)?),
        "node" => Event::Node(body(line, unknown_fields)?),
        "settings" => Event::Settings(body(line, unknown_fields)?),
        "process" => Event::Process(body(line, unknown_fields)?),
        "existing" => Event::Existing(body(line, unknown_fields)?),
        "connection" => Event::Connection(body(line, unknown_fields)?),
        "lookup" => Event::Lookup(body(line, unknown_fields)?),
        "lost" => Event::Lost(body(line, unknown_fields)?),
        "end" => Event::End(body(line, unknown_fields)?),
        "spec" => Event::Spec(body(line, unknown_fields)?),
        "counted" => Event::Counted(body(line, unknown_fields)?),
        "carried" => Event::Carried(body(line, unknown_fields)?),
        "clock" => Event::Clock(body(line, unknown_fields)?),
        _ => return Ok(None),
    }))
}

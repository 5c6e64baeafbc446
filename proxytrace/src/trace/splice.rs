//! Joins the segments of one node into one recording, with one clock and one set of process ids.

use std::collections::{BTreeSet, VecDeque};

use crate::event::{
    Consumer, ConsumerKind, End, Event, Header, Lost, Micros, ProcessId, Segment, Settings, UnixMillis,
};

/// More than a node has.
const MAX_CONSUMERS: usize = 4096;

/// The segments that have been read so far.
pub struct Splice {
    node: String,
    /// The wall clock at time 0.
    clock: UnixMillis,
    /// The `run` and the `clock` of the latest segment.
    latest: (UnixMillis, UnixMillis),
    /// What its times and its ids are moved by.
    shift: i64,
    first_id: ProcessId,
    next_id: ProcessId,
    now: Micros,
    /// Those of which a later watch would say nothing if their files were gone.
    consumers: BTreeSet<Consumer>,
    status: Option<u8>,
}

impl Splice {
    /// Begins with this header if it is a segment's, and makes the segment's start time 0.
    pub fn begin(header: &mut Header) -> Option<Self> {
        let segment = header.segment.as_mut()?;
        let milliseconds = (std::mem::take(&mut segment.start) / 1000) as i64;
        let latest = (segment.run, header.clock);
        header.clock = header.clock.saturating_add(milliseconds);
        Some(Self {
            node: header.node.clone(),
            clock: header.clock,
            latest,
            shift: milliseconds.saturating_mul(-1000),
            first_id: 0,
            next_id: 0,
            now: 0,
            consumers: BTreeSet::new(),
            status: None,
        })
    }

    /// Whether this event belongs to another recording.
    pub fn is_ended_by(&self, event: &Event) -> bool {
        matches!(event, Event::Header(header) if header.segment.is_none() || header.node != self.node)
    }

    pub fn add(&mut self, mut event: Event, ready: &mut VecDeque<Event>) {
        event.shift(self.shift);
        self.now = self.now.max(event.end_time().unwrap_or(0));
        if let Some(id) = event.process_id_mut() {
            *id = id.wrapping_add(self.first_id);
            self.next_id = self.next_id.max(id.wrapping_add(1));
        }
        match &event {
            Event::Header(header) => return self.go_on(header, ready),
            Event::End(end) => {
                self.status = end.status;
                return;
            }
            Event::Settings(settings) => self.note(&settings.consumer),
            _ => {}
        }
        ready.push_back(event);
    }

    fn note(&mut self, consumer: &Consumer) {
        // These are read only once they have run, so silence says nothing of their files.
        let is_read_late = matches!(consumer.kind, ConsumerKind::Unit | ConsumerKind::CronJob);
        if !is_read_late && self.consumers.len() < MAX_CONSUMERS {
            self.consumers.insert(consumer.clone());
        }
    }

    fn go_on(&mut self, header: &Header, ready: &mut VecDeque<Event>) {
        let Segment { run, start } = header.segment.unwrap_or_default();
        if run != self.latest.0 {
            self.first_id = self.next_id;
            let consumers = std::mem::take(&mut self.consumers);
            ready.extend(consumers.into_iter().map(|consumer| Event::Settings(Settings::new(consumer))));
        }
        if (run, header.clock) != self.latest {
            let by_wall_clock = header.clock.saturating_sub(self.clock).saturating_mul(1000);
            // Time goes on, also where the wall clock was set back.
            self.shift = by_wall_clock.max(self.now.checked_signed_diff(start).unwrap_or(0));
        }
        self.latest = (run, header.clock);
        let start = start.saturating_add_signed(self.shift);
        if start > self.now {
            ready.push_back(Event::Lost(Lost { time: self.now, unwatched: start - self.now, ..Lost::default() }));
            self.now = start;
        }
    }

    /// The newest segment of a folder needs no end of its own: it may still be growing.
    pub fn end(self) -> Event {
        Event::End(End { time: self.now, size_limit: false, status: self.status })
    }
}

//! Joins the segments of one node into one recording, with one clock and one set of process ids.

use std::collections::{BTreeSet, VecDeque};

use proxytrace_core::{
    catalog,
    event::{ClockStep, Consumer, ConsumerKind, End, Event, Header, Lost, Micros, ProcessId, Settings, UnixMillis},
};

use super::clock_steps;

/// More than a node has.
const MAX_CONSUMERS: usize = 4096;

/// The segments that have been read so far.
pub struct SegmentJoiner {
    /// The wall clock at time 0.
    clock: UnixMillis,
    /// The latest segment's header, as it was written.
    latest: Header,
    /// This is added to the times of the latest segment.
    shift: i64,
    /// This is added to its process ids.
    first_id: ProcessId,
    next_id: ProcessId,
    now: Micros,
    /// The consumers to reset when a new watch begins, because that watch says nothing of files that are gone.
    consumers: BTreeSet<Consumer>,
    /// The exit status of COMMAND.
    status: Option<u8>,
}

impl SegmentJoiner {
    /// Begins with this header if it is a segment's, and makes the earliest time in the segment time 0.
    pub fn begin(header: &mut Header) -> Option<Self> {
        let latest = header.clone();
        let segment = header.segment.as_mut()?;
        let earliest = segment.carried_since.unwrap_or(segment.start).min(segment.start);
        let milliseconds = (earliest / 1000) as i64;
        segment.start -= earliest;
        segment.first_start = 0;
        segment.carried_since = segment.carried_since.and(Some(0));
        header.clock = header.clock.saturating_add(milliseconds);
        Some(Self {
            clock: header.clock,
            latest,
            shift: milliseconds.saturating_mul(-1000),
            first_id: 0,
            next_id: 0,
            now: header.start(),
            consumers: BTreeSet::new(),
            status: None,
        })
    }

    /// Whether this event belongs to another recording.
    pub fn is_ended_by(&self, event: &Event) -> bool {
        matches!(event, Event::Header(header) if clock_steps::are_separate_recordings(&self.latest, header))
    }

    pub fn add(&mut self, mut event: Event, ready: &mut VecDeque<Event>) {
        event.shift(self.shift);
        self.now = self.now.max(event.end_time().unwrap_or(0));
        if let Some(id) = event.process_id_mut() {
            *id = id.wrapping_add(self.first_id);
            self.next_id = self.next_id.max(id.wrapping_add(1));
        }
        match &event {
            Event::Header(header) => return self.start_next_segment(header, ready),
            Event::End(end) => {
                self.status = end.status;
                return;
            }
            Event::Clock(clock) => self.clock = self.clock.saturating_add(clock.step),
            Event::Settings(settings) => self.note_consumer(&settings.consumer),
            _ => {}
        }
        ready.push_back(event);
    }

    fn note_consumer(&mut self, consumer: &Consumer) {
        // These consumers are read only once they have run, so their files may still be there if a watch omits them.
        let is_read_late = match consumer.kind {
            ConsumerKind::Unit => catalog::unit(&consumer.name).is_none(),
            ConsumerKind::CronJob => true,
            _ => false,
        };
        if !is_read_late && self.consumers.len() < MAX_CONSUMERS {
            self.consumers.insert(consumer.clone());
        }
    }

    fn start_next_segment(&mut self, header: &Header, ready: &mut VecDeque<Event>) {
        let segment = header.segment.unwrap_or_default();
        let is_same_watch = self.latest.segment.is_some_and(|latest| latest.run == segment.run);
        let step = clock_steps::between(&self.latest, header);
        if step != 0 {
            self.clock = self.clock.saturating_add(step);
            ready.push_back(Event::Clock(ClockStep { time: self.now, step }));
        }
        if !is_same_watch {
            self.first_id = self.next_id;
            let consumers = std::mem::take(&mut self.consumers);
            ready.extend(consumers.into_iter().map(|consumer| Event::Settings(Settings::new(consumer))));
            let by_wall_clock = header.clock.saturating_sub(self.clock).saturating_mul(1000);
            // Time never runs backwards, even if an old segment does not say that the wall clock was set back.
            self.shift = by_wall_clock.max(self.now.checked_signed_diff(segment.start).unwrap_or(0));
        }
        self.latest = header.clone();
        let start = segment.start.saturating_add_signed(self.shift);
        if start > self.now {
            // The segments of one watch follow each other without a pause.
            let missing = is_same_watch || segment.start > segment.first_start;
            ready.push_back(Event::Lost(Lost {
                time: self.now,
                unwatched: start - self.now,
                missing,
                ..Lost::default()
            }));
            self.now = start;
        }
    }

    /// The newest segment of a folder needs no end of its own: it may still be growing.
    pub fn end(self) -> Event {
        Event::End(End { time: self.now, size_limit: false, status: self.status })
    }
}

//! Cuts a recording down to a period, as if a watch had run for just that time.

use foldhash::HashSet;
use jiff::Timestamp;

use super::{opening::opening, period::Period};
use crate::{
    event::{End, Event, Header, Lost, Micros, ProcessId, SETTLE, UnixMillis},
    model::Model,
};

/// Its times are those of the recording, and may lie before its start.
pub struct Window {
    clock: UnixMillis,
    since: Option<i64>,
    until: Option<i64>,
    /// The period's start within the recording, which becomes time 0.
    from: Micros,
    now: Micros,
    is_open: bool,
    /// The node as it was before the period, and the processes that were described outside it.
    outside: Model,
    /// Those that failed in the period's last moment, and may be about to retry.
    retrying: HashSet<ProcessId>,
    end: Option<End>,
}

impl Window {
    /// Moves the header's clock to the period's start.
    pub fn new(period: Period, header: &mut Header) -> Self {
        let clock = header.clock;
        let relative = |time: Timestamp| time.as_millisecond().saturating_sub(clock).saturating_mul(1000);
        let since = period.since.map(relative);
        // A report's times are cut to the millisecond, and nobody can have watched the future.
        let until = period.until.map(|until| relative(until.min(Timestamp::now())).saturating_add(999));
        let from = since.unwrap_or(0).max(0);
        let mut outside = Model::default();
        outside.add(Event::Header(header.clone()));
        header.clock = clock.saturating_add(from / 1000);
        let retrying = HashSet::default();
        Self { clock, since, until, from: from as Micros, now: 0, is_open: false, outside, retrying, end: None }
    }

    fn is_after(&self, time: Micros) -> bool {
        self.until.is_some_and(|until| i128::from(time) > i128::from(until))
    }

    /// What the period has of this event. `model` has had what came of the earlier ones.
    pub fn cut(&mut self, mut event: Event, model: &Model) -> Vec<Event> {
        self.now = self.now.max(self.moment(&event));
        let mut events = Vec::new();
        if !self.is_open && self.now >= self.from && self.until.is_none_or(|until| until >= 0) {
            self.is_open = true;
            events.extend(if self.from > 0 { opening(&self.outside) } else { Vec::new() });
        }
        match &event {
            Event::End(end) => self.end = Some(*end),
            Event::Spec(_) => events.push(event),
            Event::Lost(lost) if lost.unwatched > 0 => events.extend(self.unwatched(lost.time.into(), lost.unwatched)),
            _ if self.keeps(&event) => {
                let is_missing = |id: &ProcessId| {
                    let is_opened = |event: &Event| matches!(event, Event::Process(process) if process.id == *id);
                    model.process(*id).is_none() && !events.iter().any(is_opened)
                };
                let described = event.process().filter(is_missing).and_then(|id| self.outside.process(id));
                events.extend(described.cloned().map(Event::Process));
                event.shift(-(self.from as i64));
                events.push(event);
            }
            Event::Options(_) | Event::Node(_) | Event::Settings(_) | Event::Process(_) => _ = self.outside.add(event),
            _ => {}
        }
        events
    }

    /// A time that the recording has reached with this event.
    fn moment(&self, event: &Event) -> Micros {
        match event {
            Event::Process(process) => {
                Micros::try_from(process.started.saturating_sub(self.clock).saturating_mul(1000)).unwrap_or(0)
            }
            _ => event.end_time().unwrap_or(0),
        }
    }

    fn keeps(&mut self, event: &Event) -> bool {
        let Some(time) = event.time() else { return self.is_open && !self.is_after(self.now) };
        if time < self.from || !self.is_open {
            return false;
        }
        let Some(process) = event.process() else { return !self.is_after(time) };
        if self.is_after(time) {
            // A retry that the period's end cuts off would leave a false failure.
            let is_retry = self.retrying.contains(&process) && !self.is_after(time.saturating_sub(SETTLE));
            return is_retry && !event.is_failure();
        }
        if event.is_failure() && self.is_after(event.end_time().unwrap_or(time).saturating_add(SETTLE)) {
            self.retrying.insert(process);
        }
        true
    }

    /// The part of this time that lies in the period.
    fn unwatched(&self, start: i128, length: Micros) -> Option<Event> {
        let end = (start + i128::from(length)).min(self.until.map_or(i128::MAX, i128::from));
        let start = start.max(self.since.map_or(0, i128::from));
        let unwatched = Micros::try_from(end - start).ok().filter(|length| *length > 0)?;
        let time = Micros::try_from(start - i128::from(self.from)).unwrap_or(0);
        Some(Event::Lost(Lost { time, unwatched, ..Lost::default() }))
    }

    /// The wall clock at the recording's start and at its end, if the period has nothing of it.
    pub fn missed(&self) -> Option<(UnixMillis, UnixMillis)> {
        if self.is_open { None } else { Some((self.clock, self.clock.saturating_add((self.now / 1000) as i64))) }
    }

    /// What was asked for and not recorded, and the period's end.
    pub fn finish(&self) -> Vec<Event> {
        if !self.is_open {
            return vec![Event::End(End::default())];
        }
        let before =
            self.since.filter(|since| *since < 0).and_then(|since| self.unwatched(since.into(), since.unsigned_abs()));
        let after = self.until.and_then(|_| self.unwatched(self.now.into(), Micros::MAX));
        let end = match self.until {
            Some(until) if self.is_after(self.now) => Some(End { time: until as Micros, ..End::default() }),
            _ => self.end,
        };
        let end = end.map(|end| Event::End(End { time: end.time.saturating_sub(self.from), ..end }));
        [before, after, end].into_iter().flatten().collect()
    }
}

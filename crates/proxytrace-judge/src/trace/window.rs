//! Cuts a recording down to a period, as if a watch had run for just that time.

use foldhash::HashSet;
use jiff::Timestamp;
use proxytrace_core::event::{Carried, ClockStep, End, Event, Header, Lost, Micros, ProcessId, SETTLE, UnixMillis};

use super::{opening::segment_opening, period::Period};
use crate::{analysis::carried, model::Model};

/// Its times are those of the recording, and may lie before its start.
pub struct Window {
    /// The wall clock at time 0, after the steps so far.
    clock: UnixMillis,
    /// The sum of the steps that are yet to come.
    later_steps: i64,
    /// The recording's start.
    start: Micros,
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
    /// Moves the header's clock to the period's start. The period is told by the wall clock after all `later_steps`.
    pub fn new(period: Period, header: &mut Header, later_steps: i64, present: Timestamp) -> Self {
        let clock = header.clock;
        let start = header.start();
        let last_clock = clock.saturating_add(later_steps);
        let relative = |time: Timestamp| time.as_millisecond().saturating_sub(last_clock).saturating_mul(1000);
        let since = period.since.map(relative);
        // A report's times are cut to the millisecond, and nobody can have watched the future.
        let until = period.until.map(|until| relative(until.min(present)).saturating_add(999));
        let from = since.unwrap_or(0).max(0);
        let mut outside = Model::default();
        outside.add(Event::Header(header.clone()));
        header.clock = clock.saturating_add(from / 1000);
        let from = from as Micros;
        if let Some(segment) = &mut header.segment {
            segment.start = start.saturating_sub(from);
        }
        let retrying = HashSet::default();
        Self { clock, later_steps, start, since, until, from, now: start, is_open: false, outside, retrying, end: None }
    }

    fn is_after(&self, time: Micros) -> bool {
        self.until.is_some_and(|until| i128::from(time) > i128::from(until))
    }

    /// What the period has of this event. `model` has had what came of the earlier ones.
    pub fn cut(&mut self, mut event: Event, model: &Model) -> Vec<Event> {
        if let Event::Clock(clock) = &event {
            self.clock = self.clock.saturating_add(clock.step);
            self.later_steps = self.later_steps.saturating_sub(clock.step);
            self.outside.add(event.clone());
            event.shift(-(self.from as i64));
            return vec![event];
        }
        self.now = self.now.max(self.moment(&event));
        let mut events = Vec::new();
        if !self.is_open && self.now >= self.from && !self.is_after(self.start) {
            self.is_open = true;
            if self.from > self.start {
                events = self.opening();
            }
        }
        match &event {
            Event::Carried(_) if !self.is_open => _ = self.outside.add(event),
            // Those of later segments repeat what came before them.
            Event::Carried(_) if self.now > self.start => {}
            Event::Carried(carried) => events.extend(self.part_of(carried.clone()).map(Event::Carried)),
            Event::End(end) => self.end = Some(*end),
            Event::Spec(_) => events.push(event),
            Event::Lost(lost) if lost.unwatched > 0 => {
                let part = self.unwatched(lost.time.into(), lost.unwatched);
                events.extend(part.map(|part| Event::Lost(Lost { missing: lost.missing, ..part })));
            }
            _ if self.keeps(&event) => {
                let is_missing = |id: &ProcessId| {
                    let is_opened = |event: &Event| matches!(event, Event::Process(process) | Event::Carried(Carried { process, .. }) if process.id == *id);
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

    /// A standing watch that began with the period would have known the proxy from its folder.
    fn opening(&self) -> Vec<Event> {
        let is_standing = self.outside.header.segment.is_some();
        let carried = if is_standing { carried::all(&self.outside) } else { Vec::new() };
        let proxy_users = carried.into_iter().filter(|carried| !carried.accused);
        segment_opening(&self.outside, proxy_users.filter_map(|carried| self.part_of(carried)).collect())
    }

    /// What the period has of it. A process that only shows the proxy belongs to every period.
    fn part_of(&self, mut carried: Carried) -> Option<Carried> {
        if carried.accused {
            carried.tries.retain(|tries| tries.latest.time() >= self.from);
            if carried.tries.is_empty() && carried.last_seen < self.from {
                return None;
            }
        }
        carried.shift(-(self.from as i64));
        Some(carried)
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
    fn unwatched(&self, start: i128, length: Micros) -> Option<Lost> {
        let end = (start + i128::from(length)).min(self.until.map_or(i128::MAX, i128::from));
        let start = start.max(self.since.map_or(0, i128::from));
        let unwatched = Micros::try_from(end - start).ok().filter(|length| *length > 0)?;
        let time = Micros::try_from(start - i128::from(self.from)).unwrap_or(0);
        Some(Lost { time, unwatched, ..Lost::default() })
    }

    /// The wall clock at the recording's start and at its end, if the period has nothing of it.
    pub fn missed(&self) -> Option<(UnixMillis, UnixMillis)> {
        let wall_clock =
            |time: Micros| self.clock.saturating_add(self.later_steps).saturating_add((time / 1000) as i64);
        if self.is_open { None } else { Some((wall_clock(self.start), wall_clock(self.now))) }
    }

    /// What was asked for and not recorded, and the period's end.
    pub fn finish(&self) -> Vec<Event> {
        if !self.is_open {
            return vec![Event::End(End::default())];
        }
        let before = self.since.and_then(|since| {
            let length = Micros::try_from(i128::from(self.start) - i128::from(since)).ok()?;
            self.unwatched(since.into(), length)
        });
        // The segments after the period were not read.
        let step = Event::Clock(ClockStep { time: 0, step: self.later_steps });
        let after = self.until.and_then(|_| self.unwatched(self.now.into(), Micros::MAX));
        let end = match self.until {
            Some(until) if self.is_after(self.now) => Some(End { time: until as Micros, ..End::default() }),
            _ => self.end,
        };
        let end = end.map(|end| Event::End(End { time: end.time.saturating_sub(self.from), ..end }));
        [Some(step), before.map(Event::Lost), after.map(Event::Lost), end].into_iter().flatten().collect()
    }
}

//! Cuts a recording down to a period, as if a watch had run for just that time.

use foldhash::HashSet;
use jiff::Timestamp;
use proxytrace_core::event::{
    Carried, ClockStep, EXCUSE_WAIT, End, Event, Header, Lost, Micros, ProcessId, UnixMillis,
};

use super::{period::Period, segment_start::first_events};
use crate::{analysis::carried, model::Model};

/// A period of one recording. Times are by the recording's clock, and `since` and `until` may lie before its start.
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
    has_begun: bool,
    /// The node as it was before the period, and the processes that were described outside it.
    outside: Model,
    /// The processes that failed in the period's last moment, and may be about to retry.
    retrying: HashSet<ProcessId>,
    end: Option<End>,
}

impl Window {
    /// Moves the header's clock to the period's start. The period is by the wall clock after all `later_steps`.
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
        Self {
            clock,
            later_steps,
            start,
            since,
            until,
            from,
            now: start,
            has_begun: false,
            outside,
            retrying,
            end: None,
        }
    }

    fn is_past_end(&self, time: Micros) -> bool {
        self.until.is_some_and(|until| i128::from(time) > i128::from(until))
    }

    /// The events that this one becomes within the period. `model` holds the results of earlier calls.
    pub fn cut(&mut self, mut event: Event, model: &Model) -> Vec<Event> {
        if let Event::Clock(clock) = &event {
            self.clock = self.clock.saturating_add(clock.step);
            self.later_steps = self.later_steps.saturating_sub(clock.step);
            self.outside.add(event.clone());
            event.shift(-(self.from as i64));
            return vec![event];
        }
        self.now = self.now.max(self.time_reached(&event));
        let mut events = Vec::new();
        if !self.has_begun && self.now >= self.from && !self.is_past_end(self.start) {
            self.has_begun = true;
            if self.from > self.start {
                events = self.initial_events();
            }
        }
        match &event {
            Event::Carried(_) if !self.has_begun => _ = self.outside.add(event),
            // What later segments carry only repeats earlier events.
            Event::Carried(_) if self.now > self.start => {}
            Event::Carried(carried) => events.extend(self.part_of(carried.clone()).map(Event::Carried)),
            Event::End(end) => self.end = Some(*end),
            Event::Spec(_) | Event::Trust(_) => events.push(event),
            Event::Lost(lost) if lost.unwatched > 0 => {
                let part = self.unwatched(lost.time.into(), lost.unwatched);
                events.extend(part.map(|part| Event::Lost(Lost { missing: lost.missing, ..part })));
            }
            _ if self.keeps(&event) => {
                if let Some(id) = event.process()
                    && model.process(id).is_none()
                    && !events.iter().any(|earlier| describes(earlier, id))
                {
                    events.extend(self.outside.process(id).cloned().map(Event::Process));
                }
                event.shift(-(self.from as i64));
                events.push(event);
            }
            Event::Options(_) | Event::Node(_) | Event::Settings(_) | Event::Process(_) => _ = self.outside.add(event),
            _ => {}
        }
        events
    }

    /// A standing watch that began with the period would have known the proxy from its folder.
    fn initial_events(&self) -> Vec<Event> {
        let is_standing = self.outside.header.segment.is_some();
        let carried = if is_standing { carried::all(&self.outside) } else { Vec::new() };
        let proxy_users = carried.into_iter().filter(|carried| !carried.accused);
        first_events(&self.outside, proxy_users.filter_map(|carried| self.part_of(carried)).collect())
    }

    /// The part of a carried process that lies in the period. A process that only shows the proxy belongs to every period.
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
    fn time_reached(&self, event: &Event) -> Micros {
        match event {
            Event::Process(process) => {
                Micros::try_from(process.started.saturating_sub(self.clock).saturating_mul(1000)).unwrap_or(0)
            }
            _ => event.end_time().unwrap_or(0),
        }
    }

    fn keeps(&mut self, event: &Event) -> bool {
        let Some(time) = event.time() else { return self.has_begun && !self.is_past_end(self.now) };
        if time < self.from || !self.has_begun {
            return false;
        }
        let Some(process) = event.process() else { return !self.is_past_end(time) };
        if self.is_past_end(time) {
            // A retry that the period's end cuts off would leave a false failure.
            let is_retry = self.retrying.contains(&process) && !self.is_past_end(time.saturating_sub(EXCUSE_WAIT));
            return is_retry && !event.is_failure();
        }
        if event.is_failure() && self.is_past_end(event.end_time().unwrap_or(time).saturating_add(EXCUSE_WAIT)) {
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
        if self.has_begun { None } else { Some((wall_clock(self.start), wall_clock(self.now))) }
    }

    /// What was asked for and not recorded, and the period's end.
    pub fn finish(&self) -> Vec<Event> {
        if !self.has_begun {
            return vec![Event::End(End::default())];
        }
        // The segments after the period were not read, so their steps of the clock come as one.
        let mut events = vec![Event::Clock(ClockStep { time: 0, step: self.later_steps })];
        if let Some(since) = self.since
            && let Ok(length) = Micros::try_from(i128::from(self.start) - i128::from(since))
        {
            events.extend(self.unwatched(since.into(), length).map(Event::Lost));
        }
        if self.until.is_some() {
            events.extend(self.unwatched(self.now.into(), Micros::MAX).map(Event::Lost));
        }
        let end = match self.until {
            Some(until) if self.is_past_end(self.now) => Some(End { time: until as Micros, ..End::default() }),
            _ => self.end,
        };
        events.extend(end.map(|end| Event::End(End { time: end.time.saturating_sub(self.from), ..end })));
        events
    }
}

fn describes(event: &Event, id: ProcessId) -> bool {
    matches!(event, Event::Process(process) | Event::Carried(Carried { process, .. }) if process.id == id)
}

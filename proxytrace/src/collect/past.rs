//! Lets a standing watch go on from where the one before it ended.

use std::collections::HashSet;

use super::{Collector, clock::LEAST_STEP};
use crate::{
    catalog,
    event::{Boot, Carried, Consumer, ConsumerKind, Event, Lost, Micros, ProcessId, Segment, UnixMillis},
};

/// What a watch takes from its folder. The times are those of that recording.
#[derive(Default)]
pub struct Past {
    /// The wall clock at time 0. `None` if nothing was recorded.
    pub clock: Option<UnixMillis>,
    pub end: Micros,
    pub boot: Option<Boot>,
    pub carried: Vec<Carried>,
    /// Those whose files set something.
    pub consumers: Vec<Consumer>,
    /// Some of the folder was not read, and an open finding may be in that.
    pub is_partial: bool,
}

impl Past {
    /// By how many milliseconds the wall clock was stepped while no watch ran, as far as that can be told.
    fn step(&self, now: UnixMillis, boot: Option<Boot>) -> i64 {
        let Some(clock) = self.clock else { return 0 };
        let step = match (self.boot, boot) {
            (Some(old), Some(new)) if old.id == new.id && old.clock.abs_diff(new.clock) >= LEAST_STEP => {
                new.clock.saturating_sub(old.clock)
            }
            _ => 0,
        };
        // The recording cannot have ended after now.
        let ended = clock.saturating_add(self.end.div_ceil(1000) as i64);
        step.min(now.saturating_sub(ended))
    }
}

impl Collector {
    /// Makes this a watch in segments, which begins with what it carries. Call it before any record is handled.
    pub fn resume(&mut self, past: Past) {
        let Some(Event::Header(header)) = self.events.first_mut() else { return };
        let run = header.clock;
        let boot = self.clock.boot();
        let step = past.step(run, boot);
        // Time 0 is the earliest that is carried.
        let earliest = past.carried.iter().map(Carried::earliest).min().map(|time| (time / 1000) as i64);
        if let Some((clock, earliest)) = past.clock.zip(earliest) {
            header.clock = clock.saturating_add(step).saturating_add(earliest).clamp(0, run);
        }
        let start = header.clock.abs_diff(run) * 1000;
        header.segment = Some(Segment { run, start, first_start: start, carried_since: Some(0), step, boot });
        self.clock.start_at(start);

        past.consumers.iter().for_each(|consumer| self.read_files_of(consumer));
        let mut events = Vec::new();
        let mut accused = HashSet::new();
        for (id, mut carried) in past.carried.into_iter().enumerate() {
            carried.shift(earliest.unwrap_or(0).saturating_mul(-1000));
            let process = &mut carried.process;
            process.id = id as ProcessId;
            process.started = process.started.saturating_add(step);
            self.facts.notice_proxies(&process.variables_and_keys());
            if !process.is_contained() {
                self.facts.survey.notice_unit(process.unit.as_deref().or(catalog::usual_unit(process)), None);
            }
            if carried.accused {
                accused.insert(process.name.clone());
            }
            events.push(Event::Carried(carried));
        }
        self.processes.start_ids_at(events.len() as ProcessId);
        self.accused_programs = accused;
        if past.is_partial {
            events.push(Event::Lost(Lost { time: start, missing: true, ..Lost::default() }));
        }
        self.events.splice(1..1, events);
    }

    fn read_files_of(&mut self, consumer: &Consumer) {
        match consumer.kind {
            ConsumerKind::Unit if consumer.root.is_none() => {
                _ = self.facts.survey.notice_unit(Some(&consumer.name), None)
            }
            ConsumerKind::CronJob => _ = self.facts.survey.notice_cron_job(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_between_two_watches_is_told_from_a_pause() {
        let boot = |id, clock| Some(Boot { id, clock });
        let past = Past { clock: Some(100_000), end: 50_000_000, boot: boot(1, 90_000), ..Past::default() };
        assert_eq!(past.step(900_000, boot(1, 90_001)), 0);
        assert_eq!(past.step(900_000, boot(1, 800_000)), 710_000);
        assert_eq!(past.step(80_000, boot(1, 10_000)), -80_000);
        assert_eq!(past.step(900_000, boot(2, 800_000)), 0);
        assert_eq!(past.step(80_000, boot(2, 70_000)), -70_000);
    }
}

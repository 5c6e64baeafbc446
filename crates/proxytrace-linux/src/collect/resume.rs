//! Lets a standing watch go on from where the one before it ended.

use std::collections::HashSet;

use proxytrace_core::{
    catalog,
    event::{Carried, Consumer, ConsumerKind, Event, Lost, ProcessId, Segment},
};

use super::{Collector, past::ResumedState};

impl Collector {
    /// Makes this a watch in segments, which begins with what it carries. Call it before any record is handled.
    pub fn resume(&mut self, past: ResumedState) {
        let Some(Event::Header(header)) = self.events.first_mut() else { return };
        let run = header.clock;
        let boot = self.clock.boot();
        let step = past.step(run, boot);
        // Time 0 is the earliest time that is carried.
        let earliest = past.carried.iter().map(Carried::earliest).min().map(|time| (time / 1000) as i64);
        if let Some((clock, earliest)) = past.clock.zip(earliest) {
            header.clock = clock.saturating_add(step).saturating_add(earliest).clamp(0, run);
        }
        let start = header.clock.abs_diff(run) * 1000;
        header.segment = Some(Segment { run, start, first_start: start, carried_since: Some(0), step, boot });
        self.clock.start_at(start);

        for consumer in &past.consumers {
            self.include_in_survey(consumer);
        }
        let mut events = Vec::new();
        let mut accused = HashSet::new();
        for (id, mut carried) in past.carried.into_iter().enumerate() {
            carried.shift(earliest.unwrap_or(0).saturating_mul(-1000));
            // The snapshot describes each accused program that still runs.
            carried.ended = if carried.accused { Some(start) } else { None };
            let process = &mut carried.process;
            process.id = id as ProcessId;
            process.started = process.started.saturating_add(step);
            self.files.notice_proxies(&process.variables_and_keys());
            if !process.is_contained() {
                self.files.survey.notice_unit(process.unit.as_deref().or(catalog::usual_unit(process)), None);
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

    fn include_in_survey(&mut self, consumer: &Consumer) {
        match consumer.kind {
            ConsumerKind::Unit if consumer.root.is_none() => {
                _ = self.files.survey.notice_unit(Some(&consumer.name), None)
            }
            ConsumerKind::CronJob => _ = self.files.survey.notice_cron_job(),
            _ => {}
        }
    }
}

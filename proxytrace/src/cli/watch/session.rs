//! Moves records through the pipeline.

use super::{console::Console, judge::Judge, recorder::Recorder};
use crate::{
    capture::{BLIND, Capture},
    cli::output::complain,
    collect::Collector,
    diagnose::{Severity, diagnose_selection},
    event::{Event, Micros},
    model::Model,
    report::{NodeReport, Report},
    trace::Recording,
};

const RECORDS_PER_STEP: usize = 4096;

pub struct Session {
    pub capture: Capture,
    pub collector: Collector,
    pub console: Console,
    recorder: Option<Recorder>,
    model: Model,
    judge: Judge,
}

/// What came of a watch.
pub struct Finished {
    pub report: Report,
    /// Set if some of the report reached nobody.
    pub report_error: Option<anyhow::Error>,
    pub trace_error: Option<anyhow::Error>,
}

impl Session {
    pub fn open(capture: Capture, collector: Collector, recorder: Option<Recorder>, console: Console) -> Self {
        let mut session = Self { capture, collector, console, recorder, model: Model::default(), judge: Judge::new() };
        session.absorb(0);
        session.recorder.iter_mut().for_each(Recorder::flush);
        let facts = diagnose_selection(&session.model, &|_, _| false);
        session.console.open(&NodeReport::new(&session.model, facts, Vec::new()));
        session.announce(0);
        session.console.begin();
        session
    }

    /// Whether some reader is behind, and should be waited for.
    pub fn is_congested(&self) -> bool {
        self.console.is_congested() || self.recorder.as_ref().is_some_and(Recorder::is_congested)
    }

    /// Returns whether the ring buffer is empty.
    pub fn step(&mut self) -> bool {
        let now = self.collector.now();
        let mut latest = 0;
        let is_drained = self.capture.drain(RECORDS_PER_STEP, |time, record| {
            latest = time;
            self.collector.handle(time, record);
        });
        let now = if is_drained { now } else { self.collector.since_origin(latest) };
        self.collector.advance(now, self.capture.losses());
        self.absorb(now);
        self.recorder.iter_mut().for_each(Recorder::flush_if_due);
        if self.judge.is_due(now) && !self.collector.is_behind() {
            self.announce(now);
        }
        self.console.refresh(&self.model.counts);
        is_drained
    }

    fn announce(&mut self, now: Micros) {
        if self.console.wants_news() {
            self.console.announce(&self.judge.judge(&self.model, now));
        }
    }

    fn absorb(&mut self, now: Micros) {
        for event in self.collector.take_events() {
            // The model forgets a process that has long been idle, and a replay's model will too.
            let forgotten = event.process().filter(|id| self.model.process(*id).is_none());
            if let Some(process) = forgotten.and_then(|id| self.collector.description(id)) {
                self.take(Event::Process(process), now);
            }
            self.take(event, now);
        }
    }

    fn take(&mut self, event: Event, now: Micros) {
        self.recorder.iter_mut().for_each(|recorder| recorder.write(&event, now));
        self.console.list(&self.model, &event);
        if matches!(&event, Event::Lost(lost) if lost.without_cgroup > 0) && self.model.dials_without_cgroup == 0 {
            complain(Severity::Warning, BLIND);
        }
        let is_news = self.model.add(event);
        if self.console.wants_news() {
            self.judge.notice(now, is_news);
        }
    }

    pub fn has_timers(&self) -> bool {
        let has_pending = self.recorder.as_ref().is_some_and(Recorder::has_pending);
        self.collector.has_timers() || (self.judge.has_timers() && self.console.wants_news()) || has_pending
    }

    /// Detaches first, and only then waits for any reader.
    pub fn finish(mut self, status: Option<u8>) -> Finished {
        self.capture.detach();
        while !self.step() {}
        self.collector.finish(status);
        let now = self.collector.now();
        self.absorb(now);
        self.announce(now);
        let Self { capture, collector, console, recorder, model, judge } = self;
        // The final report needs the memory.
        drop((capture, collector));
        let trace_error = recorder.and_then(|recorder| recorder.finish().err());
        let report = Report::new(vec![Recording { model, notices: Vec::new() }]);
        Finished { report_error: console.end(&report, &judge.ledger).err(), report, trace_error }
    }
}

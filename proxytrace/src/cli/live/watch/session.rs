//! Moves records through the pipeline.

use proxytrace_core::event::{Event, Micros};
use proxytrace_judge::{
    analysis::{Verdicts, context::Moment, find_faults},
    diagnose::{Severity, diagnose_selection},
    judge,
    model::Model,
    report::{NodeReport, Report, ledger::Ledger},
    trace::Recording,
};
use proxytrace_linux::{
    capture::{BLIND, Capture, DETACHED},
    collect::Collector,
};

use super::{console::Console, exporter::Exporter, pace::Pace, recorder::Recorder, schedule::Schedule};
use crate::cli::output::complain;

const RECORDS_PER_STEP: usize = 4096;

pub struct Session {
    pub capture: Capture,
    pub collector: Collector,
    pub console: Console,
    recorder: Recorder,
    exporter: Option<Exporter>,
    model: Model,
    ledger: Ledger,
    schedule: Schedule,
}

/// Where a watch's events and findings go.
pub struct Outputs {
    pub console: Console,
    pub recorder: Recorder,
    pub exporter: Option<Exporter>,
}

/// What came of a watch.
pub struct Finished {
    pub report: Report,
    /// Set if some of the report reached nobody.
    pub report_error: Option<anyhow::Error>,
    pub trace_error: Option<anyhow::Error>,
}

impl Session {
    pub fn open(capture: Capture, collector: Collector, outputs: Outputs, pace: Pace) -> Self {
        let Outputs { console, recorder, exporter } = outputs;
        let (model, ledger, schedule) = (Model::default(), Ledger::default(), Schedule::new(pace));
        let mut session = Self { capture, collector, console, recorder, exporter, model, ledger, schedule };
        let start = session.collector.start();
        session.absorb(start);
        session.recorder.flush(&session.model, start);
        let facts = find_faults(&session.model, Moment::Final, |verdicts| diagnose_selection(verdicts, &|_, _| false));
        session.console.open(&NodeReport::new(&session.model, facts, Vec::new()));
        session.judge(session.collector.now());
        session.refresh_metrics();
        session.console.begin();
        session
    }

    /// Whether some reader is behind, and should be waited for.
    pub fn is_congested(&self) -> bool {
        self.console.is_congested() || self.recorder.is_congested()
    }

    /// Returns whether the ring buffer is empty.
    pub fn step(&mut self) -> bool {
        self.collector.follow_clock();
        let now = self.collector.now();
        let mut latest = 0;
        let is_drained = self.capture.drain(RECORDS_PER_STEP, |time, record| {
            latest = time;
            self.collector.handle(time, record);
        });
        let now = if is_drained { now } else { self.collector.since_origin(latest) };
        self.collector.advance(now, self.capture.losses());
        self.absorb(now);
        self.recorder.flush_if_due(&self.model, now);
        if self.schedule.is_due(now) && !self.collector.is_behind() {
            self.judge(now);
        }
        self.console.refresh(&self.model.counts);
        self.refresh_metrics();
        is_drained
    }

    fn refresh_metrics(&mut self) {
        if let Some(exporter) = &mut self.exporter {
            exporter.refresh(&self.model, &self.collector.survey().root, self.recorder.is_failing());
        }
    }

    fn wants_findings(&self) -> bool {
        self.console.wants_news() || self.exporter.is_some()
    }

    fn judge(&mut self, now: Micros) {
        let wants_findings = self.wants_findings();
        let judge = |verdicts: &Verdicts| {
            if self.console.wants_news() {
                self.console.announce(&self.ledger.update(verdicts, now));
            }
            let root = &self.collector.survey().root;
            let has_exported = self.exporter.as_mut().is_some_and(|exporter| exporter.judge(verdicts, root));
            has_exported || self.ledger.has_open_findings()
        };
        self.schedule.run(now, || wants_findings && find_faults(&self.model, Moment::Live(now), judge));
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
        self.recorder.write(&event, &self.model, now);
        self.exporter.iter_mut().for_each(|exporter| exporter.count(&self.model, &event));
        self.console.list(&self.model, &event);
        if matches!(&event, Event::Lost(lost) if lost.without_cgroup > 0) && self.model.dials_without_cgroup == 0 {
            complain(Severity::Warning, BLIND);
        }
        if matches!(&event, Event::Lost(lost) if lost.detached) && !self.model.was_detached {
            complain(Severity::Warning, DETACHED);
        }
        let is_clock_step = matches!(event, Event::Clock(_));
        let is_news = self.model.add(event);
        if is_clock_step {
            self.recorder.flush(&self.model, now);
        }
        if self.wants_findings() {
            self.schedule.notice(now, is_news);
        }
    }

    pub fn has_timers(&self) -> bool {
        self.collector.has_timers()
            || (self.schedule.has_timers() && self.wants_findings())
            || self.recorder.has_pending()
    }

    /// Detaches first, and only then waits for any reader.
    pub fn finish(mut self, status: Option<u8>) -> Finished {
        self.exporter = None;
        self.capture.detach();
        while !self.step() {}
        self.collector.finish(status);
        let now = self.collector.now();
        self.absorb(now);
        self.judge(now);
        let Self { capture, collector, console, recorder, model, ledger, .. } = self;
        // The final report needs the memory.
        drop((capture, collector));
        let trace_error = recorder.finish(&model).err();
        let report = judge::recordings(vec![Recording { model, notices: Vec::new() }]);
        Finished { report_error: console.end(&report, &ledger).err(), report, trace_error }
    }
}

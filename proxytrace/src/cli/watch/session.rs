//! Moves records through the pipeline, and judges as often as is cheap.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{console::Console, recorder::Recorder};
use crate::{
    capture::Capture,
    cli::output::ReportFile,
    collect::Collector,
    diagnose::{self, Cause, Code, Identity, SETTLE},
    event::Micros,
    model::Model,
    report::{Format, NodeReport, Report, text},
    trace::Recording,
};

const RECORDS_PER_STEP: usize = 4096;
const JUDGING_INTERVAL: Duration = Duration::from_millis(100);

pub struct Session {
    pub capture: Capture,
    pub collector: Collector,
    pub console: Console,
    recorder: Option<Recorder>,
    model: Model,
    printed: HashSet<Identity>,
    shown_causes: HashSet<(Identity, Option<Cause>)>,
    shown_files: HashSet<(Code, String)>,
    /// Until then the findings may still change, as failures settle.
    unsettled_until: Option<Micros>,
    next_judging: Instant,
}

impl Session {
    pub fn open(capture: Capture, collector: Collector, recorder: Option<Recorder>, console: Console) -> Self {
        let (model, printed) = (Model::default(), HashSet::new());
        let mut session = Self {
            capture,
            collector,
            console,
            recorder,
            model,
            printed,
            shown_causes: HashSet::new(),
            shown_files: HashSet::new(),
            unsettled_until: None,
            next_judging: Instant::now(),
        };
        session.absorb(0);
        session.recorder.iter_mut().for_each(Recorder::flush);
        let diagnosis = diagnose::news(&session.model, 0, &session.printed);
        let node = NodeReport::new(&session.model, diagnosis, Vec::new());
        session.console.print(&text::opening(&node));
        session.announce(node.diagnosis.findings);
        session.console.begin();
        session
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

        if self.unsettled_until.is_some()
            && Instant::now() >= self.next_judging
            && !self.collector.is_behind()
            && self.console.is_listening()
        {
            let began = Instant::now();
            self.announce(diagnose::news(&self.model, now, &self.printed).findings);
            self.unsettled_until.take_if(|until| *until <= now);
            self.next_judging = began + JUDGING_INTERVAL.max(began.elapsed() * 20);
        }
        self.console.refresh(&self.model.counts, self.printed.len());
        is_drained
    }

    fn absorb(&mut self, now: Micros) {
        for event in self.collector.take_events() {
            self.recorder.iter_mut().for_each(|recorder| recorder.write(&event, now));
            self.console.list(&self.model, &event);
            if self.model.add(event) && self.console.is_listening() {
                self.unsettled_until = Some(now + SETTLE);
            }
        }
    }

    fn announce(&mut self, findings: Vec<diagnose::Finding>) {
        for finding in findings {
            let files: Vec<_> = finding.settings.iter().map(|place| (finding.code, place.path.clone())).collect();
            // Such as the manifests that kubeadm makes from a profile that was shown already.
            let is_echo = finding.identity.is_predicted && files.iter().any(|file| self.shown_files.contains(file));
            if !is_echo {
                self.console.print(&text::finding(&finding));
                self.shown_causes.insert((finding.identity.clone(), finding.cause));
                self.printed.insert(finding.identity);
                self.shown_files.extend(files);
            }
        }
    }

    pub fn has_timers(&self) -> bool {
        let has_pending = self.recorder.as_ref().is_some_and(Recorder::has_pending);
        self.collector.has_timers() || self.unsettled_until.is_some() && self.console.is_listening() || has_pending
    }

    pub fn finish(mut self, status: Option<u8>, format: Format, file: Option<ReportFile>) -> Result<Report> {
        self.capture.detach();
        while !self.step() {}
        self.collector.finish(status);
        self.absorb(self.collector.now());
        let Self { mut console, recorder, model, mut printed, shown_causes, .. } = self;
        let recorded = recorder.map_or(Ok(()), Recorder::finish);
        let mut report = Report::new(vec![Recording { model, notices: Vec::new() }]);

        for finding in
            report.findings.iter().filter(|finding| !shown_causes.contains(&(finding.identity.clone(), finding.cause)))
        {
            console.print(&text::finding(finding));
        }
        printed.retain(|identity| {
            !identity.is_predicted && report.findings.iter().all(|finding| finding.identity != *identity)
        });
        let document = (file.is_some() || format != Format::Text).then(|| report.render(format));
        if !printed.is_empty() {
            let withdrawn = crate::text::count(printed.len() as u64, "finding");
            report.nodes[0].notices.push(format!("withdrawn: {withdrawn} above, which later traffic or files excused"));
        }
        console.end(&text::summary(&report));
        match (document, file) {
            (Some(document), Some(file)) => file.write(&document)?,
            (Some(document), None) => console.document.deliver(&document)?,
            (None, _) => {}
        }
        recorded.map(|()| report)
    }
}

//! Turns the kernel's records and the node's files into events.
//!
//! [`Collector`] passes each record to the table that it concerns: `processes`, `flows` or `lookups`. `files` reads the
//! node's settings, and `password_fragments` masks the events before they leave.

mod ancestors;
mod clock;
mod files;
mod flows;
mod inventory;
mod kinds;
mod listeners;
mod lookups;
mod password_fragments;
mod past;
mod processes;
mod quota;
mod resume;
mod running;
mod scans;
mod snapshot;
mod stores;
mod suspects;
mod timing;

use std::collections::HashSet;

use anyhow::{Context, Result};
use clock::{Clock, Timestamps};
pub use inventory::inventory;
pub use password_fragments::PasswordFragments;
pub use past::ResumedState;
use proxytrace_core::{
    catalog,
    event::{ClockStep, End, Event, Lost, Micros, Options, Process, ProcessId},
    text::file_name,
};
use proxytrace_sources::node::Survey;
pub use running::Describer;
use rustix::time::ClockId;

use crate::{
    capture::{
        Losses,
        abi::Flow,
        record::{FlowEvent, Record},
    },
    node::{cgroup::Scope, time},
};

/// The loss of the hooks is reported this often, so that a period that begins later includes it too.
const DETACHED_INTERVAL: Micros = 10_000_000;

pub struct Collector {
    clock: Clock,
    own_pid: u32,
    files: files::NodeFiles,
    processes: processes::Processes,
    flows: flows::Flows,
    lookups: lookups::Lookups,
    listeners: listeners::Listeners,
    password_fragments: PasswordFragments,
    /// The totals that events have reported so far.
    reported_losses: Losses,
    latest_losses: timing::LatestLosses,
    next_detached_notice: Micros,
    /// The programs of the findings that were carried over. One that runs now may have been mended.
    accused_programs: HashSet<String>,
    events: Vec<Event>,
}

impl Collector {
    pub fn new(options: Options, scope: Option<&Scope>, only_command: bool) -> Result<Self> {
        let survey = crate::node::survey::open().context("cannot open the node's root directory")?;
        let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
        let origin = Timestamps::now();
        Ok(Self {
            clock: Clock::new(origin),
            own_pid: std::process::id(),
            events: vec![Event::Header(survey.header(kernel, origin.wall)), Event::Options(options)],
            files: files::NodeFiles::new(survey),
            processes: processes::Processes::new(scope, only_command),
            flows: flows::Flows::default(),
            lookups: lookups::Lookups::default(),
            listeners: listeners::Listeners::default(),
            password_fragments: PasswordFragments::default(),
            reported_losses: Losses::default(),
            latest_losses: timing::LatestLosses::default(),
            next_detached_notice: 0,
            accused_programs: HashSet::new(),
        })
    }

    /// Routine reading of the node's files then takes at most `1 / share` of the time.
    pub fn set_reading_share(&mut self, share: u32) {
        self.files.share = share;
    }

    pub fn survey(&mut self) -> &mut Survey {
        &mut self.files.survey
    }

    pub fn into_survey(self) -> Survey {
        self.files.survey
    }

    pub fn now(&self) -> Micros {
        self.since_origin(time::nanoseconds(ClockId::Monotonic))
    }

    pub fn since_origin(&self, monotonic: u64) -> Micros {
        self.clock.time_of(monotonic)
    }

    /// The time at which the watch began.
    pub fn start(&self) -> Micros {
        self.clock.start()
    }

    /// Checks whether the wall clock was stepped, or the node suspended.
    pub fn follow_clock(&mut self) {
        let change = self.clock.follow(Timestamps::now());
        if change.was_suspended {
            // The time in suspend must not count as waiting for an answer.
            self.latest_losses.record = Some(self.now());
        }
        if change.step != 0 {
            self.processes.step_clock(change.step);
            self.events.push(Event::Clock(ClockStep { time: self.now(), step: change.step }));
        }
    }

    /// Lets COMMAND's arguments describe the cluster before it starts.
    pub fn expect_command(&mut self, words: &[String], own_outer_pid: Option<u32>) {
        self.processes.expect_command(own_outer_pid);
        if let Some(start) = words.iter().position(|word| catalog::program(file_name(word)).describes_cluster()) {
            let directory = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
            self.files.survey.notice_command(file_name(&words[start]), words[start..].to_vec(), directory);
        }
    }

    pub fn handle(&mut self, time: u64, record: Record) {
        match record {
            Record::Variable { thread, index, bytes } => self.processes.add_chunk(thread, index, bytes),
            Record::Process(record) => self.processes.add(record, &mut self.files, &mut self.events),
            Record::Flow { flow, .. } if flow.pid == self.own_pid => {}
            Record::Flow { flow, event } => self.handle_flow(self.since_origin(time), &flow, event),
            Record::Hello(hello) => self.flows.add_hello(self.since_origin(time), hello, &mut self.events),
            Record::Course(end) => self.flows.end_course(self.since_origin(time), &end, &mut self.events),
            Record::FailedExit { pid } => {
                self.flows.courses.note_failed_exit(self.since_origin(time), pid, &mut self.events)
            }
        }
    }

    fn handle_flow(&mut self, time: Micros, flow: &Flow, event: FlowEvent) {
        match event {
            FlowEvent::Redirected { port } => {
                let listener = self.listeners.name(self.processes.network_of(flow), port);
                return self.flows.note_redirect(flow, listener);
            }
            FlowEvent::DnsAnswer(datagram) => self.lookups.answered(time, flow.id, datagram, &mut self.events),
            FlowEvent::DnsQuestion(datagram) => {
                self.flows.forget_route_miss(flow);
                if let Some(caller) = self.processes.identify(flow, &mut self.files, &mut self.events) {
                    self.lookups.asked(time, flow, caller, datagram);
                }
            }
            _ => {
                let identify = |events: &mut Vec<Event>| {
                    let caller = self.processes.identify(flow, &mut self.files, events)?;
                    Some((caller, self.lookups.name_of(caller, flow.peer().ip())))
                };
                self.flows.handle(time, flow, event, identify, &mut self.events);
            }
        }
        self.files.notice_activity();
    }

    /// Lets time pass. Every record up to `now` must have been handled.
    pub fn advance(&mut self, now: Micros, losses: Losses) {
        self.report_losses(now, losses);
        self.flows.expire(now, self.latest_losses, &mut self.events);
        self.lookups.expire(now, self.latest_losses, &mut self.events);
        self.report_dropped(now);
        if self.files.is_due() {
            self.read_files();
        }
    }

    fn report_losses(&mut self, time: Micros, losses: Losses) {
        let Losses { dials, other, courses, without_cgroup, skipped_states, is_detached } = losses;
        let known = std::mem::replace(&mut self.reported_losses, losses);
        if skipped_states > known.skipped_states {
            self.latest_losses.skipped_state = Some(self.now());
        }
        let nothing = Lost { time, ..Lost::default() };
        let lost = Lost {
            connections: dials.saturating_sub(known.dials),
            records: other.saturating_sub(known.other),
            without_cgroup: without_cgroup.saturating_sub(known.without_cgroup),
            detached: is_detached && time >= self.next_detached_notice,
            ..nothing
        };
        if lost.detached {
            self.next_detached_notice = time + DETACHED_INTERVAL;
        }
        if lost != nothing {
            self.events.push(Event::Lost(lost));
            self.latest_losses.record = Some(self.now());
        }
        // A course that was not followed casts no doubt on any dial.
        let tunnels = courses.saturating_sub(known.courses) + self.flows.courses.take_lost();
        if tunnels > 0 {
            self.events.push(Event::Lost(Lost { tunnels, ..nothing }));
        }
    }

    /// One tenant's full table casts no doubt on what another was seen to do.
    fn report_dropped(&mut self, time: Micros) {
        for (process, records) in self.flows.take_dropped().into_iter().chain(self.lookups.take_dropped()) {
            self.events.push(Event::Lost(Lost { time, records, process: Some(process), ..Lost::default() }));
        }
    }

    /// Counts whatever began before `time`, and has neither ended nor stalled, as lost.
    pub fn abandon(&mut self, time: Micros) {
        self.flows.abandon(time);
        self.lookups.abandon(time);
    }

    fn read_files(&mut self) {
        let hosts = self.files.read(&mut self.events);
        self.lookups.set_hosts(hosts);
    }

    /// Whether a later [`Self::advance`] could make events without any new record.
    pub fn has_timers(&self) -> bool {
        self.flows.has_timers() || self.awaits_since(Micros::MAX) || self.files.is_urgent()
    }

    /// Whether anything that began before `time` has neither ended nor stalled.
    pub fn awaits_since(&self, time: Micros) -> bool {
        self.flows.awaits_since(time) || self.lookups.awaits_since(time)
    }

    /// Whether files that a finding would quote have yet to be read.
    pub fn has_unread_files(&self) -> bool {
        self.files.is_urgent()
    }

    pub fn finish(&mut self, status: Option<u8>) {
        let now = self.now();
        self.flows.finish(now, &mut self.events);
        self.report_dropped(now);
        self.read_files();
        self.events.push(Event::End(End { time: now, size_limit: false, status }));
    }

    /// Returns no events while files have yet to be read, because only they show which values are parts of a password.
    pub fn take_events(&mut self) -> Vec<Event> {
        if self.has_unread_files() {
            return Vec::new();
        }
        self.processes.stores.add_to(&mut self.events, &self.files.survey.root);
        self.lookups.add_target_names(&mut self.events);
        self.password_fragments.mask(&mut self.events);
        std::mem::take(&mut self.events)
    }

    /// The process that an id stands for, if that is still remembered.
    pub fn description(&mut self, id: ProcessId) -> Option<Process> {
        let mut process = self.processes.description(id)?.clone();
        self.password_fragments.mask_variables(&mut process.environment.variables);
        Some(process)
    }
}

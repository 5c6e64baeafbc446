//! Turns the kernel's records and the node's files into events.

mod clock;
mod exchange;
mod facts;
mod flows;
mod inventory;
mod listeners;
mod lookups;
mod past;
mod processes;
mod profiles;
mod quota;
mod resume;
mod running;
mod snapshot;
mod spills;
mod suspects;
mod timing;

use std::collections::HashSet;

use anyhow::{Context, Result};
use clock::{Clock, Reading};
pub use inventory::inventory;
pub use past::Past;
use proxytrace_core::{
    catalog,
    event::{ClockStep, End, Event, Lost, Micros, Options, Process, ProcessId},
    text::file_name,
};
use proxytrace_sources::node::Survey;
pub use running::Describer;
use rustix::time::ClockId;
pub use spills::Spills;

use crate::{
    capture::{
        Losses,
        abi::{Flow, Head, kind},
        record::Record,
    },
    node::{cgroup::Scope, process},
};

/// The loss of the hooks is told again and again, so that a period that begins later has it too.
const DETACHED_INTERVAL: Micros = 10_000_000;

pub struct Collector {
    clock: Clock,
    own_pid: u32,
    only_command: bool,
    facts: facts::Facts,
    processes: processes::Processes,
    flows: flows::Flows,
    lookups: lookups::Lookups,
    listeners: listeners::Listeners,
    spills: Spills,
    losses: Losses,
    doubts: timing::Doubts,
    next_detached_notice: Micros,
    /// The programs of the findings that were carried over. One that runs now may have been mended.
    accused_programs: HashSet<String>,
    events: Vec<Event>,
}

impl Collector {
    pub fn new(options: Options, scope: Option<&Scope>, only_command: bool) -> Result<Self> {
        let survey = crate::node::survey::open().context("cannot open the node's root directory")?;
        let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
        let origin = Reading::now();
        Ok(Self {
            clock: Clock::new(origin),
            own_pid: std::process::id(),
            only_command,
            events: vec![Event::Header(survey.header(kernel, origin.wall)), Event::Options(options)],
            facts: facts::Facts::new(survey),
            processes: processes::Processes::new(scope),
            flows: flows::Flows::default(),
            lookups: lookups::Lookups::default(),
            listeners: listeners::Listeners::default(),
            spills: Spills::default(),
            losses: Losses::default(),
            doubts: timing::Doubts::default(),
            next_detached_notice: 0,
            accused_programs: HashSet::new(),
        })
    }

    /// Routine reading of the node's files then takes at most one part in so many of the time.
    pub fn set_reading_share(&mut self, share: u32) {
        self.facts.share = share;
    }

    pub fn survey(&mut self) -> &mut Survey {
        &mut self.facts.survey
    }

    pub fn into_survey(self) -> Survey {
        self.facts.survey
    }

    pub fn now(&self) -> Micros {
        self.since_origin(process::nanoseconds(ClockId::Monotonic))
    }

    pub fn since_origin(&self, monotonic: u64) -> Micros {
        self.clock.time_of(monotonic)
    }

    /// The time at which the watch began.
    pub fn start(&self) -> Micros {
        self.clock.start()
    }

    /// Looks whether the wall clock was stepped, or the node suspended.
    pub fn follow_clock(&mut self) {
        let change = self.clock.follow(Reading::now());
        if change.was_suspended {
            // What was under way then has not waited for its answer all that time.
            self.doubts.loss = Some(self.now());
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
            self.facts.survey.notice_command(file_name(&words[start]), words[start..].to_vec(), directory);
        }
    }

    pub fn handle(&mut self, time: u64, record: Record) {
        match record {
            Record::Variable { thread, index, bytes } => self.processes.add_chunk(thread, index, bytes),
            Record::Process(record) => self.processes.add(record, self.only_command, &mut self.facts, &mut self.events),
            Record::Flow { flow, .. } if flow.pid == self.own_pid => {}
            Record::Flow { head, flow, bytes } => self.handle_flow(self.since_origin(time), &head, &flow, bytes),
        }
    }

    fn handle_flow(&mut self, time: Micros, head: &Head, flow: &Flow, bytes: &[u8]) {
        if head.kind == kind::REDIRECTED {
            let listener = self.listeners.name(self.processes.network_of(flow), head.value as u16);
            return self.flows.note_redirect(flow, listener);
        }
        let (processes, facts, only_command) = (&mut self.processes, &mut self.facts, self.only_command);
        let mut identify = |events: &mut Vec<Event>| processes.identify(flow, only_command, facts, events);
        let events = &mut self.events;
        match head.kind {
            kind::DNS_ANSWER => self.lookups.answered(time, flow.id, bytes, events),
            kind::DNS_QUESTION => {
                self.flows.forget_miss(flow);
                if let Some(who) = identify(events) {
                    self.lookups.asked(time, flow, who, bytes);
                }
            }
            _ => {
                let open = |events: &mut Vec<Event>| {
                    identify(events).map(|who| (who, self.lookups.name_of(who, flow.peer().ip())))
                };
                self.flows.handle(time, head, flow, bytes, open, events);
            }
        }
        self.facts.notice_activity();
    }

    /// Lets time pass. Every record up to `now` must have been handled.
    pub fn advance(&mut self, now: Micros, losses: Losses) {
        self.report_losses(now, losses);
        self.flows.expire(now, self.doubts, &mut self.events);
        self.lookups.expire(now, self.doubts, &mut self.events);
        self.report_dropped(now);
        if self.facts.is_due() {
            self.read_files();
        }
    }

    fn report_losses(&mut self, time: Micros, losses: Losses) {
        let Losses { dials, other, without_cgroup, skipped_states, is_detached } = losses;
        let known = std::mem::replace(&mut self.losses, losses);
        if skipped_states > known.skipped_states {
            self.doubts.skipped_state = Some(self.now());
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
            self.doubts.loss = Some(self.now());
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
        let hosts = self.facts.read(&mut self.events);
        self.lookups.set_hosts(hosts);
    }

    /// Whether a later [`Self::advance`] could make events without any new record.
    pub fn has_timers(&self) -> bool {
        self.flows.has_timers() || self.awaits_since(Micros::MAX) || self.facts.is_urgent()
    }

    /// Whether anything that began before `time` has neither ended nor stalled.
    pub fn awaits_since(&self, time: Micros) -> bool {
        self.flows.awaits_since(time) || self.lookups.awaits_since(time)
    }

    /// Whether files that a finding would quote have yet to be read.
    pub fn is_behind(&self) -> bool {
        self.facts.is_urgent()
    }

    pub fn finish(&mut self, status: Option<u8>) {
        let now = self.now();
        self.flows.finish(now, &mut self.events);
        self.report_dropped(now);
        self.read_files();
        self.events.push(Event::End(End { time: now, size_limit: false, status }));
    }

    /// Gives none while files have yet to be read: only those show which values are parts of a password.
    pub fn take_events(&mut self) -> Vec<Event> {
        if self.is_behind() {
            return Vec::new();
        }
        self.spills.mask(&mut self.events);
        std::mem::take(&mut self.events)
    }

    /// The process that an id stands for, if that is still remembered.
    pub fn description(&mut self, id: ProcessId) -> Option<Process> {
        let mut process = self.processes.description(id)?.clone();
        self.spills.mask_variables(&mut process.environment.variables);
        Some(process)
    }
}

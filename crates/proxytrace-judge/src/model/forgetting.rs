//! Makes room in full tables. The analysis says what is worth most, and this keeps as much of that as fits.

use std::cmp::Reverse;

use foldhash::HashSet;
use proxytrace_core::{
    catalog,
    event::{Consumer, ConsumerKind, ProcessId},
};

use super::{
    processes,
    tables::{Model, Row, settings_bytes},
    tally::Ruling,
};

/// How large the tables are.
#[derive(Clone, Copy)]
pub struct Size {
    rows: usize,
    /// The kinds of process that are judged, and their weight.
    active: (usize, usize),
    /// All descriptions of processes, and their bytes.
    described: (usize, usize),
    /// The consumers with settings, and their bytes.
    settings: (usize, usize),
}

impl Size {
    /// Past this, the tables are full.
    const FULL: Self =
        Self { rows: 8192, active: (2048, 12 << 20), described: (20_000, 11 << 20), settings: (2048, 12 << 20) };
    /// What is kept of full tables.
    pub const KEPT: Self =
        Self { rows: 4096, active: (1024, 9 << 20), described: (16_000, 8 << 20), settings: (1024, 8 << 20) };
    /// What is kept of each trace when very many are merged.
    pub const SUMMARY: Self = Self { rows: 128, active: (32, 1 << 20), described: (0, 0), settings: (64, 1 << 20) };

    fn exceeds(self, limit: Self) -> bool {
        let pairs = [(self.active, limit.active), (self.described, limit.described), (self.settings, limit.settings)];
        self.rows > limit.rows || pairs.iter().any(|(own, limit)| own.0 > limit.0 || own.1 > limit.1)
    }
}

/// A wish to keep a row, or a process alone.
pub struct Claim {
    pub process: ProcessId,
    pub row: Option<Row>,
    pub stake: Stake,
    pub ruling: Option<Ruling>,
}

/// What is lost with a claim that finds no room.
#[derive(Clone, Copy, PartialEq)]
pub enum Stake {
    /// A whole error or warning.
    Finding,
    /// Some attempts of one.
    Count,
    Nothing,
}

impl Model {
    pub fn is_larger_than(&self, limit: Size) -> bool {
        let size = Size {
            rows: self.connections.len() + self.lookups.len(),
            active: self.processes.active_size(),
            described: self.processes.size(),
            settings: (self.settings.len(), self.settings_bytes),
        };
        size.exceeds(limit)
    }

    pub fn is_full(&self) -> bool {
        self.is_larger_than(Size::FULL)
    }

    /// Keeps what these claims ask for, in their order, as far as it fits this size.
    pub fn keep(&mut self, claims: Vec<Claim>, size: Size) {
        let mut rows = HashSet::default();
        let mut kinds = HashSet::default();
        let mut weight = 0;
        for claim in claims {
            self.note_ruling(&claim);
            let added = if kinds.contains(&claim.process) { None } else { self.processes.get(claim.process) };
            let added_weight = added.map_or(0, processes::weight);
            let has_room = added.is_none() || (kinds.len() < size.active.0 && weight + added_weight <= size.active.1);
            if !has_room || (claim.row.is_some() && rows.len() >= size.rows) {
                self.count_loss(&claim);
                continue;
            }
            kinds.insert(claim.process);
            weight += added_weight;
            rows.extend(claim.row);
        }
        self.keep_rows(&rows);
        self.keep_processes(kinds, size);
        self.keep_settings(size.settings);
    }

    /// Gives back the room of what was forgotten.
    pub fn shrink_to_fit(&mut self) {
        self.connections.shrink_to_fit();
        self.lookups.shrink_to_fit();
        self.processes.shrink_to_fit();
        self.histories.shrink_to_fit();
    }

    fn note_ruling(&mut self, claim: &Claim) {
        match (claim.row, claim.ruling) {
            (Some(row), ruling) => self.tally_mut(row).ruling = ruling,
            (None, Some(Ruling::Resolved(resolution))) => {
                if let Some(kind) = self.processes.kind_mut(claim.process) {
                    kind.replaced = Some(resolution);
                }
            }
            (None, _) => {}
        }
    }

    fn count_loss(&mut self, claim: &Claim) {
        let count = claim.row.map_or(1, |row| self.tally_mut(row).count);
        match claim.stake {
            Stake::Finding => {
                self.counts.overflowed += count;
                self.forgotten_findings += 1;
            }
            Stake::Count => self.forgotten_attempts += count,
            Stake::Nothing => {}
        }
    }

    fn keep_rows(&mut self, rows: &HashSet<Row>) {
        let mut connections = (0..).map(Row::Connection);
        self.connections.retain(|_, _| connections.next().is_some_and(|row| rows.contains(&row)));
        let mut lookups = (0..).map(Row::Lookup);
        self.lookups.retain(|_, _| lookups.next().is_some_and(|row| rows.contains(&row)));
        let tallies = self.connections.values().chain(self.lookups.values());
        self.histories.keep(&tallies.filter_map(|tally| tally.subject).collect());
    }

    fn keep_processes(&mut self, mut needed: HashSet<ProcessId>, size: Size) {
        needed.extend(self.connections.values().chain(self.lookups.values()).map(|tally| tally.replica));
        let forgotten = self.existing.extract_if(.., |open| !needed.contains(&open.process));
        self.counts.overflowed += forgotten.count() as u64;
        self.processes.keep(&needed, size.described);
    }

    /// Forgets the files of the units that have been idle for longest.
    fn keep_settings(&mut self, (max_count, max_bytes): (usize, usize)) {
        let fits = |model: &Self| model.settings.len() <= max_count && model.settings_bytes <= max_bytes;
        if fits(self) {
            return;
        }
        let last_use = self.processes.last_use_of_units();
        let in_use: HashSet<&str> = self.processes.active().filter_map(|process| process.unit.as_deref()).collect();
        let mut consumers: Vec<Consumer> = self.settings.keys().cloned().collect();
        let is_needed = |consumer: &Consumer| {
            let name = consumer.name.as_str();
            consumer.kind != ConsumerKind::Unit || catalog::unit(name).is_some() || in_use.contains(name)
        };
        consumers.sort_by_cached_key(|consumer| {
            let used = last_use.get(&(consumer.root.as_deref(), consumer.name.as_str()));
            Reverse((is_needed(consumer), used.copied()))
        });
        let needed = consumers.iter().take_while(|consumer| is_needed(consumer)).count();
        // Those that are needed go only where a trace holds more than any node does.
        let must_go = |model: &Self, left: usize| if left > needed { !fits(model) } else { model.is_full() };
        while must_go(self, consumers.len())
            && let Some(consumer) = consumers.pop()
        {
            let Some(settings) = self.settings.remove(&consumer) else { continue };
            self.changed_consumers.remove(&consumer);
            self.settings_bytes -= settings_bytes(&settings);
            // A file that could not be used would no longer show as a gap.
            self.counts.overflowed += u64::from(consumers.len() < needed || !settings.problems.is_empty());
        }
    }
}

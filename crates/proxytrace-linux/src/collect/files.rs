//! Reads the node's files again when they may have changed, and reports what has changed.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    time::{Duration, Instant},
};

use hashlink::LruCache;
use proxytrace_core::{
    event::{Consumer, Event, Node, Problem, Settings},
    proxy::Variables,
    target::Host,
};
use proxytrace_sources::node::Survey;

const ROUTINE_INTERVAL: Duration = Duration::from_secs(2);
/// The model always keeps this many consumers.
const MAX_CONSUMERS: usize = 1024;
const MAX_PROXY_NAMES: usize = 512;
/// An urgent read waits for this many times as long as the last read took.
const URGENT_PAUSE_FACTOR: u32 = 4;

/// Why the files should be read again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReadNeed {
    None,
    /// There was traffic since the last read.
    Routine,
    /// Something appeared whose files a finding may need.
    Urgent,
}

pub struct NodeFiles {
    pub survey: Survey,
    node: Option<Node>,
    settings: HashMap<Consumer, Settings>,
    proxy_names: LruCache<Host, ()>,
    need: ReadNeed,
    read_at: Instant,
    read_took: Duration,
    /// Routine reading takes at most `1 / share` of the time.
    pub share: u32,
}

impl NodeFiles {
    pub fn new(survey: Survey) -> Self {
        Self {
            survey,
            node: None,
            settings: HashMap::new(),
            proxy_names: LruCache::new(MAX_PROXY_NAMES),
            need: ReadNeed::None,
            read_at: Instant::now(),
            read_took: Duration::ZERO,
            share: 100,
        }
    }

    pub fn notice_activity(&mut self) {
        self.need = self.need.max(ReadNeed::Routine);
    }

    pub fn request_urgent_read(&mut self) {
        self.need = ReadNeed::Urgent;
    }

    pub fn notice_proxies(&mut self, variables: &Variables) {
        for proxy in variables.proxies().filter_map(|(_, url)| url.target) {
            self.proxy_names.insert(proxy.host, ());
        }
    }

    pub fn is_urgent(&self) -> bool {
        self.need == ReadNeed::Urgent
    }

    /// An idle node is never read again, and slow files are read less often.
    pub fn is_due(&self) -> bool {
        let age = self.read_at.elapsed();
        match self.need {
            ReadNeed::None => false,
            ReadNeed::Routine => age >= ROUTINE_INTERVAL.max(self.read_took * self.share),
            ReadNeed::Urgent => age >= self.read_took * URGENT_PAUSE_FACTOR,
        }
    }

    /// Returns `/etc/hosts`, which names peers but is not recorded.
    pub fn read(&mut self, events: &mut Vec<Event>) -> Vec<(IpAddr, Vec<Host>)> {
        let began = Instant::now();
        let mut reading = self.survey.read();
        // A backup beside a manifest names the same pod.
        let mut distinct = HashSet::new();
        reading.settings.retain(|settings| distinct.insert(settings.consumer.clone()));
        reading.node.problems.extend(cut_to_limit(&mut reading.settings, &self.settings));
        self.report_settings(reading.settings, events);
        // A proxy's name goes first, so that dials to its address are given that name.
        for (_, names) in &mut reading.hosts {
            names.sort_by_key(|name| !self.proxy_names.contains_key(name));
            reading.node.static_names.extend(names.iter().filter(|name| self.proxy_names.contains_key(name)).cloned());
        }
        if self.node.as_ref() != Some(&reading.node) {
            events.push(Event::Node(reading.node.clone()));
            self.node = Some(reading.node);
        }
        self.need = ReadNeed::None;
        self.read_at = Instant::now();
        self.read_took = began.elapsed();
        reading.hosts
    }

    /// Reports each consumer whose settings are new, have changed or are gone.
    fn report_settings(&mut self, current: Vec<Settings>, events: &mut Vec<Event>) {
        let mut earlier = std::mem::take(&mut self.settings);
        for settings in current {
            if earlier.remove(&settings.consumer).as_ref() != Some(&settings) {
                self.notice_proxies(&settings.variables());
                events.push(Event::Settings(settings.clone()));
            }
            self.settings.insert(settings.consumer.clone(), settings);
        }
        // A file that was deleted is no evidence any more. But the survey also stops reading a unit that has long been
        // idle, and that unit's settings still hold.
        let mut gone: Vec<Consumer> = earlier.into_keys().filter(|consumer| self.survey.reads(consumer)).collect();
        gone.sort();
        events.extend(gone.into_iter().map(|consumer| Event::Settings(Settings::new(consumer))));
    }
}

/// Leaves out the consumers past the limit, first those that set nothing. Returns a problem if that hides anything.
fn cut_to_limit(all: &mut Vec<Settings>, known: &HashMap<Consumer, Settings>) -> Option<Problem> {
    if all.len() <= MAX_CONSUMERS {
        return None;
    }
    all.sort_by_key(|settings| (first_path(settings).is_none(), !known.contains_key(&settings.consumer)));
    let left_out = all.split_off(MAX_CONSUMERS);
    let path = left_out.iter().find_map(first_path)?;
    Some(Problem::new(path, format!("more than {MAX_CONSUMERS} units, pods and jobs have proxy settings")))
}

fn first_path(settings: &Settings) -> Option<&str> {
    let of_lines = settings.assignments.iter().map(|line| line.path.as_str());
    of_lines.chain(settings.problems.iter().map(|problem| problem.path.as_str())).next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proxytrace_core::event::ConsumerKind;

    #[test]
    fn consumers_past_the_limit_are_a_problem_unless_they_set_nothing() {
        let job = |number: usize, has_content: bool| {
            let mut job = Settings::new(Consumer { kind: ConsumerKind::CronJob, name: number.to_string(), root: None });
            if has_content {
                job.problems.push(Problem::new(format!("/etc/cron.d/{number}"), "it is odd"));
            }
            job
        };
        let mut few: Vec<Settings> = (0..2000).map(|number| job(number, number == 1999)).collect();
        assert_eq!(cut_to_limit(&mut few, &HashMap::new()), None);
        assert_eq!((few.len(), &*few[0].consumer.name), (MAX_CONSUMERS, "1999"));
        let mut many: Vec<Settings> = (0..2000).map(|number| job(number, true)).collect();
        assert_eq!(cut_to_limit(&mut many, &HashMap::new()).unwrap().path, "/etc/cron.d/1024");
    }
}

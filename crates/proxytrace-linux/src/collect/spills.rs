//! A file whose reader cuts a URL inside its password hands processes a piece of that as the proxy's host.

use foldhash::HashSet;
use hashlink::LinkedHashSet;
use proxytrace_core::{
    event::{Event, Settings},
    proxy::{Purpose, Variable, Variables, login},
    target::Host,
};

const MAX_HOSTS: usize = 256;

/// Masks those pieces in processes' variables, and in the names that they ask for.
#[derive(Default)]
pub struct Spills {
    /// The variables that some file sets to such a URL, in lower case.
    names: HashSet<String>,
    /// The least recently described comes first.
    hosts: LinkedHashSet<Host>,
}

impl Spills {
    pub fn learn(&mut self, settings: &Settings) {
        let variables = settings.assignments.iter().map(|line| &line.variable);
        let cut = variables
            .filter(|variable| !variable.is_key())
            .filter(|variable| variable.purpose() == Purpose::Proxy && variable.value() == login::MASK);
        self.names.extend(cut.map(|variable| variable.name().to_ascii_lowercase()));
    }

    /// The settings among these events count for all of them.
    pub fn mask(&mut self, events: &mut [Event]) {
        for event in events.iter() {
            if let Event::Settings(settings) = event {
                self.learn(settings);
            }
        }
        if self.names.is_empty() {
            return;
        }
        for event in events {
            match event {
                Event::Process(process) => self.mask_variables(&mut process.environment.variables),
                Event::Options(options) => {
                    options.dropped.iter_mut().chain([&mut options.shell]).for_each(|own| self.mask_variables(own));
                }
                Event::Lookup(lookup) => self.mask_name(&mut lookup.name),
                Event::Connection(connection) => connection.name.iter_mut().for_each(|name| self.mask_name(name)),
                Event::Existing(existing) => existing.name.iter_mut().for_each(|name| self.mask_name(name)),
                _ => {}
            }
        }
    }

    pub fn mask_variables(&mut self, variables: &mut Variables) {
        let is_cut = |variable: &&Variable| {
            self.names.contains(&variable.name().to_ascii_lowercase()) && login::may_be_cut(variable.value())
        };
        let cut: Vec<Variable> = variables.iter().filter(is_cut).cloned().collect();
        for variable in cut {
            self.hosts.extend(variable.url().and_then(|url| url.target).map(|target| target.host));
            if self.hosts.len() > MAX_HOSTS {
                self.hosts.pop_front();
            }
            variables.set(variable.with_value(login::MASK));
        }
    }

    fn mask_name(&self, name: &mut Host) {
        // A search domain may have been appended.
        let asked = name.name().unwrap_or_default();
        let starts_it =
            |piece: &str| asked.strip_prefix(piece).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if self.hosts.iter().filter_map(Host::name).any(starts_it) {
            *name = Host::new(login::MASK);
        }
    }
}

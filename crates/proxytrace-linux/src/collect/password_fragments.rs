//! Masks the pieces of a password that a process takes for its proxy's host.
//!
//! A process gets such a piece when the reader of a file cuts a URL inside the password.

use foldhash::HashSet;
use hashlink::LinkedHashSet;
use proxytrace_core::{
    event::{Event, Settings},
    proxy::{Purpose, Variable, Variables, login},
    target::Host,
};

const MAX_HOSTS: usize = 256;

/// Masks the pieces in the variables of processes, and in the names that they look up.
#[derive(Default)]
pub struct PasswordFragments {
    /// The variables that some file sets to a URL that is cut, in lower case.
    cut_variables: HashSet<String>,
    /// The hosts in the values that were masked. The least recently described comes first.
    hosts: LinkedHashSet<Host>,
}

impl PasswordFragments {
    pub fn learn(&mut self, settings: &Settings) {
        for line in &settings.assignments {
            let variable = &line.variable;
            let is_proxy_variable = !variable.is_key() && variable.purpose() == Purpose::Proxy;
            if is_proxy_variable && variable.value() == login::MASK {
                self.cut_variables.insert(variable.name().to_ascii_lowercase());
            }
        }
    }

    /// Learns from all the settings among these events before it masks any event.
    pub fn mask(&mut self, events: &mut [Event]) {
        for event in events.iter() {
            if let Event::Settings(settings) = event {
                self.learn(settings);
            }
        }
        if self.cut_variables.is_empty() {
            return;
        }
        for event in events {
            match event {
                Event::Process(process) => self.mask_variables(&mut process.environment.variables),
                Event::Options(options) => {
                    for variables in options.dropped.iter_mut().chain([&mut options.shell]) {
                        self.mask_variables(variables);
                    }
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
            self.cut_variables.contains(&variable.name().to_ascii_lowercase()) && login::may_be_cut(variable.value())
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
        let starts_name =
            |piece: &str| asked.strip_prefix(piece).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        if self.hosts.iter().filter_map(Host::name).any(starts_name) {
            *name = Host::new(login::MASK);
        }
    }
}

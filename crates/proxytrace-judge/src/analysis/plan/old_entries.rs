//! Collects the entries of the lists that a fix replaces, so that the new list loses none of them.

use proxytrace_core::proxy::{NoProxyList, Purpose, Variable, list, login::MASK, value::split_entries};

use super::{fix::Caveat, request::FixRequest};
use crate::analysis::{
    actors::{Actor, ActorLine},
    context::Context,
};

/// What the old lists hold.
#[derive(Default)]
pub struct OldEntries {
    pub list: NoProxyList,
    /// The words that are not valid entries, and are written back unchanged.
    pub kept_words: Vec<String>,
    pub caveats: Vec<Caveat>,
}

impl OldEntries {
    /// Adds the entries of every list that the request replaces or makes use of.
    pub fn add(&mut self, context: &Context, request: &FixRequest) {
        let actor = request.actor;
        if actor.comes_from_files() && actor.effective_lines(Purpose::Exemptions).next().is_some() {
            self.add_effective_lines(actor);
        } else {
            self.add_variables(actor);
        }
        self.add_dropped_entries(request);
        self.add_entries_in_use(context, actor);
        self.add_blamed_lines(request);
        self.add_keys(actor);
        // What the node exempts from this proxy is likely to be inside the company.
        if request.adds_any_proxy()
            && !actor.has_proxy()
            && let Some(known) = context.proxies.for_use_by(actor)
        {
            self.list.extend(&known.list);
        }
    }

    fn add_effective_lines(&mut self, actor: &Actor) {
        for line in actor.effective_lines(Purpose::Exemptions) {
            if let Some(caveat) = Caveat::for_garbled_value(&line.variable, Some(line.assignment)) {
                self.add_caveat(caveat);
                continue;
            }
            let value = line.variable.value();
            self.list.extend(value);
            if line.assignment.uncertain {
                // The edit itself keeps the pieces that the line's reader expands.
                let known = split_entries(value).known;
                self.keep_words(&known.join(","));
            } else {
                self.keep_words(value);
            }
        }
    }

    fn add_variables(&mut self, actor: &Actor) {
        for list in actor.variables.spellings("no_proxy") {
            if let Some(caveat) = Caveat::for_garbled_value(list, None) {
                self.add_caveat(caveat);
                continue;
            }
            self.list.extend(list.value());
            self.keep_words(list.value());
        }
    }

    fn add_blamed_lines(&mut self, request: &FixRequest) {
        for line in request.blamed_lines() {
            if line.variable.purpose() == Purpose::Exemptions && line.variable.garble().is_none() {
                let known = split_entries(line.variable.value()).known;
                self.list.extend(&known.join(","));
            }
        }
    }

    /// Even a key that the program does not read shows what its author meant to exempt.
    fn add_keys(&mut self, actor: &Actor) {
        for key in actor.variables.iter().filter(|key| key.is_key() && key.purpose() == Purpose::Exemptions) {
            if let Some(caveat) = Caveat::for_garbled_value(key, actor.origin(key)) {
                self.add_caveat(caveat);
                continue;
            }
            self.list.extend(key.value());
            self.warn_of_lost_words(key.value());
        }
    }

    /// Adds the entries that a reader cut off at a space, since the edit replaces those too.
    /// For a new proxy, also adds the entries of a list that was dropped together with its proxy.
    fn add_dropped_entries(&mut self, request: &FixRequest) {
        let actor = request.actor;
        if !actor.comes_from_files() {
            return;
        }
        let is_dropped = |line: &&ActorLine| line.assignment.dropped.is_some() && !line.assignment.cancelled;
        for line in actor.lines(Purpose::Exemptions).filter(is_dropped) {
            let mut effective = actor.effective_lines(Purpose::Exemptions);
            let is_split = effective.any(|kept| kept.has_same_start(line.assignment));
            if is_split && let Some(caveat) = Caveat::for_garbled_value(&line.variable, Some(line.assignment)) {
                self.add_caveat(caveat);
            } else if is_split {
                self.list.extend(line.variable.value());
                self.keep_words(line.variable.value());
            } else if request.adds_proxy() && line.variable.garble().is_none() {
                self.list.extend(line.variable.value());
            }
        }
    }

    /// A process may still run with entries that its files have lost.
    fn add_entries_in_use(&mut self, context: &Context, actor: &Actor) {
        if let Some(variables) = &actor.running_with
            && !actor.is_daemon()
        {
            for list in variables.spellings("no_proxy").filter(|list| is_reusable(list)) {
                self.list.extend(list.value());
            }
        }
        let Some(settings) = actor.settings else { return };
        let is_running_daemon = |other: &&Actor| {
            let has_same_files = other.settings.is_some_and(|own| own.consumer == settings.consumer);
            has_same_files && other.is_running() && other.is_daemon()
        };
        let Some(daemon) = context.actors.iter().filter(is_running_daemon).max_by_key(|other| other.order()) else {
            return;
        };
        // A supervisor adds entries of its own to the list that it passes on.
        if daemon.is_in_unit_that_extends_list() || daemon.has_login_files() {
            return;
        }
        for list in daemon.variables.spellings("no_proxy") {
            let is_in_files = daemon.effective_lines(Purpose::Exemptions).any(|line| line.gives(list));
            if !is_in_files && is_reusable(list) {
                self.list.extend(list.value());
            }
        }
    }

    /// Keeps the words of a list that are not valid entries. Only their author knows what they were meant to be.
    fn keep_words(&mut self, value: &str) {
        for word in list::not_understood(value).into_iter().filter(|word| can_be_written(word)) {
            if !self.kept_words.iter().any(|kept| kept == word) {
                self.kept_words.push(word.to_owned());
                self.add_caveat(Caveat::KeepsEntry(word.to_owned()));
            }
        }
        self.warn_of_lost_words(value);
    }

    fn warn_of_lost_words(&mut self, value: &str) {
        for word in list::not_understood(value).into_iter().filter(|word| !can_be_written(word)) {
            self.add_caveat(Caveat::CannotKeepEntry(word.to_owned()));
        }
    }

    fn add_caveat(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }
}

/// Whether the list is undamaged and names hosts, as opposed to a `*` that exempts everything.
fn is_reusable(list: &Variable) -> bool {
    list.value() != "*" && list.garble().is_none()
}

/// Whether the word has no masked part, and is safe to write.
fn can_be_written(word: &str) -> bool {
    !word.contains(MASK) && has_plain_characters(word)
}

/// Whether the word has only characters that mean the same to every file's reader.
pub fn has_plain_characters(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:/[]*".contains(c))
}

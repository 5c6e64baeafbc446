//! Decides whose settings a fix changes: the accused actors', and the copies that would bring the mistake back.

use proxytrace_core::{
    catalog::ProgramRole,
    event::Assignment,
    proxy::{Purpose, Variable},
};

use crate::analysis::{
    actors::Actor,
    attempts::Attempt,
    causes::Remedy,
    context::Context,
    mistakes::{FaultGroup, Mistake},
};

/// One remedy for one actor.
pub struct FixRequest<'a> {
    pub actor: &'a Actor<'a>,
    pub remedy: Remedy<'a>,
    /// `None` for an actor that only holds a copy of the accused's setting.
    pub group: Option<&'a FaultGroup<'a>>,
    /// The restart or the corrected URL would send the proxy a host that works direct, so the list must grow first.
    pub needs_exemptions: bool,
}

impl<'a> FixRequest<'a> {
    /// A request without a group.
    pub fn new(actor: &'a Actor<'a>, remedy: Remedy<'a>) -> Self {
        Self { actor, remedy, group: None, needs_exemptions: false }
    }

    /// The attempts that the request is meant to repair.
    pub fn accused(&self) -> impl Iterator<Item = &'a Attempt<'a>> {
        self.group.into_iter().flat_map(FaultGroup::attempts)
    }

    /// The lines that the group's root cause names.
    pub fn blamed_lines(&self) -> &'a [&'a Assignment] {
        self.group.map_or(&[], |group| &group.cause.lines)
    }

    /// Whether traffic has shown the fault.
    pub fn was_observed(&self) -> bool {
        self.group.is_some_and(|group| !group.identity.is_predicted)
    }

    /// Whether one of its accused attempts failed.
    pub fn has_failed(&self) -> bool {
        self.accused().any(|attempt| attempt.has_failed())
    }

    /// Whether the request sets `NO_PROXY`.
    pub fn sets_list(&self) -> bool {
        self.needs_exemptions || matches!(self.remedy, Remedy::Exempt | Remedy::Unexempt(_) | Remedy::AddProxy(_))
    }

    /// Whether the request sets a list for a process whose present list is known from neither environment nor files.
    pub fn would_replace_unread_list(&self) -> bool {
        let actor = self.actor;
        if !self.sets_list() || !actor.is_running() || actor.process.environment.is_whole() {
            return false;
        }
        if !actor.comes_from_files() {
            return true;
        }
        let has_own_files = actor.has_own_files();
        let files_tell_all = has_own_files && !actor.has_proxy_from_elsewhere();
        !files_tell_all && actor.effective_lines(Purpose::Exemptions).next().is_none()
    }

    /// Whether the request needs the new list, for `NO_PROXY` or for a key.
    pub fn needs_list(&self) -> bool {
        self.sets_list()
            || matches!(self.remedy, Remedy::SetKeys { exempts: Some(tool), .. } if tool.list_key().is_some())
    }

    /// Whether the request gives its actor a proxy in a key.
    pub fn adds_proxy_key(&self) -> bool {
        matches!(&self.remedy, Remedy::SetKeys { keys, .. } if keys.iter().any(|key| key.url().is_some()))
    }

    /// Whether the request gives its actor a proxy in the variables.
    pub fn adds_proxy(&self) -> bool {
        matches!(self.remedy, Remedy::AddProxy(_))
    }

    /// Whether the request gives its actor a proxy, in the variables or in a key.
    pub fn adds_any_proxy(&self) -> bool {
        self.adds_proxy() || self.adds_proxy_key()
    }

    /// Whether `other` would get the new values too.
    pub fn affects(&self, other: &Actor) -> bool {
        if other.owner == self.actor.owner {
            return true;
        }
        if matches!(self.remedy, Remedy::SetKeys { .. }) {
            let own = &self.actor.process.own_settings.lines;
            return other.process.own_settings.lines.iter().any(|line| own.contains(line));
        }
        let (Some(own), Some(others)) = (self.actor.settings, other.settings) else { return false };
        let shares_line = || {
            let mut lines = self.actor.effective_lines(Purpose::Exemptions);
            lines.any(|line| other.effective_lines(Purpose::Exemptions).any(|other| other.is_at(line.assignment)))
        };
        // A new proxy goes into the actor's own files only.
        let shares_files = own.consumer == others.consumer || (!self.adds_proxy() && shares_line());
        shares_files && self.actor.comes_from_files() && other.comes_from_files()
    }
}

/// The requests that together mend this mistake.
pub fn of<'a>(context: &Context<'a>, mistake: &'a Mistake<'a>) -> Vec<FixRequest<'a>> {
    let mut requests: Vec<FixRequest> = Vec::new();
    for group in &mistake.groups {
        let remedy = group.cause.remedy.clone();
        if !matches!(remedy, Remedy::None) {
            requests.push(FixRequest { group: Some(group), ..FixRequest::new(group.actor(), remedy) });
        }
    }
    let mut copies: Vec<FixRequest> = Vec::new();
    for holder in context.actors.iter().filter(|actor| actor.is_daemon() || actor.is_login_shell()) {
        let is_covered = |request: &FixRequest| is_same_consumer(request.actor, holder);
        if requests.iter().chain(&copies).any(is_covered) {
            continue;
        }
        if let Some(original) = requests.iter().find(|request| has_copy(context, holder, request)) {
            copies.push(FixRequest::new(holder, original.remedy.clone()));
        }
    }
    requests.extend(copies);
    // The profile, from which the copies were made, comes right after the leading request.
    if let Some((_, rest)) = requests.split_first_mut() {
        rest.sort_by_key(|request| !request.actor.has_login_files());
    }
    requests
}

fn is_same_consumer(first: &Actor, second: &Actor) -> bool {
    let is_same = first.settings.zip(second.settings).is_some_and(|(first, second)| first.consumer == second.consumer);
    is_same && first.comes_from_files()
}

/// Whether `holder`'s files have the setting that `request` changes, and must change with it.
fn has_copy(context: &Context, holder: &Actor, request: &FixRequest) -> bool {
    let actor = request.actor;
    if holder.is_spec() || holder.process.root != actor.process.root || !holder.comes_from_files() {
        return false;
    }
    match &request.remedy {
        // A URL that is wrong is wrong for everyone.
        Remedy::Rewrite { old, .. } => !old.is_key() && actor.origin(old).is_some() && has_line_for(holder, old),
        // Another unit's list may be right for it, and stays.
        // The installer's copies must change together, or an upgrade would make them differ.
        Remedy::Exempt => {
            shares_installers_list(context, holder) && has_installers_list(actor) && has_same_list(holder, actor)
        }
        _ => false,
    }
}

/// Whether the holder is the login shell that the installer copies its list from, or a manifest that it copies it to.
fn shares_installers_list(context: &Context, holder: &Actor) -> bool {
    if holder.is_login_shell() {
        return context.distribution.shell_copied_by.is_some();
    }
    holder.program.role == ProgramRole::ControlPlane && holder.is_static_pod()
}

/// Whether the actor is an installer, or got its list from one.
fn has_installers_list(actor: &Actor) -> bool {
    match actor.program.role {
        ProgramRole::ControlPlane => actor.is_static_pod(),
        ProgramRole::AddOn => actor.is_daemon(),
        ProgramRole::Installer => actor.comes_from_files(),
        _ => false,
    }
}

fn has_same_list(holder: &Actor, actor: &Actor) -> bool {
    let mut lists = actor.variables.spellings("no_proxy").peekable();
    if lists.peek().is_some() {
        return lists.any(|list| has_line_for(holder, list));
    }
    let has_no_list = holder.effective_lines(Purpose::Exemptions).next().is_none();
    has_no_list && actor.proxies.iter().any(|setting| has_line_for(holder, &setting.variable))
}

/// Whether an effective line sets this value. An empty value does not count, as that match would be a guess.
fn has_line_for(holder: &Actor, variable: &Variable) -> bool {
    let mut lines = holder.effective_lines(variable.purpose());
    lines.any(|line| line.gives(variable) && !line.variable.value().is_empty())
}

//! What `fix` plans from: a trace, an audit, or the wish for a proxy.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use proxytrace_core::{
    catalog,
    event::{Event, Mode, Options, Settings},
    target::Target,
    text::{distinct, shell_word},
};
use proxytrace_judge::{
    analysis::{gaps::Subject, plan::Wish},
    diagnose::diagnose,
    model::Model,
    repair::{self, Repair},
    trace::{self, Loader},
};
use proxytrace_sources::node::{Survey, lens::Lens};

use super::{
    leftovers,
    proxy::{self, NewProxy},
};
use crate::{
    apply::{self, Draft},
    cli::args::Fix,
};

pub struct Plan {
    #[cfg(feature = "node")]
    pub survey: Survey,
    /// The audit of what `survey` reads.
    pub here: Model,
    pub repairs: Vec<Repair>,
    pub drafts: Vec<Draft>,
    /// Where a fault could be hiding.
    pub doubts: Vec<String>,
    /// The faults that the new files will have, though no repair is left for them.
    pub remaining: Vec<String>,
    /// The faults that the files had before a new proxy, which is no plan to mend them.
    pub unrelated: Vec<String>,
}

impl Plan {
    /// `here` is the audit of what `survey` reads.
    pub fn new(args: &Fix, mut survey: Survey, mut here: Model) -> Result<Self> {
        let proxy = args.proxy.as_deref().map(|url| NewProxy::new(url, args.apply)).transpose()?;
        if let Some(proxy) = proxy {
            let doubts = unread_files(&here);
            let (mut repairs, old) = for_proxy(args, proxy, &mut survey, &mut here)?;
            let drafts = apply::drafts(&mut survey, &mut repairs);
            // A line that has the proxy already needs nothing, unless its daemon lacks it.
            repairs.retain(|repair| !repair.is_automatic() || has_draft(repair, &drafts) || is_outdated(&here, repair));
            repairs.extend(leftovers::old_mentions(&mut survey, &old, &drafts));
            let before = faults_after(&mut survey, &here, &[]);
            let after = distinct(faults_after(&mut survey, &here, &drafts));
            let (unrelated, remaining) = after.into_iter().partition(|title| before.contains(title));
            return Ok(Self {
                #[cfg(feature = "node")]
                survey,
                here,
                repairs,
                drafts,
                doubts,
                remaining,
                unrelated,
            });
        }
        let trace = args.trace.as_deref().map(|path| load(args, path, &here)).transpose()?;
        let judged = trace.as_ref().unwrap_or(&here);
        let doubts = doubts_of(judged);
        let mut repairs = repair::of_mistakes(judged);
        if let Some(trace) = &trace {
            apply::check_repairs(trace, &here, &mut survey, &mut repairs)?;
        }
        apply::protect_logins(&survey.root, &here, &mut repairs);
        let drafts = apply::drafts(&mut survey, &mut repairs);
        let remaining = remaining(&mut survey, judged, &repairs, &drafts);
        Ok(Self {
            #[cfg(feature = "node")]
            survey,
            here,
            repairs,
            drafts,
            doubts,
            remaining,
            unrelated: Vec::new(),
        })
    }

    /// Whether a unit that the plan restarts runs with other values than its files have.
    pub fn has_outdated_unit(&self) -> bool {
        self.repairs.iter().any(|repair| is_outdated(&self.here, repair))
    }

    /// The units to restart, in order, and whether this run changes the files of each.
    pub fn units(&self) -> Vec<(String, bool)> {
        let automatic = || self.repairs.iter().filter(|repair| repair.is_automatic());
        let is_edited =
            |unit: &String| automatic().any(|repair| repair.units.contains(unit) && has_draft(repair, &self.drafts));
        let mut units = distinct(automatic().flat_map(|repair| &repair.units));
        units.sort_by_key(|unit| catalog::units().position(|known| known.name == *unit).unwrap_or(usize::MAX));
        units.into_iter().map(|unit| (unit.clone(), is_edited(unit))).collect()
    }

    pub fn unit_commands(&self) -> Vec<String> {
        unit_commands(&self.units(), self.drafts.iter().flat_map(|draft| &draft.paths))
    }

    pub fn cluster_commands(&self) -> Vec<String> {
        let automatic = self.repairs.iter().filter(|repair| repair.is_automatic());
        distinct(automatic.flat_map(|repair| repair.cluster_commands.clone()))
    }
}

/// systemd must read a changed file again, though no unit may need a restart.
pub fn unit_commands<'a>(units: &[(String, bool)], mut paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    if units.is_empty() && !paths.any(|path| path.contains("/systemd/")) {
        return Vec::new();
    }
    let restarts = units.iter().map(|(unit, _)| format!("systemctl try-restart {}", shell_word(unit)));
    ["systemctl daemon-reload".to_owned()].into_iter().chain(restarts).collect()
}

fn has_draft(repair: &Repair, drafts: &[Draft]) -> bool {
    let mut paths = repair.writes.iter().map(|write| &write.path).chain(repair.companion.iter().map(|(path, _)| path));
    paths.any(|path| drafts.iter().any(|draft| draft.paths.contains(path)))
}

fn is_outdated(here: &Model, repair: &Repair) -> bool {
    let daemons = here.processes().filter(|process| catalog::program(&process.name).is_daemon());
    let mut own = daemons.filter(|process| process.unit.as_ref().is_some_and(|unit| repair.units.contains(unit)));
    own.any(|process| !repair::outdated_lines(here, process).is_empty())
}

/// An audit of these files alone, on the node of `model`.
pub fn of_files(model: &Model, settings: Vec<Settings>) -> Model {
    let options = Options { mode: Mode::Audit, overrides: model.options.overrides.clone(), ..Options::default() };
    let mut events = vec![Event::Options(options), Event::Node(model.node.clone())];
    events.extend(settings.into_iter().map(Event::Settings));
    events.push(Event::End(Default::default()));
    events.into_iter().collect()
}

/// Judges the files as they will be: a fix may mend only a part of its fault, or bring another to light.
fn remaining(survey: &mut Survey, judged: &Model, repairs: &[Repair], drafts: &[Draft]) -> Vec<String> {
    if drafts.is_empty() {
        return Vec::new();
    }
    let before = faults_after(survey, judged, &[]);
    let mut after = faults_after(survey, judged, drafts);
    after.retain(|title| match repairs.iter().find(|repair| repair.title == *title) {
        Some(repair) => repair.is_automatic(),
        None => !before.contains(title),
    });
    distinct(after)
}

/// The title of each fault that the files have with these drafts.
fn faults_after(survey: &mut Survey, judged: &Model, drafts: &[Draft]) -> Vec<String> {
    if !drafts.is_empty() {
        survey.root.lens = apply::lens_of(drafts);
    }
    let all = repair::of_mistakes(&of_files(judged, survey.read().settings));
    survey.root.lens = Lens::default();
    all.into_iter().filter(|repair| !repair.is_remark).map(|repair| repair.title).collect()
}

/// Each may still name the old proxy.
fn unread_files(model: &Model) -> Vec<String> {
    let account = diagnose(model).account;
    account
        .gaps()
        .iter()
        .filter(|gap| matches!(gap.subject(), Some(Subject::File(_))))
        .map(ToString::to_string)
        .collect()
}

fn doubts_of(model: &Model) -> Vec<String> {
    diagnose(model).account.gaps().iter().map(ToString::to_string).collect()
}

/// This node's recording, from a trace that may hold several.
fn load(args: &Fix, path: &Path, here: &Model) -> Result<Model> {
    let loaded = Loader::new(args.cluster.overrides()).load(trace::open(path)?, |_, _| {});
    let mut recordings = loaded.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(!recordings.is_empty(), "{} holds no recording", path.display());
    let own = recordings.iter().rposition(|recording| apply::check_node(&recording.model, here).is_ok());
    let mut model = recordings.swap_remove(own.unwrap_or(0)).model;
    apply::check_node(&model, here)?;
    // The routes to keep are those that the files name now.
    model.node.mirrors.clone_from(&here.node.mirrors);
    Ok(model)
}

/// The repairs, and the proxies that they replace.
fn for_proxy(args: &Fix, proxy: NewProxy, survey: &mut Survey, here: &mut Model) -> Result<(Vec<Repair>, Vec<Target>)> {
    let overrides = here.options.overrides.clone();
    let has_ranges = args.config.is_some() || overrides != Default::default();
    // The files are what is set up, whatever this shell has.
    here.add(Event::Options(Options { mode: Mode::Audit, overrides, ..Options::default() }));
    for settings in survey.read_for_setup() {
        here.add(Event::Settings(settings));
    }
    let old = proxy::old_proxies(args, here, &proxy.url)?;
    let wish = Wish { url: proxy.url, has_login: proxy.login.is_some(), old, has_ranges };
    let mut repairs = repair::of_wish(here, &wish);
    leftovers::leave_unusable(&wish.url, &mut repairs);
    apply::protect_logins(&survey.root, here, &mut repairs);
    if let Some(login) = &proxy.login {
        apply::add_login(&survey.root, here, login, &mut repairs);
    }
    Ok((repairs, wish.old))
}

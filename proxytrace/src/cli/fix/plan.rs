//! What `fix` plans from: a trace, an audit, or the wish for a proxy.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::proxy::NewProxy;
use crate::{
    analysis::plan::setup::Wish,
    apply::{self, Draft},
    catalog,
    cli::args::Fix,
    diagnose::{
        diagnose,
        repairs::{self, Repair},
    },
    event::{Event, Options},
    model::Model,
    node::Survey,
    settings::{Files, yaml},
    text::{distinct, shell_word},
    trace::{self, Loader},
};

pub struct Plan {
    pub survey: Survey,
    pub repairs: Vec<Repair>,
    pub drafts: Vec<Draft>,
    /// Where a fault could be hiding.
    pub doubts: Vec<String>,
}

impl Plan {
    /// `here` is the audit of what `survey` reads.
    pub fn new(args: &Fix, mut survey: Survey, mut here: Model) -> Result<Self> {
        let proxy = args.proxy.as_deref().map(|url| NewProxy::new(url, args.apply)).transpose()?;
        let mut doubts = Vec::new();
        let mut repairs = match (&args.trace, proxy) {
            (_, Some(proxy)) => for_proxy(args, proxy, &mut survey, &mut here),
            (Some(path), None) => {
                let trace = load(args, path, &here)?;
                doubts = doubts_of(&trace);
                let mut repairs = repairs::of_mistakes(&trace);
                apply::check_repairs(&trace, &here, &mut survey, &mut repairs)?;
                repairs
            }
            (None, None) => {
                doubts = doubts_of(&here);
                repairs::of_mistakes(&here)
            }
        };
        let drafts = apply::drafts(&mut survey, &mut repairs);
        if args.proxy.is_some() {
            // A line that has the proxy already needs nothing.
            repairs.retain(|repair| !repair.is_automatic() || has_draft(repair, &drafts));
        }
        Ok(Self { survey, repairs, drafts, doubts })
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
    repair.writes.iter().any(|write| drafts.iter().any(|draft| draft.paths.contains(&write.path)))
}

fn doubts_of(model: &Model) -> Vec<String> {
    diagnose(model).account.gaps().iter().map(ToString::to_string).collect()
}

pub fn notice_config(survey: &mut Survey, path: &Path) -> Result<()> {
    let path = std::path::absolute(path)?.to_string_lossy().into_owned();
    let cannot_use = |reason: &str| {
        anyhow::anyhow!("cannot use {path}: {reason}\nhelp: give --config the file that `kubeadm init` will get")
    };
    let file = survey.root.read(&path).map_err(|problem| cannot_use(&problem.reason))?;
    let documents = yaml::parse(&file.ok_or_else(|| cannot_use("there is no such file"))?.text)
        .map_err(|reason| cannot_use(&reason))?;
    if !documents
        .iter()
        .any(|document| document.text_at(&[catalog::objects::KIND]).is_some_and(|kind| kind.ends_with("Configuration")))
    {
        return Err(cannot_use("it has no ClusterConfiguration, InitConfiguration or JoinConfiguration"));
    }
    survey.notice_config(&path);
    Ok(())
}

/// This node's recording, from a trace that may hold several.
fn load(args: &Fix, path: &Path, here: &Model) -> Result<Model> {
    let loaded = Loader::new(args.cluster.overrides()).load(trace::open(path)?, |_, _| {});
    let mut recordings = loaded.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(!recordings.is_empty(), "{} holds no recording", path.display());
    let own = recordings.iter().rposition(|recording| apply::check_node(&recording.model, here).is_ok());
    let model = recordings.swap_remove(own.unwrap_or(0)).model;
    apply::check_node(&model, here).map(|()| model)
}

fn for_proxy(args: &Fix, proxy: NewProxy, survey: &mut Survey, here: &mut Model) -> Vec<Repair> {
    let overrides = here.options.overrides.clone();
    let has_ranges = args.config.is_some() || overrides != Default::default();
    // The files are what is set up, whatever this shell has.
    here.add(Event::Options(Options { audit_only: true, overrides, ..Options::default() }));
    for settings in survey.read_for_setup() {
        here.add(Event::Settings(settings));
    }
    let mut repairs = repairs::of_wish(here, &Wish { url: proxy.url.clone(), has_ranges });
    for write in repairs.iter_mut().flat_map(|repair| &mut repair.writes) {
        write.new.value = proxy.with_login(&write.new.value);
    }
    repairs
}

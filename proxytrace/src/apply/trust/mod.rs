//! Drafts the files that give the node's consumers an authority, and audits the node as they will leave it.

mod anchors;
mod bundles;
mod commands;
mod drafter;
mod named_bundles;
mod request;
mod starters;

#[cfg(feature = "node")]
pub use anchors::{DEBIAN_LIST, check_anchors};
#[cfg(feature = "node")]
pub use bundles::is_damaged;
#[cfg(feature = "node")]
pub use commands::{command_path, find_command};
use drafter::Drafter;
use proxytrace_core::{
    catalog,
    event::{Authority, TrustAudit},
};
use proxytrace_judge::{
    model::Model,
    repair::{
        Obstacle, Repair, RepairKind, TrustObstacle,
        trust::{self, Task, TrustRepairs},
    },
};
use proxytrace_sources::{
    node::{Root, Survey},
    settings::profile,
    trust::Certificate,
};
pub use request::TrustRequest;

use super::{draft::Drafts, store_update::StoreUpdate};

/// The part of a plan that gives the authorities.
pub struct TrustPlan {
    request: TrustRequest,
    tasks: Vec<Task>,
    /// The audit of the node as the plan will leave it.
    after: TrustAudit,
    pub store_update: Option<StoreUpdate>,
}

impl TrustPlan {
    /// Adds its files to the drafts. It starts from the node as those will leave it, so both may edit one file.
    pub(super) fn new(survey: &mut Survey, model: &Model, drafts: &mut Drafts, request: TrustRequest) -> Self {
        let before = drafts.view_after().look(survey, |survey| request.audit(&survey.root));
        let manager = catalog::distribution(model.node.installer.as_deref()).manager.as_ref();
        let mut tasks = trust::tasks(&before, manager);
        named_bundles::review(&survey.root, &mut tasks);
        starters::review(&survey.root, &mut tasks);
        loop {
            let mut drafter = Drafter::new(&survey.root, &request, drafts.files.clone());
            if !drafter.draft_all(&mut tasks) {
                continue;
            }
            let (files, generated, store_update) = drafter.finish();
            let mut view = Drafts::view_of(survey, &files, generated);
            let after = view.look(survey, |survey| request.audit(&survey.root));
            if !trust::give_up_unhealed(&mut tasks, &after) {
                drafts.replace(files, view);
                return Self { request, tasks, after, store_update };
            }
        }
    }

    /// Adds its own repairs to those of the plan's other part.
    pub(super) fn add_repairs(&self, survey: &mut Survey, drafts: &mut Drafts, repairs: &mut Vec<Repair>) {
        let refused_containers = trust::review_refusals(repairs, &self.tasks, &self.after);
        let named = |authority: &Certificate| (drafter::name_of(authority), authority.pem());
        repairs.extend(trust::of_tasks(&TrustRepairs {
            refused_containers: &refused_containers,
            tasks: &self.tasks,
            after: &self.after,
            authorities: &self.request.authorities.iter().map(named).collect::<Vec<_>>(),
            own_unit: self.request.own_unit.as_deref(),
            node_name: &survey.header(String::new(), 0).node,
        }));
        repairs.extend(drafts.view_after().look(survey, |survey| self.shell_remarks(&survey.root)));
    }

    /// A remark for each variable with which this shell differs from a new login.
    fn shell_remarks(&self, root: &Root) -> Vec<Repair> {
        let (_, of_login) = profile::read_with_trust(root, &self.request.login.home);
        let lines = of_login.lines();
        let mut remarks = Vec::new();
        for (name, value) in self.request.shell.iter() {
            if !lines.iter().any(|line| line.name == name && line.value == value) {
                let title = format!("this shell has {name}={value}");
                remarks.push(Repair::without_fix(RepairKind::Remark, title, Obstacle::Trust(TrustObstacle::OwnShell)));
            }
        }
        remarks
    }

    pub fn authorities(&self) -> &[Authority] {
        &self.after.authorities
    }

    /// What an undo needs to check its own work: the authorities as PEM, and the names of those who lack them now.
    #[cfg(feature = "node")]
    pub(super) fn state_before(&self) -> (String, Vec<String>) {
        (self.request.authorities.iter().map(Certificate::pem).collect(), trust::lacking_names(&self.tasks))
    }

    /// Audits the node again, once the plan is applied. Returns the consumers that it has not healed.
    #[cfg(feature = "node")]
    pub fn still_lacking(&self, root: &Root, restarted_units: &[String]) -> Vec<String> {
        trust::still_lacking(&self.tasks, &self.request.audit(root), restarted_units)
    }
}

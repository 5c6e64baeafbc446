//! What one `--apply` or `--undo` writes and restarts.

use proxytrace_core::event::{Consumer, ConsumerKind};
use proxytrace_judge::repair::Repair;
use proxytrace_sources::node::Survey;

use super::{trust_record::TrustRecord, write::Change};
use crate::apply::{plan::Plan, restarts::Restarts, store_update::StoreUpdate};

pub struct ChangeSet {
    pub changes: Vec<Change>,
    pub restarts: Restarts,
    /// The units whose files are among the changes.
    pub(super) edited_units: Vec<String>,
    /// The units that must read their trust store again, whether or not a file changes.
    pub(super) reloading_units: Vec<String>,
    /// It follows the writes.
    pub store_update: Option<StoreUpdate>,
    pub trust: TrustRecord,
    /// The static pods whose manifests are among the changes.
    pub pods: Vec<StaticPod>,
}

pub struct StaticPod {
    pub consumer: Consumer,
    pub(super) manifest: String,
}

impl ChangeSet {
    pub fn of_plan(plan: &Plan, survey: &Survey) -> Self {
        let mut changes = Vec::new();
        for draft in &plan.drafts.files {
            changes.push(Change {
                path: draft.paths[0].clone(),
                old: draft.old.clone(),
                new: Some(draft.new.clone()),
                is_private: draft.gains_password,
                modified: None,
                access: None,
            });
        }
        let restarts = plan.restarts();
        let mut edited_units = restarts.units.clone();
        edited_units.retain(|unit| {
            plan.automatic_repairs().any(|repair| repair.restarts(unit) && plan.drafts.has_file_of(repair))
        });
        let reloading_units = plan.trust_repairs().flat_map(Repair::units).map(str::to_owned).collect();
        let store_update = plan.store_update().cloned();
        let trust = TrustRecord::of_plan(plan);
        Self {
            pods: static_pods(survey, &changes),
            changes,
            restarts,
            edited_units,
            reloading_units,
            store_update,
            trust,
        }
    }

    /// The static pod whose manifest this change writes.
    pub(super) fn pod_of(&self, change: &Change) -> Option<&Consumer> {
        self.pods.iter().find(|pod| pod.manifest == change.path).map(|pod| &pod.consumer)
    }
}

pub(super) fn static_pods(survey: &Survey, changes: &[Change]) -> Vec<StaticPod> {
    let mut pods = Vec::new();
    for settings in survey.read().settings {
        if settings.consumer.kind == ConsumerKind::StaticPod
            && let Some((manifest, _)) = settings.place_to_add
            && changes.iter().any(|change| change.path == manifest)
        {
            pods.push(StaticPod { consumer: settings.consumer, manifest });
        }
    }
    pods
}

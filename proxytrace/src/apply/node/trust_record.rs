//! What the journal keeps of `--ca`, beside the files.

use proxytrace_judge::repair::{Repair, RepairKind};
use proxytrace_sources::trust::{Certificate, pem_certificates};
use serde::{Deserialize, Serialize};

use crate::apply::plan::Plan;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrustRecord {
    /// As PEM.
    authorities: String,
    /// The names of the consumers that lacked them before the run.
    pub lacking: Vec<String>,
    /// The units that restart for the authorities alone, and whose proxy settings stay as they are.
    pub(super) units: Vec<String>,
}

impl TrustRecord {
    pub(super) fn of_plan(plan: &Plan) -> Self {
        let Some(trust) = &plan.trust else { return Self::default() };
        let (authorities, lacking) = trust.state_before();
        let others = || plan.automatic_repairs().filter(|repair| repair.kind != RepairKind::Trust);
        let units =
            plan.trust_repairs().flat_map(Repair::units).filter(|unit| !others().any(|other| other.restarts(unit)));
        Self { authorities, lacking, units: units.map(str::to_owned).collect() }
    }

    pub fn authorities(&self) -> Vec<Certificate> {
        pem_certificates(self.authorities.as_bytes()).iter().filter_map(|der| Certificate::parse(der).ok()).collect()
    }
}

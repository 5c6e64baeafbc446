//! A node's fixes in the form that `fix` carries out, and the judgements that `fix` needs on the way.

mod build;
pub mod cluster_list;
pub mod diff;
pub mod leftovers;
mod obstacle;
mod plan;
pub mod planned_variables;
pub mod review;
pub mod sources;
pub mod text;
pub mod trial;
pub mod trust;

pub use build::{MistakeRepairs, of_mistakes, of_proxy_request};
pub use obstacle::{Exposure, Obstacle, TrustObstacle, WriteObstacle};
pub use plan::{Companion, ProgramChanges, Repair, RepairKind, RepairNote, RepairStep, Write};

//! The exit status of `fix`.

use proxytrace_judge::{
    diagnose::Outcome,
    exit_status::{self, FAULTS},
};

use crate::{apply::Plan, cli::args::Fix};

/// With `--apply`, the status once the plan has been carried out.
pub fn of(args: &Fix, plan: &Plan) -> u8 {
    let mut left = plan.repairs.iter().filter(|repair| !repair.is_automatic());
    if left.any(|repair| args.strict || !repair.is_remark()) {
        return FAULTS;
    }
    if !plan.remaining.of_plan.is_empty() || !plan.commands_for_user().is_empty() {
        return FAULTS;
    }
    let has_work = plan.repairs.iter().any(|repair| !repair.is_remark());
    // The faults of a trace may have been mended since, and the request for a proxy is no fault.
    let is_pending = args.trace.is_none()
        || !plan.drafts.files.is_empty()
        || plan.has_outdated_unit()
        || plan.trust_repairs().next().is_some();
    if has_work && is_pending && !args.apply && args.proxy.is_none() {
        return FAULTS;
    }
    if has_work || (plan.gaps.is_empty() && !plan.has_unchecked_store()) {
        return 0;
    }
    exit_status::of(Outcome::Inconclusive, args.strict)
}

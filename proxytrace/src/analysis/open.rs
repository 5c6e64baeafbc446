//! The errors and warnings that hold at one moment, for counting.

use super::{
    actors, attempts,
    context::{Context, Moment},
    faults::{self, Fault},
    mistakes::{self, Accusation},
    verdict::{Cause, Code, Severity},
};
use crate::{catalog, event::Micros, model::Model};

pub struct OpenFinding {
    pub code: Code,
    pub cause: Option<Cause>,
    pub severity: Severity,
    pub namespace: Option<String>,
    /// A workload, pod, unit or program.
    pub workload: String,
    /// `None` for a prediction, which holds for as long as its setting does.
    pub last_seen: Option<Micros>,
}

/// The gravest first.
pub fn all(model: &Model, now: Micros) -> Vec<OpenFinding> {
    let actors = actors::all(model);
    let context = Context::new(model, &actors, Moment::Live(now));
    let (attempts, _) = attempts::all(&context);
    let faults = faults::all(&context, &attempts);
    let is_grave = |fault: &Fault| fault.severity > Severity::Note;
    let mistakes = mistakes::all(&context, &faults.found, &|_, faults| faults.iter().any(is_grave));
    let accusations = mistakes.iter().flat_map(|mistake| &mistake.accusations);
    let told = accusations.filter(|accusation| !accusation.is_repetition && is_grave(accusation.lead()));
    told.map(|accusation| open_finding(&context, accusation)).collect()
}

fn open_finding(context: &Context, accusation: &Accusation) -> OpenFinding {
    let actor = accusation.actor();
    let process = &actor.process;
    let pod = process.pod.as_ref().and_then(|pod| pod.split_once('/'));
    let of_pod = context.owner_of(actor).or_else(|| pod.map(|(_, name)| format!("pod/{name}")));
    // A login's scope and a container's id are new each time.
    let unit = process.unit.as_deref().filter(|unit| unit.ends_with(".service"));
    let container = process.container.as_deref().filter(|name| !catalog::is_container_id(name));
    let seen = accusation.attempts().filter(|attempt| !attempt.is_predicted());
    OpenFinding {
        code: accusation.identity.code,
        cause: accusation.cause.reason.cause(),
        severity: accusation.lead().severity,
        namespace: pod.map(|(namespace, _)| namespace.to_owned()),
        workload: of_pod.unwrap_or_else(|| container.or(unit).unwrap_or(actor.name()).to_owned()),
        last_seen: seen.map(|attempt| attempt.last_end).max(),
    }
}

//! What `fix -f` changes for each mistake in manifests. Where a value is kept is for the reader of those to find.

use proxytrace_core::{
    event::Assignment,
    objects::SourceChange,
    text::{distinct, list_all},
};

use crate::{
    analysis::{
        Analysis,
        context::Context,
        mistakes::Mistake,
        plan::{Caveat, Change, Proposal},
        verdict::Safety,
    },
    diagnose::{Detail, fix, headline},
};

/// One mistake, and the values that mend it.
pub struct SourceRepair {
    pub title: String,
    /// The line that is at fault.
    pub location: Option<String>,
    /// Empty if only a person can mend it.
    pub changes: Vec<SourceChange>,
    pub notes: Vec<Detail>,
}

/// One repair for each mistake that is more than a note.
pub fn repairs(analysis: &Analysis) -> Vec<SourceRepair> {
    let faults = analysis.mistakes.iter().filter(|(mistake, _)| !mistake.is_note());
    faults.map(|(mistake, proposal)| repair(analysis.context, mistake, proposal)).collect()
}

fn repair(context: &Context, mistake: &Mistake, proposal: &Proposal) -> SourceRepair {
    let lead = mistake.lead();
    let alike: Vec<_> = mistake.groups.iter().filter(|group| group.identity.code == lead.identity.code).collect();
    let mut repair = SourceRepair {
        title: headline::of(context, &alike),
        location: lead.cause.lines.first().map(|line| line.location()),
        changes: Vec::new(),
        notes: Vec::new(),
    };
    match proposal {
        Proposal::Fix(proposed) => {
            repair.notes = distinct(proposed.caveats.iter().map(fix::note));
            // A login stays where it is written, and a new line copies its neighbour's.
            let needs_person = |caveat: &Caveat| *caveat != Caveat::Credentials && caveat.safety() == Safety::Manual;
            if !proposed.caveats.iter().any(needs_person) {
                repair.notes.retain(|note| note.kind != "manual");
                let (left_out, made): (Vec<&Change>, Vec<_>) =
                    proposed.changes.iter().partition(|change| is_second_spelling(change));
                repair.changes = made.into_iter().filter_map(source_change).collect();
                repair.notes.extend(note_on_spellings(&left_out));
            }
        }
        Proposal::Withheld(reason, _) => repair.notes.push(Detail::new("manual", fix::withheld(*reason))),
        Proposal::Nothing => {}
    }
    repair
}

fn is_second_spelling(change: &Change) -> bool {
    change.actor.process.own_settings.lines.is_empty() && change.actor.has_other_spelling_of(&change.name)
}

fn note_on_spellings(left_out: &[&Change]) -> Option<Detail> {
    if left_out.is_empty() {
        return None;
    }
    let names = list_all(distinct(left_out.iter().map(|change| &change.name)));
    let text = format!("this adds no second spelling: add {names} yourself if a client there reads only that");
    Some(Detail::new("note", text))
}

fn source_change(change: &Change) -> Option<SourceChange> {
    let actor = change.actor;
    let (settings, declaration) = actor.settings.zip(actor.declaration)?;
    let is_key = !actor.process.own_settings.lines.is_empty();
    let old = settings.effective().find(|line| line.variable.name() == change.name);
    let is_alike = |line: &&Assignment| {
        line.variable.name().starts_with(char::is_uppercase) == change.name.starts_with(char::is_uppercase)
    };
    let proxies =
        || settings.effective().filter(|line| line.variable.url().is_some() && line.variable.is_key() == is_key);
    let proxy = proxies().filter(is_alike).max_by_key(|line| (line.line, line.column)).or(proxies().next())?;
    let neighbour = if old.is_some() { &change.name } else { proxy.variable.name() };
    Some(SourceChange {
        container: declaration.identity(settings),
        name: change.name.clone(),
        value: change.value.clone(),
        old: old.cloned(),
        proxy: proxy.clone(),
        template: declaration.generator_of(settings, neighbour).map(|generated| generated.template.clone()),
        rendering: declaration.rendering.clone(),
    })
}

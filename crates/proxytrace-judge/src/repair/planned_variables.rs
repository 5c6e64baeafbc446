//! Chooses the variables with which `fix --try` runs a command.

use indexmap::IndexMap;
use proxytrace_core::{
    proxy::{LISTS, ProxyUrl, Purpose, Variable, Variables, value::split_entries},
    text::distinct,
};

use super::plan::{ProgramChanges, Repair};

/// The proxy variables that a command gets. Their logins are still masked, or placeholders.
pub struct PlannedVariables {
    /// The program whose variables these are. `None` if they are the login's.
    pub program: Option<String>,
    pub values: IndexMap<String, String>,
    /// Some variable names a proxy that the program did not have.
    pub has_new_proxy: bool,
}

/// Why the plan has no variables for a command.
pub enum NothingToTry {
    NoVariableChanges,
    /// The plan changes the variables of these programs, and the command is none of them.
    SeveralPrograms(Vec<String>),
}

/// The planned variables of the program with this name, or else those of the login, or else those of the only program
/// whose variables change.
pub fn for_command(repairs: &[Repair], name: &str) -> Result<PlannedVariables, NothingToTry> {
    let all: Vec<&ProgramChanges> = repairs.iter().flat_map(|repair| &repair.programs).collect();
    let matching = |is_wanted: &dyn Fn(&ProgramChanges) -> bool| {
        let found: Vec<&ProgramChanges> = all.iter().copied().filter(|changes| is_wanted(changes)).collect();
        if found.is_empty() { None } else { Some(found) }
    };
    if let Some(named) = matching(&|changes| changes.program == name && !changes.is_of_login) {
        return Ok(of_program(&named));
    }
    if let Some(mut of_login) = matching(&|changes| changes.is_of_login) {
        of_login.sort_by_key(|changes| changes.program != name);
        return Ok(PlannedVariables { program: None, ..of_program(&of_login) });
    }
    match &distinct(all.iter().map(|changes| changes.program.clone()))[..] {
        [] => Err(NothingToTry::NoVariableChanges),
        [_] => Ok(of_program(&all)),
        several => Err(NothingToTry::SeveralPrograms(several.to_vec())),
    }
}

fn of_program(changes: &[&ProgramChanges]) -> PlannedVariables {
    let ProgramChanges { program, before, .. } = changes[0];
    let kept = before.iter().filter(|variable| variable.purpose() != Purpose::ApiServer);
    let mut values: IndexMap<String, String> =
        kept.map(|variable| (variable.name().to_owned(), variable.value().to_owned())).collect();
    values.extend(new_values(changes, before));
    let is_new = |url: ProxyUrl| before.proxies().all(|(_, old)| old.target != url.target);
    let has_new_proxy = values.iter().filter_map(|(name, value)| Variable::new(name, value)?.url()).any(is_new);
    PlannedVariables { program: Some(program.clone()), values, has_new_proxy }
}

/// `before` shows what the pieces of a list that only its file's reader can expand come to.
fn new_values(changes: &[&ProgramChanges], before: &Variables) -> IndexMap<String, String> {
    let mut values = IndexMap::new();
    for new in changes.iter().flat_map(|changes| &changes.new) {
        let mut value = new.value.clone();
        if new.has_unknown_pieces {
            let expanded = before.first_of(&LISTS).map_or("", |list| list.value()).split(',');
            let entries = split_entries(&new.value).known.into_iter().chain(expanded);
            value = distinct(entries.filter(|entry| !entry.is_empty())).join(",");
        }
        // In a file, the other spelling often copies this one, and so needs no edit of its own.
        for other in before.spellings(&new.name).filter(|other| other.name() != new.name) {
            if before.get(&new.name).is_some_and(|old| old.has_same_value(other)) {
                values.entry(other.name().to_owned()).or_insert_with(|| value.clone());
            }
        }
        values.insert(new.name.clone(), value);
    }
    values
}

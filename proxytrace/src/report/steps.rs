//! A fix as steps to follow.

use indexmap::IndexMap;

use crate::{
    diagnose::{Edit, Finding, Fix, Replay},
    event::Syntax,
    text::{count, distinct, list, shell_word},
};

pub struct Step {
    pub words: String,
    /// Lines to copy as they are.
    pub code: Vec<String>,
}

pub fn of(finding: &Finding) -> Vec<Step> {
    let mut steps = finding.fix.iter().flat_map(|fix| changes(fix).chain(additions(finding, fix))).collect::<Vec<_>>();
    let words = |words: String| Step { words, code: Vec::new() };
    if let Some(fix) = finding.fix.as_ref().filter(|fix| !fix.commands.is_empty()) {
        steps.push(Step {
            words: if steps.is_empty() { "run" } else { "then run" }.to_owned(),
            code: fix.commands.clone(),
        });
    }
    steps.extend(finding.advice.iter().cloned().map(words));
    steps.extend(finding.fix.as_ref().and_then(|fix| fix.replay).map(replayed).map(words));
    steps
}

fn changes(fix: &Fix) -> impl Iterator<Item = Step> {
    let mut by_value = IndexMap::<&str, Vec<&Edit>>::new();
    fix.edits
        .iter()
        .filter(|edit| edit.line.is_some())
        .for_each(|edit| by_value.entry(&edit.value).or_default().push(edit));
    by_value.into_iter().flat_map(|(value, edits)| {
        let mut files = IndexMap::<&str, Vec<u32>>::new();
        edits
            .iter()
            .for_each(|edit| files.entry(edit.path.as_deref().unwrap_or_default()).or_default().extend(edit.line));
        let places = files.into_iter().map(|(path, lines)| format!("{path}:{}", list(distinct(lines), 8)));
        let names = list(distinct(edits.iter().map(|edit| &edit.variable)), 6);
        [
            Step { words: format!("set {names} to"), code: vec![value.to_owned()] },
            Step { words: "in".to_owned(), code: places.collect() },
        ]
    })
}

fn additions(finding: &Finding, fix: &Fix) -> impl Iterator<Item = Step> {
    let mut by_file = IndexMap::<_, Vec<&Edit>>::new();
    fix.edits
        .iter()
        .filter(|edit| edit.line.is_none())
        .for_each(|edit| by_file.entry((&edit.path, edit.syntax)).or_default().push(edit));
    by_file.into_iter().map(|((path, syntax), edits)| {
        let is_known = finding.settings.iter().any(|place| Some(&place.path) == path.as_ref() && place.line.is_some())
            && finding.cause != Some(crate::diagnose::Cause::Malformed);
        let words = match (path, syntax) {
            (Some(path), Some(Syntax::Manifest)) => format!("add under env: in {path}"),
            (Some(path), Some(Syntax::DockerJson)) => format!("add under \"proxies\" in {path}"),
            (Some(path), _) if is_known => format!("add to {path}"),
            (Some(path), _) => format!("create or extend {path} with"),
            (None, _) if finding.process.pod.is_some() => "set in the spec that this pod is made from".to_owned(),
            (None, _) if finding.process.container.is_some() => "start the container with".to_owned(),
            (None, _) => format!("set in the environment that {} starts from", finding.process.name),
        };
        let is_shell = path.is_none() && finding.process.pod.is_none() && finding.process.container.is_none();
        let section = (syntax == Some(Syntax::Unit) && !is_known).then(|| "[Service]".to_owned());
        let lines = edits.iter().flat_map(|edit| spell(edit, syntax.or(is_shell.then_some(Syntax::Shell))));
        Step { words, code: section.into_iter().chain(lines).collect() }
    })
}

fn spell(Edit { variable, value, .. }: &Edit, syntax: Option<Syntax>) -> Vec<String> {
    let quoted = serde_json::Value::from(value.as_str());
    vec![match syntax {
        Some(Syntax::Unit) => format!("Environment=\"{variable}={value}\""),
        Some(Syntax::Manager) => format!("DefaultEnvironment=\"{variable}={value}\""),
        Some(Syntax::Shell) => format!("export {variable}={}", shell_word(value)),
        Some(Syntax::Manifest) => return vec![format!("- name: {variable}"), format!("  value: {quoted}")],
        Some(Syntax::DockerJson) => format!("\"{}\": {quoted}", variable.to_ascii_lowercase().replace('_', "-")),
        Some(Syntax::EnvironmentFile | Syntax::Pam) | None => format!("{variable}={value}"),
    }]
}

fn replayed(Replay { repaired, rerouted, unknown }: Replay) -> String {
    let others = if rerouted == 0 { "none".to_owned() } else { rerouted.to_string() };
    let known = format!(
        "replayed against this trace, that repairs {} and reroutes {others} that worked",
        count(repaired, "attempt")
    );
    match (repaired + rerouted, unknown) {
        (_, 0) => known,
        (0, _) => "this client's reading of the variables is not known, so the fix could not be replayed".to_owned(),
        _ => format!("{known}; {unknown} could not be replayed"),
    }
}

//! What a vendor's bundle says of a node beside its files: variables and facts in the output of commands.

use std::collections::BTreeMap;

use proxytrace_core::{
    catalog::{
        self, Fact,
        collectors::{ListedFact, NodeFact},
    },
    event::{Assignment, Consumer, ConsumerKind, Problem, Role, Settings},
    proxy::{LISTS, Purpose, Variable, value::HIDDEN_PIECE},
    text::file_name,
};

use super::{
    bundle::{CollectedNode, fits},
    root::Root,
    sos_output,
    survey::{KnownFact, Survey},
};
use crate::settings::{SettingsBuilder, listed};

const SHELL: &str = "shell";

/// What is left of a node's bundle once its files have gone into a survey.
pub struct Listed {
    pub collector: &'static str,
    settings: Vec<Settings>,
    /// What could not be read, and what the collector never keeps and may hide a fault.
    pub problems: Vec<Problem>,
    /// What it never keeps, and hides none.
    pub harmless: Vec<Problem>,
    /// The first place that may hold variables, and that it never keeps.
    hidden_place: Option<&'static str>,
}

pub fn read(mut node: CollectedNode) -> (Survey, Listed) {
    let collector = node.collector;
    let (harmless, hiding): (Vec<_>, Vec<_>) = collector.lacks.iter().partition(|lack| node.is_harmless(lack));
    let mut problems = std::mem::take(&mut node.problems);
    problems.extend(hiding.iter().map(|lack| node.describe(lack)));
    let harmless = harmless.iter().map(|lack| node.describe(lack)).collect();
    let root = Root::new(std::mem::take(&mut node.files), "");
    let settings = read_variables(&node, &root);

    let mut survey = Survey::of_root(root, sos_output::network_tables);
    add_facts(&node, &mut survey);
    survey.distribution = collector.distribution.as_deref().map(|name| catalog::distribution(Some(name)));
    for unit in &collector.units {
        survey.notice_unit(Some(unit), None);
    }
    let hidden_place = hiding.first().map(|lack| lack.what.as_str());
    (survey, Listed { collector: &collector.name, settings, problems, harmless, hidden_place })
}

fn add_facts(node: &CollectedNode, survey: &mut Survey) {
    let is_named = node.collector.facts.iter().any(|own| own.fact == NodeFact::HostName);
    if is_named && !node.folder.is_empty() {
        survey.listed_name = Some(file_name(&node.folder).to_owned());
    }
    for ListedFact { from, listing, fact, default } in &node.collector.facts {
        let files = node.listings.iter().filter(|(path, _)| fits(from, path));
        let mut values: Vec<(String, String)> = Vec::new();
        for (_, file) in files {
            values.extend(listed::values(file, listing).into_iter().map(|value| (value, file.path.clone())));
        }
        if values.is_empty() {
            values
                .extend(default.clone().map(|value| (value, "the usual value, since the bundle has none".to_owned())));
        }
        for (value, source) in values {
            let fact = match fact {
                NodeFact::HostName => {
                    survey.listed_name = Some(value);
                    continue;
                }
                NodeFact::Address => {
                    survey.listed_addresses.extend(sos_output::node_address(&value));
                    continue;
                }
                NodeFact::ApiEndpoint => Fact::ApiEndpoint,
                NodeFact::ServiceRange => Fact::Range(Role::Service),
                NodeFact::PodRange => Fact::Range(Role::Pod),
            };
            survey.facts.push(KnownFact { fact, value, source });
        }
    }
}

fn read_variables(node: &CollectedNode, root: &Root) -> Vec<Settings> {
    let mut by_program = BTreeMap::new();
    for row in &node.collector.variables {
        for (_, file) in node.listings.iter().filter(|(path, _)| fits(&row.from, path)) {
            for program in &row.programs {
                let (builder, last_row) =
                    by_program.entry(program).or_insert_with(|| (SettingsBuilder::new(root), row));
                *last_row = row;
                listed::add(builder, file, &row.listing);
            }
        }
    }
    let mut all = Vec::new();
    for (program, (builder, row)) in by_program {
        let kind = if program == SHELL { ConsumerKind::Shell } else { ConsumerKind::Unit };
        let mut settings = builder.finish(Consumer { kind, name: program.clone(), root: None });
        if !row.is_complete && settings.assignments.is_empty() && settings.problems.is_empty() {
            continue;
        }
        settings.runs_as = catalog::units().find(|unit| unit.program == program).map(|unit| unit.name.to_owned());
        settings.will_start = true;
        settings.program = Some(program.clone());
        settings.managed_by.clone_from(&row.writer);
        all.push(settings);
    }
    all
}

impl Listed {
    /// Adds the listed variables to those of the files. Where a file is not collected, nothing follows from what a
    /// unit lacks.
    pub fn complete(&self, all: &mut Vec<Settings>, problems: &mut Vec<Problem>) {
        all.retain(|settings| self.settings.iter().all(|listed| listed.consumer != settings.consumer));
        for unit in all.iter_mut().filter(|settings| settings.consumer.kind == ConsumerKind::Unit) {
            let has_list = unit.effective().any(|line| line.variable.purpose() == Purpose::Exemptions);
            if let Some(place) = self.hidden_place.filter(|_| !has_list)
                && let Some(proxy) = unit.assignments.first()
                && let Some(variable) = Variable::new(LISTS[0], HIDDEN_PIECE)
            {
                let list = Assignment {
                    variable,
                    path: place.to_owned(),
                    line: 0,
                    uncertain: true,
                    dropped: None,
                    ..proxy.clone()
                };
                unit.assignments.push(list);
            }
        }
        let is_unknown = |settings: &mut Settings| {
            let has_proxy = settings.assignments.iter().any(|line| line.variable.purpose() == Purpose::Proxy);
            self.hidden_place.is_some()
                && [ConsumerKind::Unit, ConsumerKind::Shell].contains(&settings.consumer.kind)
                && !has_proxy
        };
        for unit in all.extract_if(.., is_unknown) {
            problems.extend(unit.problems);
        }
        all.extend(self.settings.iter().cloned());
    }
}

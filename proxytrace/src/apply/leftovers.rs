//! Searches the node's files for text that will still name an old proxy after `--proxy`.

use proxytrace_core::{
    event::{Assignment, Problem},
    target::Target,
    text::distinct,
};
use proxytrace_judge::repair::{Repair, leftovers};
use proxytrace_sources::{
    node::{Root, Survey, users},
    settings::{Files, shell::PROFILE_DIRECTORY},
};

use super::{rights::Rights, view::View};

const PROFILES: [&str; 3] = ["/etc/profile", "/etc/bash.bashrc", "/etc/bashrc"];
const HOME_PROFILES: [&str; 5] = [".profile", ".bash_profile", ".bashrc", ".bash_aliases", ".zshrc"];

/// A remark for each line that will still name an old proxy and is no setting, as in a function or an alias.
pub fn old_mentions(survey: &mut Survey, rights: Rights, after: &mut View, old_proxies: &[Target]) -> Vec<Repair> {
    if old_proxies.is_empty() {
        return Vec::new();
    }
    let settings: Vec<Assignment> = after.lines().cloned().collect();
    after.look(survey, |survey| search(&survey.root, rights, &settings, old_proxies))
}

fn search(root: &Root, rights: Rights, settings: &[Assignment], old_proxies: &[Target]) -> Vec<Repair> {
    let mut problems = Vec::new();
    let mut paths = profiles(root, &mut problems);
    paths.extend(settings.iter().map(|line| line.path.clone()));
    let mut remarks = Vec::new();
    for path in distinct(paths) {
        let text = root.text(&path, &mut problems).unwrap_or_default();
        remarks.extend(leftovers::old_mentions(&path, &text, old_proxies, settings));
    }
    if rights == Rights::Full {
        remarks.extend(problems.into_iter().map(leftovers::not_searched));
    }
    remarks
}

fn profiles(root: &Root, problems: &mut Vec<Problem>) -> Vec<String> {
    let mut paths: Vec<String> = PROFILES.map(str::to_owned).into();
    let names = root.list(PROFILE_DIRECTORY).names(problems);
    paths.extend(names.iter().filter(|name| name.ends_with(".sh")).map(|name| format!("{PROFILE_DIRECTORY}/{name}")));
    for user in users::people_and_root(root, problems) {
        paths.extend(HOME_PROFILES.map(|name| format!("{}/{name}", user.home)));
    }
    paths
}

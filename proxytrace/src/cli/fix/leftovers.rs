//! What `--proxy` does not move: lines whose readers cannot use the new proxy, and text that is no setting.

use proxytrace_core::{
    catalog,
    dialect::Client,
    event::{Consumer, ConsumerKind},
    proxy::{ProxyUrl, Variables},
    target::Target,
    text::distinct,
};
use proxytrace_judge::repair::{Repair, Write};
use proxytrace_sources::{
    node::{
        Survey,
        lens::Lens,
        users::{self, User},
    },
    settings::{Files, tools},
};

use crate::apply::{self, Draft};

const PROFILES: [&str; 3] = ["/etc/profile", "/etc/bash.bashrc", "/etc/bashrc"];
const PROFILE_DIRECTORY: &str = "/etc/profile.d";
const HOME_PROFILES: [&str; 5] = [".profile", ".bash_profile", ".bashrc", ".bash_aliases", ".zshrc"];

/// Leaves each repair to the user whose reader cannot use this kind of proxy.
pub fn leave_unusable(url: &ProxyUrl, repairs: &mut [Repair]) {
    let whole = url.tidy(None).unwrap_or_default();
    let variables = Variables::from_pairs([("http_proxy", whole.as_str()), ("https_proxy", whole.as_str())]);
    let cannot_use =
        |client: &Client| !client.uses(url) || variables.iter().any(|variable| client.fails_on(&variables, variable));
    for repair in repairs.iter_mut().filter(|repair| repair.is_automatic()) {
        let Some(consumer) = &repair.consumer else { continue };
        if !repair.writes.iter().any(sets_proxy) {
            continue;
        }
        if let Some(client) = clients(consumer).into_iter().find(cannot_use) {
            repair.obstacle = Some(format!("{} reads this line, and cannot use {whole}", client.describe()));
        }
    }
}

/// `all_proxy` is the usual place for a tunnel, and the programs that cannot use one do not read it.
fn sets_proxy(write: &Write) -> bool {
    write.new.value.contains("://") && !write.new.name.eq_ignore_ascii_case("all_proxy")
}

fn clients(consumer: &Consumer) -> Vec<Client> {
    match consumer.kind {
        ConsumerKind::Tool => {
            tools::all().filter(|tool| tool.name() == consumer.program()).filter_map(catalog::client_of).collect()
        }
        ConsumerKind::Unit if catalog::unit(&consumer.name).is_some() => vec![Client::Go],
        ConsumerKind::StaticPod => vec![Client::Go],
        // These may start any program.
        _ => vec![Client::Go, Client::Apt, Client::GnuWget],
    }
}

/// A remark for each line that will still name an old proxy and is no setting, as in a function or an alias.
pub fn old_mentions(survey: &mut Survey, old: &[Target], drafts: &[Draft]) -> Vec<Repair> {
    survey.root.lens = apply::lens_of(drafts);
    let settings = survey.read_everything().settings;
    let lines: Vec<_> = settings.iter().flat_map(|settings| &settings.assignments).collect();
    let mut remarks = Vec::new();
    for path in distinct(profiles(survey).into_iter().chain(lines.iter().map(|line| line.path.clone()))) {
        let text = survey.root.text(&path, &mut Vec::new()).unwrap_or_default();
        for (content, number) in text.lines().zip(1..) {
            let Some(proxy) = old.iter().find(|proxy| names(content, proxy)) else { continue };
            if lines.iter().any(|line| line.path == path && line.line == number) {
                continue;
            }
            remarks.push(Repair {
                title: format!("{proxy} still stands at {path}:{number}"),
                obstacle: Some("that line sets no proxy by itself: if it is still used, change it by hand".to_owned()),
                is_remark: true,
                ..Repair::default()
            });
        }
    }
    survey.root.lens = Lens::default();
    remarks
}

fn profiles(survey: &Survey) -> Vec<String> {
    let mut paths: Vec<String> = PROFILES.map(str::to_owned).into();
    let names = survey.root.list(PROFILE_DIRECTORY).names(&mut Vec::new());
    paths.extend(names.iter().filter(|name| name.ends_with(".sh")).map(|name| format!("{PROFILE_DIRECTORY}/{name}")));
    let people = users::all(&survey.root, &mut Vec::new()).into_iter().filter(User::is_person);
    for user in people.chain([User::root()]) {
        paths.extend(HOME_PROFILES.map(|name| format!("{}/{name}", user.home)));
    }
    paths
}

fn names(line: &str, proxy: &Target) -> bool {
    if line.trim_start().starts_with(['#', ';']) || line.trim_start().starts_with("//") {
        return false;
    }
    let address = proxy.to_string();
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !".-:[]".contains(c));
    words.any(|word| word.eq_ignore_ascii_case(&address))
}

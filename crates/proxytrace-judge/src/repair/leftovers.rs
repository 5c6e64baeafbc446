//! What `--proxy` does not move: lines whose readers cannot use the new proxy, and text that is no setting.

use proxytrace_core::{
    catalog,
    dialect::Client,
    event::{Assignment, Consumer, ConsumerKind, Problem},
    proxy::{ProxyUrl, Tool, Variables},
    target::Target,
};

use super::{
    obstacle::Obstacle,
    plan::{Repair, RepairKind, Write},
};

/// Leaves each repair to the user whose reader cannot use this kind of proxy. `tools` are those whose files are read.
pub fn leave_unusable(url: &ProxyUrl, tools: &[Tool], repairs: &mut [Repair]) {
    let url_text = url.corrected(None).unwrap_or_default();
    let variables = Variables::from_pairs([("http_proxy", url_text.as_str()), ("https_proxy", url_text.as_str())]);
    let cannot_use =
        |client: &Client| !client.uses(url) || variables.iter().any(|variable| client.fails_on(&variables, variable));
    for repair in repairs.iter_mut().filter(|repair| repair.is_automatic()) {
        if let Some(consumer) = &repair.consumer
            && repair.writes.iter().any(sets_proxy)
            && let Some(client) = clients(consumer, tools).into_iter().find(cannot_use)
        {
            repair.obstacle = Some(Obstacle::UnusableProxy { client, url: url_text.clone() });
        }
    }
}

/// `all_proxy` is the usual place for a tunnel, and the programs that cannot use one do not read it.
fn sets_proxy(write: &Write) -> bool {
    write.new.value.contains("://") && !write.new.name.eq_ignore_ascii_case("all_proxy")
}

fn clients(consumer: &Consumer, tools: &[Tool]) -> Vec<Client> {
    match consumer.kind {
        ConsumerKind::Tool => {
            let own = tools.iter().copied().filter(|tool| tool.name() == consumer.program());
            own.filter_map(catalog::client_of).collect()
        }
        ConsumerKind::Unit if catalog::unit(&consumer.name).is_some() => vec![Client::GO],
        ConsumerKind::StaticPod => vec![Client::GO],
        // These may start any program.
        _ => vec![Client::GO, Client::APT, Client::GNU_WGET],
    }
}

/// A remark for each line of this file that names an old proxy and is none of the `settings`.
pub fn old_mentions(path: &str, text: &str, old_proxies: &[Target], settings: &[Assignment]) -> Vec<Repair> {
    let mut remarks = Vec::new();
    for (content, number) in text.lines().zip(1..) {
        let Some(proxy) = old_proxies.iter().find(|proxy| mentions(content, proxy)) else { continue };
        if settings.iter().any(|line| line.path == path && line.line == number) {
            continue;
        }
        let title = format!("{proxy} still stands at {path}:{number}");
        remarks.push(Repair::without_fix(RepairKind::Remark, title, Obstacle::NotASetting));
    }
    remarks
}

/// A remark for a file or folder that could not be searched for the old proxies.
pub fn not_searched(problem: Problem) -> Repair {
    let title = format!("the old proxy may still stand in {}", problem.path);
    Repair::without_fix(RepairKind::Remark, title, Obstacle::NotSearched(problem.reason))
}

fn mentions(line: &str, proxy: &Target) -> bool {
    if line.trim_start().starts_with(['#', ';']) || line.trim_start().starts_with("//") {
        return false;
    }
    let address = proxy.to_string();
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !".-:[]".contains(c));
    words.any(|word| word.eq_ignore_ascii_case(&address))
}

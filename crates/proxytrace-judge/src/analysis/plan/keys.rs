//! New values for a program's own keys, in the form that it reads, and where they go.

use proxytrace_core::{
    dialect::{ClientRoute, java},
    event::Syntax,
    proxy::{NoProxyList, Tool, Variable, Variables, list::ListEntry},
    target::Scheme,
    text::distinct,
};

use super::{
    fix::{Change, ChangeLocation, ManagingTool},
    old_entries::has_plain_characters,
    request::FixRequest,
};
use crate::analysis::{
    actors::{Actor, ProxySetting},
    attempts::Attempt,
    causes::Remedy,
};

/// How many accused attempts may each add their host to a program's keys.
const MAX_HOSTS: usize = 32;

/// The keys that the request sets. `list` is the whole `NO_PROXY` that a program without keys would get.
pub fn values(request: &FixRequest, list: Option<&str>) -> Vec<Variable> {
    let Remedy::SetKeys { keys, exempts } = &request.remedy else { return Vec::new() };
    let mut keys = keys.clone();
    let proxied = || request.accused().filter(|attempt| attempt.proxy.is_some()).take(MAX_HOSTS);
    match *exempts {
        Some(tool) if tool.list_key().is_some() => {
            keys.extend(new_list_key(request.actor, tool, list.unwrap_or_default(), proxied()));
        }
        Some(tool) => keys.extend(proxied().filter_map(|attempt| direct_key(tool, attempt))),
        None => {}
    }
    keys
}

/// The key that sends this attempt's host direct.
fn direct_key(tool: Tool, attempt: &Attempt) -> Option<Variable> {
    let url = attempt.url()?;
    if let Some(ProxySetting { variable: own, .. }) =
        attempt.proxy_setting().filter(|setting| setting.variable.is_scoped_to(&url))
    {
        return Some(own.rewritten(tool.direct_value()?));
    }
    let scope = if tool == Tool::Git { url.to_string() } else { url.target.host.to_string() };
    // The key for `http` serves `https` too.
    Variable::key(tool, tool.proxy_key(Scheme::Http), tool.direct_value()?)?.scoped(&scope)
}

/// The tool's new list: its old entries, then those of `list`, then each host that would still not be exempt.
fn new_list_key<'a>(
    actor: &Actor,
    tool: Tool,
    list: &str,
    proxied: impl Iterator<Item = &'a Attempt<'a>>,
) -> Option<Variable> {
    let separator = tool.list_separator();
    let spell = |entry: &ListEntry| if tool == Tool::Java { java::patterns(entry) } else { vec![entry.text.clone()] };
    let old = actor.variables.list_key(tool).map_or("", Variable::value);
    let mut words: Vec<String> = old.split([',', '|']).map(|word| word.trim().to_owned()).collect();
    words.retain(|word| !word.is_empty() && has_plain_characters(word));
    words.extend(NoProxyList::parse(list).entries().iter().flat_map(spell));
    let key = |words: &[String]| Variable::key(tool, tool.list_key()?, &distinct(words.to_vec()).join(separator));
    for attempt in proxied {
        let Some(target) = &attempt.target else { continue };
        let after: Variables = actor.variables.iter().cloned().chain(key(&words)).collect();
        if target.host.is_plain() && attempt.route_with(&after) == Some(ClientRoute::Proxy) {
            words.extend(spell(&ListEntry::new(&target.host.to_string())));
        }
    }
    key(&words)
}

/// The edits that give the actor these keys.
pub fn changes<'a>(actor: &'a Actor<'a>, keys: &[Variable]) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for key in keys.iter().filter(|key| !actor.variables.iter().any(|own| own == *key)) {
        let place = place(actor, key);
        let mut add = |name: String, value: String| {
            changes.push(Change::new(actor, place, name, value));
        };
        match key.url() {
            Some(url) if key.tool() == Some(Tool::Java) => {
                let Some(proxy) = url.target else { continue };
                add(key.name().to_owned(), proxy.host.to_string());
                add(java_port_key(key.name()), proxy.port.unwrap_or_default().to_string());
            }
            Some(url) => add(key.full_name(), url.corrected(None).unwrap_or_default()),
            None => add(key.full_name(), key.value().to_owned()),
        }
    }
    changes
}

/// Java has the port in a key of its own: `http.proxyPort` belongs to `http.proxyHost`.
pub fn java_port_key(host_key: &str) -> String {
    host_key.replace("Host", "Port")
}

/// The key's own line or, for a new one, the file of the key that is read last.
pub fn place<'a>(actor: &'a Actor<'a>, key: &Variable) -> ChangeLocation<'a> {
    if key.tool() == Some(Tool::Java) {
        let mut own = actor.variables.iter().filter(|own| own.is_key());
        return ChangeLocation::Options(own.find_map(|own| actor.origin(own)));
    }
    let lines = &actor.process.own_settings.lines;
    let own = lines.iter().find(|line| line.variable.is_same_setting(key));
    match (own, lines.last()) {
        (_, Some(last)) if last.syntax == Syntax::SnapState => ChangeLocation::Managed(ManagingTool::SnapOptions),
        (Some(own), _) => ChangeLocation::Line(own),
        (None, Some(last)) => ChangeLocation::NewLine { path: &last.path, syntax: last.syntax },
        (None, None) => ChangeLocation::Environment,
    }
}

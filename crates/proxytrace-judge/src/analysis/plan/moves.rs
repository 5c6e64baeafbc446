//! For `fix --proxy`: finds the node's own proxy among those that its files name, and moves its lines to a new one.

use proxytrace_core::{
    catalog::{ProgramRole, ports},
    event::{Assignment, ConsumerKind, Syntax},
    proxy::ProxyScheme,
    target::Target,
};

use super::{
    fix::{Caveat, Change, ChangeLocation, Fix, ManagingTool},
    keys, managed,
    proxy_request::{ProxyRequest, Task, is_in_use},
    request::FixRequest,
    restarts,
};
use crate::{
    analysis::{
        actors::{self, Actor},
        causes::Remedy,
        context::Context,
    },
    model::Model,
};

/// Whom a line's proxy is set for. The earlier the variant, the likelier that it is the node's proxy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ProxyScope {
    /// The cluster's daemons, every unit or every login has it.
    Node,
    /// A program has it for every user.
    Program,
    /// The login of root or of the invoker has it.
    Person,
    /// It is set for any protocol, as a tunnel is.
    Tunnel,
}

/// Each proxy that may be the node's, with a line that names it. A vendor's, a user's and a package cache are left out.
pub fn node_proxies(model: &Model) -> Vec<(Target, &Assignment)> {
    let mut candidates = Vec::new();
    for settings in model.settings.values().filter(|settings| settings.consumer.root.is_none()) {
        let holder = actors::of_files(settings);
        for line in settings.effective() {
            if let (Some(scope), Some(target)) = (scope_of(&holder, line), target_of(line)) {
                candidates.push((scope, target, line));
            }
        }
    }
    let best = candidates.iter().map(|(scope, ..)| *scope).min();
    // A line without a port joins one that has the same host.
    candidates.sort_by_key(|(_, target, _)| target.port.is_none());
    let mut proxies: Vec<(Target, &Assignment)> = Vec::new();
    for (scope, target, line) in candidates {
        if Some(scope) == best && !proxies.iter().any(|(known, _)| is_same_proxy(known, &target)) {
            proxies.push((target, line));
        }
    }
    proxies
}

/// Whether the holder has a proxy that may be the node's.
pub(super) fn has_node_proxy(holder: &Actor) -> bool {
    let mut lines = holder.settings.into_iter().flat_map(|settings| settings.effective());
    lines.any(|line| scope_of(holder, line).is_some())
}

/// Whom the line's proxy is set for. `None` if it cannot be the node's proxy.
fn scope_of(holder: &Actor, line: &Assignment) -> Option<ProxyScope> {
    let url = line.variable.url()?;
    let consumer = &holder.settings?.consumer;
    if line.variable.scope().is_some() || consumer.belongs_to_user() {
        return None;
    }
    let is_tunnel = matches!(url.scheme, Some(ProxyScheme::Socks(_))) || line.variable.is("all_proxy");
    let is_system_wide = ["/etc/", "/var/", "/usr/"].iter().any(|directory| line.path.starts_with(directory));
    let scope = match consumer.kind {
        ConsumerKind::Unit if holder.unit.is_some() || line.syntax == Syntax::Manager => ProxyScope::Node,
        ConsumerKind::StaticPod if holder.program.role == ProgramRole::ControlPlane => ProxyScope::Node,
        ConsumerKind::Shell if is_system_wide => ProxyScope::Node,
        ConsumerKind::Shell if !is_tunnel => ProxyScope::Person,
        ConsumerKind::Tool if is_system_wide && !is_tunnel && url.ports() != [ports::PACKAGE_CACHE] => {
            ProxyScope::Program
        }
        _ => return None,
    };
    Some(if is_tunnel { ProxyScope::Tunnel } else { scope })
}

/// Whether two targets name the same proxy. A missing port matches any port.
pub fn is_same_proxy(first: &Target, second: &Target) -> bool {
    first.host == second.host && first.port.zip(second.port).is_none_or(|(first, second)| first == second)
}

fn target_of(line: &Assignment) -> Option<Target> {
    line.variable.url()?.target
}

/// A fix for each line that names a proxy. Ineffective lines move too, so that no line keeps the old proxy.
pub(super) fn all<'a>(
    context: &Context<'a>,
    holders: &'a [Actor<'a>],
    proxy_request: &ProxyRequest,
) -> Vec<(Task<'a>, Fix<'a>)> {
    let mut all = Vec::new();
    for holder in holders {
        let lines = holder.settings.into_iter().flat_map(|settings| &settings.assignments);
        for line in lines.filter(|line| line.variable.url().is_some() && !line.derived) {
            if line.syntax == Syntax::JavaOption && target_of(line) == proxy_request.url.target {
                continue;
            }
            if !should_move(holder, line, proxy_request) {
                all.push((Task::Keep(line), Fix::default()));
            } else if !is_up_to_date(line, proxy_request) {
                all.push((Task::Move(holder, line), move_line(context, holder, line, proxy_request)));
            } else if is_in_use(context, holder) && holder.has_unit_files() {
                // An earlier run may have left the restart undone.
                let mut fix = Fix::default();
                restarts::add(context, &FixRequest::new(holder, Remedy::Restart), Vec::new(), &mut fix);
                all.push((Task::Move(holder, line), fix));
            }
        }
    }
    all
}

/// Whether the line is to have the new proxy.
fn should_move(holder: &Actor, line: &Assignment, proxy_request: &ProxyRequest) -> bool {
    match target_of(line) {
        // Java has the port in a key of its own, which may be missing.
        Some(target) if line.syntax == Syntax::JavaOption => {
            proxy_request.old.iter().any(|old| old.host == target.host)
        }
        Some(target) => {
            proxy_request.old.iter().chain(&proxy_request.url.target).any(|old| is_same_proxy(old, &target))
        }
        // An unknown value may be the old proxy, and a broken value in a node's line was meant to be that proxy.
        None => line.uncertain || scope_of(holder, line).is_some(),
    }
}

/// Whether the line needs no change.
fn is_up_to_date(line: &Assignment, proxy_request: &ProxyRequest) -> bool {
    let Some(url) = line.variable.url().filter(|url| url.target == proxy_request.url.target) else { return false };
    url.scheme == proxy_request.url.scheme && url.flaws.is_empty() && !proxy_request.has_login
}

fn move_line<'a>(
    context: &Context<'a>,
    actor: &'a Actor<'a>,
    line: &'a Assignment,
    proxy_request: &ProxyRequest,
) -> Fix<'a> {
    let url = &proxy_request.url;
    let place = match (managed::managing_tool(context, actor), line.syntax) {
        (Some(owner), _) => ChangeLocation::Managed(owner),
        (None, Syntax::SnapState) => ChangeLocation::Managed(ManagingTool::SnapOptions),
        (None, Syntax::JavaOption) => ChangeLocation::Options(Some(line)),
        (None, _) => ChangeLocation::Line(line),
    };
    let mut changes =
        vec![Change::new(actor, place, line.variable.full_name(), url.corrected(None).unwrap_or_default())];
    if let Some(proxy) = &url.target
        && line.syntax == Syntax::JavaOption
    {
        let port = proxy.port.unwrap_or_default().to_string();
        changes[0].value = proxy.host.to_string().into();
        changes.push(Change::new(actor, place, keys::java_port_key(line.variable.name()), port));
    }
    let mut fix = Fix::default();
    let has_login = line.variable.url().is_some_and(|old| old.has_credentials);
    if line.uncertain && (has_login || target_of(line).is_none()) {
        fix.add_caveat(Caveat::UnknownProxy);
    } else if has_login && !proxy_request.has_login && target_of(line) != url.target {
        fix.add_caveat(Caveat::DropsLogin);
    }
    let is_effective = actor.settings.is_some_and(|settings| settings.effective().any(|other| other == line));
    // systemd's defaults reach every unit, and only the cluster's units are restarted for them.
    let is_outside_cluster = line.syntax != Syntax::Manager
        && actor.unit.is_none()
        && actor.consumer_kind() != Some(ConsumerKind::Container);
    if is_effective && (is_outside_cluster || is_in_use(context, actor)) {
        restarts::add(context, &FixRequest::new(actor, Remedy::Exempt), changes, &mut fix);
    } else {
        fix.changes = changes;
    }
    restarts::finish(context, &[], &mut fix);
    fix.add_caveat(Caveat::KeepOldProxy);
    fix
}

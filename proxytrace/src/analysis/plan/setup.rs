//! The fixes that give a node one proxy: those that move its settings there, and those that set up what has none.

use std::sync::Arc;

use super::{
    edits,
    fix::{Caveat, Change, Fix, Owner, Place},
    list,
    request::Request,
    restarts,
    traffic::Traffic,
};
use crate::{
    analysis::{
        actors::{self, Actor},
        attempts::is_idle_runtime,
        causes::Remedy,
        context::{Context, Moment},
    },
    catalog::{self, Role},
    event::{Assignment, ConsumerKind, Settings, Stage, Syntax},
    model::Model,
    proxy::{ProxyUrl, Tool, Variable},
    target::{Scheme, Target},
};

/// What the user asked for.
pub struct Wish {
    /// Without its login.
    pub url: ProxyUrl,
    /// The user named the cluster's ranges, so lists that are there already must gain them.
    pub has_ranges: bool,
}

/// What a fix is for.
pub enum Task<'a> {
    Move(&'a Assignment),
    /// This line's proxy is for one host, and serves nothing else on the node.
    Keep(&'a Assignment),
    SetUp(&'a Actor<'a>),
}

/// Plans for the wish, and lends each fix to `read`.
pub fn plan<T>(model: &Model, wish: &Wish, mut read: impl FnMut(&Context, Task, Fix) -> T) -> Vec<T> {
    let running = actors::all(model);
    let on_node = model.settings.values().filter(|settings| settings.consumer.root.is_none());
    let holders: Vec<Actor> = on_node.map(actors::of_files).collect();
    let context = Context::new(model, &running, Moment::Final);
    let mut tasks = moves(&context, &holders, &wish.url);
    tasks.extend(set_ups(&context, &holders, wish));
    tasks.into_iter().map(|(task, fix)| read(&context, task, fix)).collect()
}

fn lines<'a>(holder: &Actor<'a>) -> impl Iterator<Item = &'a Assignment> + use<'a> {
    holder.settings.into_iter().flat_map(|settings| &settings.assignments)
}

fn target_of(line: &Assignment) -> Option<Target> {
    line.variable.url()?.target
}

fn request<'a>(actor: &'a Actor<'a>, remedy: Remedy<'a>) -> Request<'a> {
    Request { actor, remedy, accusation: None, needs_exemptions: false }
}

/// Lines without an effect move too, so that nothing has the old proxy afterwards.
fn moves<'a>(context: &Context<'a>, holders: &'a [Actor<'a>], url: &ProxyUrl) -> Vec<(Task<'a>, Fix<'a>)> {
    let for_all_hosts = holders.iter().flat_map(lines).filter(|line| line.variable.scope().is_none());
    let general: Vec<Target> = for_all_hosts.filter_map(target_of).chain(url.target.clone()).collect();
    let mut all = Vec::new();
    for holder in holders {
        for line in lines(holder).filter(|line| line.variable.url().is_some() && !line.derived) {
            if line.variable.scope().is_some() && !target_of(line).is_some_and(|target| general.contains(&target)) {
                all.push((Task::Keep(line), Fix::default()));
            } else if line.syntax != Syntax::JavaOption || target_of(line) != url.target {
                all.push((Task::Move(line), moved(context, holder, line, url)));
            }
        }
    }
    all
}

fn moved<'a>(context: &Context<'a>, actor: &'a Actor<'a>, line: &'a Assignment, url: &ProxyUrl) -> Fix<'a> {
    let place = match (edits::owner_of(context, actor), line.syntax) {
        (Some(owner), _) => Place::Managed(owner),
        (None, Syntax::SnapState) => Place::Managed(Owner::SnapOptions),
        (None, Syntax::JavaOption) => Place::Options(Some(line)),
        (None, _) => Place::Line(line),
    };
    let mut changes = vec![change(actor, place, line.variable.full_name(), url.tidy(None).unwrap_or_default())];
    if let Some(proxy) = url.target.as_ref().filter(|_| line.syntax == Syntax::JavaOption) {
        let port = proxy.port.unwrap_or_default().to_string();
        changes[0].value = proxy.host.to_string().into();
        changes.push(change(actor, place, line.variable.name().replace("Host", "Port"), port));
    }
    let mut fix = Fix::default();
    if target_of(line).is_none() && line.uncertain {
        fix.warn(Caveat::UnknownProxy);
    }
    let is_effective = actor.settings.is_some_and(|settings| settings.effective().any(|other| other == line));
    // The init's defaults reach every unit, and only the cluster's are restarted for them.
    let is_own =
        line.syntax != Syntax::Manager && actor.unit.is_none() && actor.kind() != Some(ConsumerKind::Container);
    if is_effective && (is_own || is_in_use(context, actor)) {
        restarts::add(context, &request(actor, Remedy::Exempt), changes, &mut fix);
    } else {
        fix.changes = changes;
    }
    restarts::finish(context, &[], &mut fix);
    fix.warn(Caveat::KeepOldProxy);
    fix
}

fn change<'a>(actor: &'a Actor<'a>, place: Place<'a>, name: String, value: impl Into<Arc<str>>) -> Change<'a> {
    Change { actor, place, name, value: value.into(), has_unknown_pieces: false }
}

/// The daemon that the holder's files start on this node.
fn daemon_of<'a>(context: &Context<'a>, holder: &Actor) -> Option<&'a Actor<'a>> {
    let consumer = |actor: &Actor| actor.settings.map(|settings| settings.consumer.clone());
    context.actors.iter().find(|actor| actor.is_daemon() && consumer(actor) == consumer(holder))
}

fn is_in_use(context: &Context, holder: &Actor) -> bool {
    daemon_of(context, holder).is_some_and(|daemon| !is_idle_runtime(context, daemon))
}

fn set_ups<'a>(context: &Context<'a>, holders: &'a [Actor<'a>], wish: &Wish) -> Vec<(Task<'a>, Fix<'a>)> {
    let pulls_images = |holder: &&Actor| holder.program.is_runtime() || holder.program.role == Role::Supervisor;
    let runtimes = holders.iter().filter(|holder| holder.unit.is_some()).filter(pulls_images);
    let mut chosen: Vec<&Actor> = runtimes.filter(|holder| is_in_use(context, holder)).collect();
    let lacks_proxy = |holder: &Actor| !holder.has_proxy() && !holder.gives_runtime_a_proxy();
    let is_unbuilt = context.model.node.stage == Stage::NotStarted;
    let is_fresh = holders.iter().all(|holder| !holder.has_proxy())
        || (is_unbuilt
            && chosen.iter().any(|holder| holder.settings.is_some_and(has_unit_file) && lacks_proxy(holder)));
    let is_login =
        |holder: &&Actor| holder.is_login_shell() && holder.settings.is_some_and(|own| !own.consumer.is_users());
    chosen.extend(holders.iter().filter(is_login));

    let mut requests = Vec::new();
    for holder in chosen {
        let is_installed = holder.settings.is_some_and(has_unit_file);
        if lacks_proxy(holder) && (is_fresh || is_installed) {
            requests.push(request(holder, Remedy::AddProxy(wish.url.clone())));
        } else if holder.has_proxy() && (is_fresh || wish.has_ranges) {
            requests.push(request(holder, Remedy::Exempt));
        }
    }
    let list = list::build(context, &requests.iter().collect::<Vec<_>>(), &Traffic::new(&[], &[]));
    let mut all = Vec::new();
    for request in &requests {
        let changes = edits::changes(context, request, Some(&list.value));
        if changes.is_empty() {
            continue;
        }
        let mut fix = Fix::default();
        restarts::add(context, request, changes, &mut fix);
        // The user has named it.
        fix.caveats.retain(|caveat| *caveat != Caveat::UnconfirmedProxy);
        fix.caveats.extend(list.caveats.iter().cloned());
        restarts::finish(context, &[], &mut fix);
        all.push((Task::SetUp(request.actor), fix));
    }
    for holder in holders.iter().filter(|holder| is_fresh && !holder.has_proxy()) {
        let fix = of_package_manager(context, holder, &wish.url, &list.value);
        all.extend(fix.map(|fix| (Task::SetUp(holder), fix)));
    }
    all
}

/// The runtime of a node that has none yet is only expected, which its program's name marks.
fn has_unit_file(settings: &Settings) -> bool {
    settings.consumer.kind == ConsumerKind::Unit && settings.program.is_none()
}

fn of_package_manager<'a>(context: &Context<'a>, actor: &'a Actor<'a>, url: &ProxyUrl, list: &str) -> Option<Fix<'a>> {
    let (path, syntax) = actor.settings?.place_to_add.as_ref().filter(|_| actor.kind() == Some(ConsumerKind::Tool))?;
    let tool = catalog::PACKAGE_MANAGERS.iter().find(|manager| manager.file == path)?.tool;
    let names = crate::text::distinct([Scheme::Http, Scheme::Https].map(|scheme| tool.proxy_key(scheme)));
    let mut values: Vec<(String, String)> =
        names.iter().filter_map(|name| Some((name.to_string(), url.tidy(None)?))).collect();
    let mut fix = Fix::default();
    match tool.list_key() {
        Some(name) if !list.is_empty() => values.push((name.to_owned(), list.to_owned())),
        _ => fix.warn(Caveat::ProxiesMirrors(tool)),
    }
    values.extend(context.cluster.declared.iter().filter_map(|entry| direct_key(tool, &entry.text)));
    if *syntax == Syntax::Sysconfig {
        values.push((crate::proxy::tool::SYSCONFIG_SWITCH.to_owned(), "yes".to_owned()));
    }
    let place = Place::NewLine { path, syntax: *syntax };
    fix.changes = values.into_iter().map(|(name, value)| change(actor, place, name, value)).collect();
    Some(fix)
}

/// The name and value that send this host direct, if it is one and the tool has such a key.
fn direct_key(tool: Tool, host: &str) -> Option<(String, String)> {
    let is_host = !host.starts_with(['.', '*']) && !host.contains('/');
    let key =
        Variable::key(tool, tool.proxy_key(Scheme::Http), tool.direct_value().filter(|_| is_host)?)?.scoped(host)?;
    Some((key.full_name(), key.value().to_owned()))
}

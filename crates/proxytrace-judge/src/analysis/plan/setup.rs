//! The fixes that give a node one proxy: those that move its settings there, and those that set up what has none.

use proxytrace_core::{
    catalog,
    event::{ConsumerKind, MirrorKind, Settings, Stage, Syntax},
    proxy::{ProxyUrl, Tool, Variable, tool::SYSCONFIG_SWITCH},
    target::{Host, Scheme},
    text::distinct,
};

use super::{
    edits,
    fix::{Caveat, Change, ChangeLocation, Fix},
    list, mirrors, moves,
    proxy_request::{ProxyRequest, Task, is_in_use},
    request::FixRequest,
    restarts,
    traffic::Traffic,
};
use crate::{
    analysis::{
        actors::{self, Actor},
        causes::Remedy,
        context::{Context, Moment},
    },
    model::Model,
};

/// Plans for the request, and lends each fix to `read`.
pub fn plan<T>(model: &Model, proxy_request: &ProxyRequest, mut read: impl FnMut(&Context, Task, Fix) -> T) -> Vec<T> {
    let running = actors::all(model);
    let on_node = model.settings.values().filter(|settings| settings.consumer.root.is_none());
    let of_files: Vec<Actor> = on_node.map(actors::of_files).collect();
    let context = Context::new(model, &running, Moment::Final);
    let mut tasks = moves::all(&context, &of_files, proxy_request);
    tasks.extend(set_ups(&context, &of_files, proxy_request));
    for (_, fix) in &mut tasks {
        if fix.changes.iter().any(|change| change.value.contains("://")) {
            fix.caveats.extend(proxy_request.url.target.clone().map(Caveat::Unchecked));
        }
    }
    tasks.into_iter().map(|(task, fix)| read(&context, task, fix)).collect()
}

fn set_ups<'a>(
    context: &Context<'a>,
    of_files: &'a [Actor<'a>],
    proxy_request: &ProxyRequest,
) -> Vec<(Task<'a>, Fix<'a>)> {
    let runtimes = of_files.iter().filter(|actor| actor.unit.is_some() && actor.program.pulls_images());
    let mut chosen: Vec<&Actor> = runtimes.filter(|actor| is_in_use(context, actor)).collect();
    let lacks_proxy = |actor: &Actor| !actor.has_proxy() && !actor.gives_runtime_a_proxy();
    let is_unbuilt = context.model.node.stage == Stage::NotStarted;
    let has_runtime_without_proxy =
        chosen.iter().any(|actor| actor.settings.is_some_and(has_unit_file) && lacks_proxy(actor));
    let is_fresh = !of_files.iter().any(moves::has_node_proxy) || (is_unbuilt && has_runtime_without_proxy);
    let is_login =
        |actor: &&Actor| actor.is_login_shell() && actor.settings.is_some_and(|own| !own.consumer.belongs_to_user());
    chosen.extend(of_files.iter().filter(is_login));

    let mut requests = Vec::new();
    for actor in chosen {
        let is_installed = actor.settings.is_some_and(has_unit_file);
        if lacks_proxy(actor) && (is_fresh || is_installed) {
            requests.push(FixRequest::new(actor, Remedy::AddProxy(proxy_request.url.clone())));
        } else if actor.has_proxy() && (is_fresh || proxy_request.has_ranges) {
            requests.push(FixRequest::new(actor, Remedy::Exempt));
        }
    }
    let list = list::build(context, &requests.iter().collect::<Vec<_>>(), &Traffic::new(context.model, &[], &[]));
    let mut all = Vec::new();
    for request in &requests {
        let changes = edits::changes(context, request, Some(&list.value));
        if changes.is_empty() {
            continue;
        }
        let mut fix = Fix::default();
        restarts::add(context, request, changes, &mut fix);
        // The user has named the proxy.
        fix.caveats.retain(|caveat| *caveat != Caveat::UnconfirmedProxy);
        fix.caveats.extend(list.caveats.iter().cloned());
        restarts::finish(context, &[], &mut fix);
        all.push((Task::SetUp(request.actor), fix));
    }
    if is_fresh {
        for actor in of_files.iter().filter(|actor| !actor.has_proxy()) {
            if let Some(fix) = of_package_manager(context, actor, &proxy_request.url, &list.value) {
                all.push((Task::SetUp(actor), fix));
            }
        }
    }
    all
}

/// On a node that has no runtime yet, the expected one has settings with `program` set, and no unit file.
fn has_unit_file(settings: &Settings) -> bool {
    settings.consumer.kind == ConsumerKind::Unit && settings.program.is_none()
}

fn of_package_manager<'a>(context: &Context<'a>, actor: &'a Actor<'a>, url: &ProxyUrl, list: &str) -> Option<Fix<'a>> {
    if actor.consumer_kind() != Some(ConsumerKind::Tool) {
        return None;
    }
    let (path, syntax) = actor.settings?.place_to_add.as_ref()?;
    let tool = catalog::PACKAGE_MANAGERS.iter().find(|manager| manager.file == path)?.tool;
    let names = distinct([Scheme::Http, Scheme::Https].map(|scheme| tool.proxy_key(scheme)));
    let mut values: Vec<(String, String)> =
        names.iter().filter_map(|name| Some((name.to_string(), url.corrected(None)?))).collect();
    let mut fix = Fix::default();
    match tool.list_key() {
        Some(name) if !list.is_empty() => values.push((name.to_owned(), list.to_owned())),
        _ => fix.add_caveat(Caveat::ProxiesMirrors(tool)),
    }
    let repositories = inner_repositories(context, actor);
    let declared = context.cluster.declared.iter().map(|entry| entry.text.clone());
    let direct = distinct(declared.chain(repositories.iter().map(Host::to_string)));
    values.extend(direct.iter().filter_map(|host| direct_key(tool, host)));
    if !repositories.is_empty() && tool.list_key().is_none() && tool.direct_value().is_none() {
        fix.add_caveat(Caveat::CannotExempt(tool, repositories));
    }
    if *syntax == Syntax::Sysconfig {
        values.push((SYSCONFIG_SWITCH.to_owned(), "yes".to_owned()));
    }
    let place = ChangeLocation::NewLine { path, syntax: *syntax };
    fix.changes = values.into_iter().map(|(name, value)| Change::new(actor, place, name, value)).collect();
    Some(fix)
}

/// The repositories that must stay direct, and that have no proxy key of their own.
fn inner_repositories(context: &Context, actor: &Actor) -> Vec<Host> {
    let has_key = |host: &Host| actor.variables.iter().any(|key| key.scope() == Some(&host.to_string()));
    let all = context.model.node.mirrors.iter().filter(|mirror| mirror.kind == MirrorKind::Packages);
    let inner = all.filter(|mirror| mirrors::works_direct(context, mirror) && !has_key(&mirror.host));
    inner.map(|mirror| mirror.host.clone()).collect()
}

/// The name and value that send this host direct, if it is a single host and the tool has such a key.
fn direct_key(tool: Tool, host: &str) -> Option<(String, String)> {
    if host.starts_with(['.', '*']) || host.contains('/') {
        return None;
    }
    let key = Variable::key(tool, tool.proxy_key(Scheme::Http), tool.direct_value()?)?.scoped(host)?;
    Some((key.full_name(), key.value().to_owned()))
}

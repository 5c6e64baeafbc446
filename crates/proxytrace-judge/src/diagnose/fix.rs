//! A fix in words and commands.

use proxytrace_core::{
    catalog::{
        Impact, ProgramRole, container_name,
        deployers::{OTHER_TEMPLATE, STATIC_POD, STATIC_POD_FOLDER, deployer},
        is_openrc_service, kubernetes,
        objects::EXTRA_ENVS,
    },
    event::{Assignment, ManagedBy, Reference, at_line},
    proxy::{Garble, Variables},
    text::{count, distinct, list, shell_word},
};

use super::{
    finding::{Command, Detail, Edit, PlannedEdit, Steps},
    phrases,
};
use crate::analysis::{
    actors::Actor,
    context::Context,
    plan::{Caveat, Change, ChangeLocation, Fix, ManagingTool, Step, WithholdReason},
    verdict::Safety,
};

/// Everything that a person needs to follow this fix.
pub fn steps(context: &Context, fix: &Fix) -> Steps {
    let in_templates = place_in_templates(&fix.changes);
    let flags = &context.model.options.overrides.kubectl_flags;
    Steps {
        edits: fix.changes.iter().map(|change| edit(context, change, &in_templates)).collect(),
        commands: fix.steps.iter().map(|step| command(step, flags)).collect(),
        notes: fix.caveats.iter().map(note).collect(),
        replay: fix.replay,
        safety: fix.safety(),
        is_automatic: fix.safety() != Safety::Manual
            && !fix.is_in_nested_node()
            && fix.changes.iter().all(|change| change.place.is_in_file()),
    }
}

/// Why no fix is offered.
pub fn withheld(withheld: WithholdReason) -> String {
    let reason = match withheld {
        WithholdReason::ChangesNothing => "its settings have the values that one would give them",
        WithholdReason::RepairsNothing => "no list that can be made from this trace repairs it",
        WithholdReason::UnsetByUnit => {
            "its unit would remove the new value, so first take the variable out of UnsetEnvironment=, which `systemctl cat` shows"
        }
        WithholdReason::Renumbered => "the bundle's addresses were replaced; run `proxytrace fix` on the node",
        WithholdReason::Garbled => "it would replace a value that holds other text, so correct that one first",
        WithholdReason::ListUnread => {
            "its environment could not be read whole, so a new list could lack entries that it has"
        }
        WithholdReason::NeedsRelay => {
            "the node's proxy takes no Basic login, so run a local relay such as cntlm or px, and give that to `proxytrace fix --proxy`"
        }
        WithholdReason::NeedsSocks => {
            "the proxy is a SOCKS proxy, and this client may speak no SOCKS, so give it an http:// proxy"
        }
        WithholdReason::ProxyFails => "the node's proxy failed others in this trace, so mend that first",
        WithholdReason::Reroutes(number) => &format!(
            "it would reroute {} that worked; name their networks with --internal or --external",
            count(number, "connection")
        ),
    };
    format!("no fix is offered: {reason}")
}

/// What is wrong with a garbled value, and what a person must do. `subject` names the variable and its place.
pub fn garbled(subject: &str, garble: Garble) -> String {
    format!("{subject} {}: {}", garble.problem(), garble.remedy())
}

fn edit(context: &Context, change: &Change, in_templates: &str) -> PlannedEdit {
    let mut planned = PlannedEdit {
        edit: Edit { path: None, line: None, syntax: None, variable: change.name.clone(), value: change.value.clone() },
        elsewhere: None,
        is_managed: false,
        starts_file: false,
        has_unknown_pieces: change.has_unknown_pieces,
    };
    match change.place {
        ChangeLocation::Line(line) => {
            planned.edit.path = Some(line.path.clone());
            planned.edit.line = Some(line.line);
            planned.edit.syntax = Some(line.syntax);
        }
        ChangeLocation::NewLine { path, syntax } => {
            planned.edit.path = Some(path.to_owned());
            planned.edit.syntax = Some(syntax);
            let of_files = change.actor.settings.into_iter().flat_map(|settings| settings.effective());
            planned.starts_file =
                of_files.chain(&change.actor.process.own_settings.lines).all(|line| line.path != path);
        }
        ChangeLocation::Environment => planned.elsewhere = Some(place_of_environment(context, change.actor)),
        ChangeLocation::Options(line) => {
            let at = at_line(line.filter(|_| !change.actor.is_live_spec()));
            let running_in = change.actor.process.pod.as_ref().filter(|_| !change.actor.is_spec());
            let pod = running_in.map(|pod| format!(" in the pod {pod}")).unwrap_or_default();
            planned.elsewhere = Some(format!("in the -D options of {}{pod}{at}", phrases::title(change.actor)));
        }
        ChangeLocation::Object(reference) => {
            let pod = change.actor.process.pod.as_deref().unwrap_or_default();
            let namespace = pod.split('/').next().unwrap_or_default();
            let doubt = if reference.uncertain { ", which was not read and is the likely source" } else { "" };
            planned.elsewhere = Some(format!("in {} of the namespace {namespace}{doubt}", reference.object));
            planned.edit.variable.clone_from(&reference.key);
        }
        ChangeLocation::Managed(owner) => {
            planned.elsewhere = Some(place_in_manager(change.actor, owner, in_templates));
            planned.is_managed = true;
        }
    }
    planned
}

/// Where to make those of the changes whose values templates have written. One value often feeds them all.
fn place_in_templates(changes: &[Change]) -> String {
    let mut templates = Vec::new();
    let mut readers = Vec::new();
    for change in changes {
        if let ChangeLocation::Managed(ManagingTool::Template(generated)) = change.place {
            templates.push(&generated.template);
            readers.push(phrases::title(change.actor));
        }
    }
    let (templates, readers) = (list(distinct(templates), 6), list(distinct(readers), 2));
    format!(
        "this is the output of {templates}, which `proxytrace fix -f CHART` mends; or by hand, in the source for {readers}"
    )
}

/// Where to set a variable that no file of the node holds.
fn place_of_environment(context: &Context, actor: &Actor) -> String {
    if let Some(settings) = actor.settings
        && let Some((namespace, owner, container)) = settings.consumer.workload()
    {
        return match &settings.place_to_add {
            Some(_) if let Some(line) = source_of_proxy(actor) => format!("beside the proxy at {}", line.location()),
            Some((path, _)) if owner.is_empty() => format!("in {path}"),
            Some((path, _)) if owner == EXTRA_ENVS => format!("under the extraEnvs: of {container} in {path}"),
            Some((path, _)) => format!("under env: of the container {container}, in {owner} in {path}"),
            None => format!("for the container {container}, in {owner} of the namespace {namespace}"),
        };
    }
    let container = container_name(&actor.process);
    let of_container = container.map(|name| format!("for the container {name}, ")).unwrap_or_default();
    let is_inferred = context.model.spec_of(&actor.process).is_none();
    match (&actor.process.pod, &actor.process.container) {
        (Some(pod), _) => match context.owner_of(actor) {
            Some(owner) if is_inferred => {
                format!("{of_container}in the spec that the pod {pod} is made from, which by its name is {owner}")
            }
            Some(owner) => format!("{of_container}in {owner}, which the pod {pod} is made from"),
            None => format!("{of_container}in the spec that the pod {pod} is made from"),
        },
        (None, Some(container)) if actor.process.is_contained() => format!("when the container {container} is started"),
        _ if actor.has_parent(ProgramRole::Scheduler) => {
            format!("in the crontab that starts {}, above its job", actor.name())
        }
        _ if actor.is_login_shell() => "where your shell gets its variables".to_owned(),
        _ => format!("in the environment that {} starts from", phrases::title(actor)),
    }
}

/// The proxy's line, for a spec whose variables stand in no `env` of its own.
fn source_of_proxy<'a>(actor: &Actor<'a>) -> Option<&'a Assignment> {
    actor.declaration.filter(|own| own.definition.is_some() || own.rendering.is_some())?;
    actor.origin(&actor.proxies.first()?.variable)
}

/// Where to make a change that another tool would overwrite.
fn place_in_manager(actor: &Actor, owner: ManagingTool, in_templates: &str) -> String {
    match owner {
        ManagingTool::Distribution(manager) => {
            format!("{} owns the node's files: {}", manager.name, manager.how_to_change)
        }
        ManagingTool::Overruled { manager, path } => {
            format!("{path} replaces the value that {} gives: remove it, or in whatever writes it", manager.name)
        }
        ManagingTool::Writer(writer) => writer.how_to_change.to_owned(),
        ManagingTool::Template(_) => in_templates.to_owned(),
        ManagingTool::InCluster(manager, reference) => place_in_cluster(actor, manager, reference),
        ManagingTool::SnapOptions => "with `snap set system`".to_owned(),
        ManagingTool::OfFile { tool, path } => format!("{tool} would write {path} again: in what {tool} makes it from"),
        ManagingTool::Named(tool) => {
            let file =
                actor.settings.and_then(|settings| settings.effective().last()).map_or("this file", |line| &line.path);
            place_in_manager(actor, ManagingTool::OfFile { tool, path: file }, in_templates)
        }
    }
}

/// Where to change a workload, or its ConfigMap, that something in the cluster writes.
fn place_in_cluster(actor: &Actor, manager: &ManagedBy, reference: Option<&Reference>) -> String {
    let ManagedBy { kind, namespace, name, key } = manager;
    if kind == STATIC_POD {
        let path = format!("{STATIC_POD_FOLDER}/{}", key.as_deref().unwrap_or_default());
        return format!(
            "this pod only mirrors a manifest on the node {name}: run `sudo proxytrace fix` there, or in that file, usually {path}"
        );
    }
    if kind == OTHER_TEMPLATE {
        return format!(
            "the template of {name} has other values, so finish its rollout; if new pods get these too, a webhook adds them: in its settings"
        );
    }
    let object = reference.map_or(phrases::title(actor), |reference| reference.object.clone());
    let at = key.as_ref().map(|key| format!(", at or beside {key}")).unwrap_or_default();
    let restart = if reference.is_some() { ", and before you restart its pods" } else { "" };
    let Some(deployer) = deployer(kind) else {
        return format!("the operator of {kind}/{name} would undo a change to {object}: in that resource{at}{restart}");
    };
    let name = if namespace.is_empty() { name.clone() } else { format!("{namespace}/{name}") };
    format!("the {kind} {name} would undo a change to {object}: {}{at}{restart}", deployer.place)
}

/// The shell command that takes this step. `kubectl_flags` choose the cluster.
pub fn command(step: &Step, kubectl_flags: &[String]) -> Command {
    Command { text: command_text(step, kubectl_flags), needs_root: step.needs_root() }
}

fn command_text(step: &Step, kubectl_flags: &[String]) -> String {
    let kubectl =
        kubectl_flags.iter().fold("kubectl".to_owned(), |start, flag| format!("{start} {}", shell_word(flag)));
    match step {
        Step::Reload { root } => inside(*root, "systemctl daemon-reload"),
        Step::Restart { unit, root } if is_openrc_service(unit) => {
            inside(*root, &format!("rc-service --ifstarted {} restart", shell_word(unit)))
        }
        Step::Restart { unit, root } => inside(*root, &format!("systemctl try-restart {}", shell_word(unit))),
        Step::SetDaemonSet { name, variables, has_admin_kubeconfig } => {
            // The shell that runs it may have the same wrong list.
            let client = if *has_admin_kubeconfig {
                format!("env NO_PROXY='*' kubectl --kubeconfig {}", kubernetes::ADMIN_KUBECONFIG)
            } else {
                kubectl
            };
            let set = format!("-n {} set env daemonset/{}", kubernetes::SYSTEM_NAMESPACE, shell_word(name));
            format!("{client} {set} {}", assignments(variables))
        }
        Step::SetEnv { namespace, owner, container, assignments } => {
            let container = container.map(|name| format!(" -c {}", shell_word(name))).unwrap_or_default();
            format!(
                "{kubectl} -n {} set env {}{container} {}",
                shell_word(namespace),
                shell_word(owner),
                assignments.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
            )
        }
        Step::Patch { namespace, object, patch } => {
            let scope = if namespace.is_empty() { String::new() } else { format!(" -n {}", shell_word(namespace)) };
            let kind = if patch.is_array() { "json" } else { "merge" };
            format!("{kubectl}{scope} patch {} --type {kind} -p {}", shell_word(object), shell_word(&patch.to_string()))
        }
        Step::RollOut { namespace, owner } => {
            format!("{kubectl} -n {} rollout restart {}", shell_word(namespace), shell_word(owner))
        }
    }
}

fn assignments(variables: &Variables) -> String {
    let words = variables.iter().map(|variable| shell_word(&format!("{}={}", variable.name(), variable.value())));
    words.collect::<Vec<_>>().join(" ")
}

/// The command for a machine inside this one, whose root is `/proc/PID/root`.
fn inside(root: Option<&str>, command: &str) -> String {
    let Some(root) = root else { return command.to_owned() };
    let init = root.trim_start_matches("/proc/").trim_end_matches("/root");
    format!("nsenter --all --target {} {command}", shell_word(init))
}

fn effect(impact: Impact) -> &'static str {
    match impact {
        Impact::ControlPlane => "stops this node's control plane for a moment: do one node at a time",
        Impact::Containers | Impact::Nothing => "may stop the containers that it runs",
    }
}

/// What must be known of a fix, or of why there is none.
pub fn note(caveat: &Caveat) -> Detail {
    let (kind, text) = match caveat {
        Caveat::Stops(unit, impact) => ("disruptive", format!("restarting {unit} {}", effect(*impact))),
        Caveat::StopsDependent(unit, dependent, impact) => (
            "disruptive",
            format!("{dependent} requires {unit} and so restarts with it, which {}", effect(*impact)),
        ),
        Caveat::StopsUnit(unit) => ("disruptive", format!("{unit} stops while it restarts")),
        Caveat::RestartsStaticPods => (
            "disruptive",
            "each static pod restarts when its manifest is saved; do the control-plane nodes one at a time".to_owned(),
        ),
        Caveat::RestartsDaemonSet(name) => ("disruptive", format!("{name} restarts on every node")),
        Caveat::NotRestarted(unit) => ("note", format!("{unit} gets the value when it is next started")),
        Caveat::PodNotReplaced => (
            "manual",
            "a static pod restarts when its manifest changes: if this one has not, read its node's log".to_owned(),
        ),
        Caveat::LogInAgain => ("note", "a shell gets the value at its next login, so log in again".to_owned()),
        Caveat::NextCronRun => ("note", "a job gets the value at its next run".to_owned()),
        Caveat::RecreateContainer => {
            ("manual", "a container keeps the values that it was made with: make it anew".to_owned())
        }
        Caveat::ReplacesPods(owner) => ("disruptive", format!("the pods of {owner} are replaced")),
        Caveat::KeepsPods(owner) => {
            ("manual", format!("the pods of {owner} keep their old values: replace them once the change is made"))
        }
        Caveat::Immutable(object) => {
            ("manual", format!("{object} is immutable: make one with a new name, and refer to that in each workload"))
        }
        Caveat::SharedObject(object) => {
            ("note", format!("any other workload that takes {object} gets the new value when its pods next start"))
        }
        Caveat::AliasedValue => (
            "note",
            "this value has a YAML anchor: if it also feeds something that is no proxy setting, leave it, and give the variable a value of its own".to_owned(),
        ),
        Caveat::InferredOwner(owner) => (
            "inferred",
            format!("only the pod's name says that its owner is {owner}, and a chart or an operator may undo the change: `kubectl proxytrace` asks the API server"),
        ),
        Caveat::EveryContainer(owner) => {
            ("manual", format!("the container's name is unknown, so add -c NAME if {owner} has several"))
        }
        Caveat::UnconfirmedProxy => {
            ("manual", "none of the node's own settings names this proxy: confirm that it is the network's".to_owned())
        }
        Caveat::UnknownSource(unit) => (
            "manual",
            format!(
                "the source of the proxy of {unit} is unknown: if a script that it runs sets these variables too, change them there"
            ),
        ),
        Caveat::KeepUnknownValue => {
            ("manual", "keep what the variable holds now, which proxytrace cannot evaluate".to_owned())
        }
        Caveat::Credentials => (
            "manual",
            "put your own credentials, percent-encoded, in place of USER:PASSWORD, and only where no other user can read them: on a node, `proxytrace fix --proxy http://USER@HOST:PORT` does that"
                .to_owned(),
        ),
        Caveat::RemovesForUnresolved(entry) => (
            "manual",
            format!("check the name and the resolver first: this removes {entry}, and all that it covers then goes to the proxy"),
        ),
        Caveat::GuessedUrl => {
            ("manual", "this URL is a guess: ask the proxy's operator for its scheme and port".to_owned())
        }
        Caveat::UnknownProxy => ("manual", "a command or a variable chooses this proxy: change that".to_owned()),
        Caveat::KeepOldProxy => (
            "note",
            "pods, containers and open shells keep the old proxy: `proxytrace audit --list` shows who still has it"
                .to_owned(),
        ),
        Caveat::ProxiesMirrors(tool) => {
            let way_out = if tool.direct_value().is_some() { "--internal HOST" } else { "NO_PROXY, where it is run" };
            ("note", format!("{} will ask the proxy for every mirror that is not exempted here: add your own with {way_out}", tool.name()))
        }
        Caveat::CannotExempt(tool, hosts) => (
            "manual",
            format!(
                "{} would ask the proxy for {} too: first set proxy=_none_ in the repositories there",
                tool.name(),
                list(hosts, 8)
            ),
        ),
        Caveat::KeepsDirect(hosts) => (
            "inferred",
            format!(
                "the list keeps the direct route to {}, which the node's files name as a source of images or packages: if one needs the proxy, run this again with --external",
                list(hosts, 8)
            ),
        ),
        Caveat::ProxiesUnknown(hosts) => (
            "unknown",
            format!(
                "the proxy will be asked for {}, which the node's files name: if one lies inside, run this again with --internal",
                list(hosts, 8)
            ),
        ),
        Caveat::KeepsEntry(word) => ("unknown", format!("{word} is no host and no range, and stays in the list: correct it")),
        Caveat::CannotKeepEntry(word) => {
            ("manual", format!("the old list has {word}, which is no host and no range: add what it was meant for"))
        }
        Caveat::Garbled(subject, garble) => ("manual", format!("before anything else, {}", garbled(subject, *garble))),
        Caveat::Unchecked(proxy) => {
            ("unknown", format!("nothing was seen to work through {proxy}: `proxytrace probe` tries it"))
        }
        Caveat::MayOverrideUnreadFile(path) => (
            "manual",
            format!("{path} could not be read, and a new line may override what it sets: make it readable, and run this again"),
        ),
        Caveat::NeedsLogin(proxy) => ("manual", format!("{proxy} asks for a login, which this value lacks")),
        Caveat::DropsLogin => (
            "note",
            "a login that was written for the old proxy is removed: if the new one needs a login, give --proxy http://USER@HOST:PORT"
                .to_owned(),
        ),
        Caveat::NoPodRange => {
            ("unknown", "the cluster's pod range is not known, so check that the list covers it, or run this again with --pod-cidr".to_owned())
        }
        Caveat::NamesNoNode(networks) if networks.is_empty() => (
            "unknown",
            "the nodes' network was not found, and they are too many to name: run this again with --node-cidr".to_owned(),
        ),
        Caveat::NamesNoNode(networks) => (
            "note",
            format!("the list has {} in place of the nodes' names, because the cluster's programs dial nodes by address", list(networks, 4)),
        ),
        Caveat::UnlistedNodes => (
            "note",
            "the list names only some of the nodes: run this again with --node-cidr".to_owned(),
        ),
        Caveat::LeftOut(entry, target) => {
            ("note", format!("the list leaves out {entry}, because {target} goes through the proxy"))
        }
        Caveat::LeftOutFor(entry, library) => {
            ("note", format!("the list leaves out {entry}, because {library} throws on it: give it only to other programs"))
        }
        Caveat::FatalFor(entry, client) => {
            ("note", format!("{} throws on {entry}: give a program that uses it a list without that", client.describe()))
        }
        Caveat::HalfBuilt(setup) => (
            "note",
            format!(
                "this node had no cluster, and the failed run left one half built: after the edits, clear it with `{}`, and start again from a new login",
                setup.reset
            ),
        ),
        Caveat::UndoneBy(text) => ("note", text.to_string()),
    };
    Detail::new(kind, text)
}

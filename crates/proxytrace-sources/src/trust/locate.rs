//! Says which files and folders a program takes its authorities from, without reading them.

use proxytrace_core::{
    catalog::trust_redirects::Redirect,
    catalog::trust_rules::{DefaultStore, GIT_WITH_GNUTLS, OLD_CURL, OLD_CURL_BANNERS, Reaction, RegistryTrust},
    event::{Problem, UnixMillis},
    proxy::login::MASK,
    target::Target,
    trust::{Origin, Runtime, Source, SourceKind, TrustRules, TrustStore},
};

use super::{
    binary::holds_text,
    java,
    launch::Launch,
    node, python, registries,
    selection::{Defaults, Selection},
};
use crate::{
    node::{Root, command_line::absolute},
    settings::{Files, tools},
};

/// The stores that a program may use. A Python that has requests has two, and its traffic does not show which it used.
pub fn describe(root: &Root, launch: &Launch, registry: Option<&Target>) -> Vec<TrustStore> {
    variants(root, launch).iter().map(|launch| locate(root, launch, registry).store).collect()
}

pub fn variants(root: &Root, launch: &Launch) -> Vec<Launch> {
    let mut launches = vec![launch.clone()];
    if launch.runtime == Runtime::Python && python::has_requests(&Selection::new(root, launch)) {
        launches.push(launch.with_runtime(Runtime::Requests));
    }
    launches
}

pub fn locate<'a>(root: &'a Root, launch: &'a Launch, registry: Option<&Target>) -> Selection<'a> {
    let rules = launch.runtime.rules();
    let mut selection = Selection::new(root, launch);
    add_own_keys(&mut selection);
    for redirect in Redirect::of(launch.runtime) {
        if selection.settings.get(redirect.name).is_some() {
            let reason = format!("it may choose another store for {}, and proxytrace does not follow it", rules.name);
            selection.doubt(Problem::new(redirect.name, reason));
        }
    }
    drop_ignored_bundle(&mut selection);
    add_main_sources(&mut selection);
    if let Some((setting, path)) = selection.first_set(rules, rules.extra) {
        selection.add_named(&path, SourceKind::Bundle, setting);
    }
    for (setting, values) in rules.unchecked {
        let turns_off = |value: &str| values.is_empty() || values.contains(&value.to_ascii_lowercase().as_str());
        if selection.settings.get(setting).is_some_and(turns_off) {
            selection.store.unchecked_by = Some((*setting).to_owned());
        }
    }
    if let Some(trust) = rules.registries {
        registries::add_sources(&mut selection, trust, registry);
    }
    drop_unused_places(&mut selection);
    let times = selection.store.sources.iter().filter_map(|source| loaded_state(&selection, source, &source.path));
    selection.store.changed = times.max();
    selection
}

/// When a file of this source changed, if the process reads it only at its start.
pub fn loaded_state(selection: &Selection, source: &Source, path: &str) -> Option<UnixMillis> {
    let root = selection.root;
    match (source.origin, selection.store.runtime.rules().registries) {
        (Origin::Registry, Some(RegistryTrust::Yaml(file))) => root.changed(file),
        (Origin::Registry, _) => None,
        _ => root.changed(&selection.as_opened(source, path)),
    }
}

/// A program looks in several usual places, and most need only one.
fn drop_unused_places(selection: &mut Selection) {
    let mut sources = std::mem::take(&mut selection.store.sources);
    let is_unused = |source: &Source| {
        source.is_missing
            && source.origin == Origin::System
            && selection.reactions(source).missing == Reaction::SkipsFile
    };
    if sources.iter().all(is_unused) {
        #[expect(clippy::disallowed_methods, reason = "none of them exists, and one shows where it looks")]
        sources.truncate(1);
    } else {
        sources.retain(|source| !is_unused(source));
    }
    selection.store.sources = sources;
}

/// npm acts as if it had no `cafile` where that file is missing or has no bytes.
fn drop_ignored_bundle(selection: &mut Selection) {
    let Selection { root, launch, .. } = *selection;
    let rules = launch.runtime.rules();
    let Some((setting, path)) = selection.first_set(rules, rules.bundle) else { return };
    let is_known = path != MASK && !root.is_bundle() && (path.starts_with('/') || !launch.directory.is_empty());
    if rules.bad_bundle.missing != Reaction::FallsBack || !is_known {
        return;
    }
    let path = absolute(&path, &launch.directory);
    if root.is_missing(&path) || root.large_file(&path, 0) == Ok(Some(Vec::new())) {
        rules.bundle.iter().for_each(|name| selection.settings.remove(name));
        let reason = format!("it is missing or empty, so {} ignores {setting}", rules.name);
        selection.store.defects.push(Problem::new(path, reason));
    }
}

fn add_own_keys(selection: &mut Selection) {
    let Some(tool) = selection.launch.runtime.rules().tool else { return };
    let (lines, problems) = tools::trust_keys(selection.root, tool, &selection.launch.home);
    problems.into_iter().for_each(|problem| selection.doubt(problem));
    for line in lines {
        if line.uncertain {
            selection.doubt(Problem::new(&line.path, format!("the value of {} is not known", line.name)).at(line.line));
        }
        let in_home = line.value.strip_prefix("~/").map(|rest| format!("{}/{rest}", selection.launch.home));
        selection.settings.set(&line.name, &in_home.unwrap_or(line.value));
    }
}

fn add_main_sources(selection: &mut Selection) {
    let rules = selection.launch.runtime.rules();
    match rules.default {
        DefaultStore::Go => selection.add_replaceable(rules, selection.go_defaults()),
        DefaultStore::OpenSsl => selection.add_openssl_store(rules),
        DefaultStore::Libcurl if let Some(folder) = folder_of_git_with_gnutls(selection) => {
            selection.add_replaceable(&GIT_WITH_GNUTLS, Defaults { bundle: None, folders: vec![folder.to_owned()] })
        }
        DefaultStore::Libcurl if is_old_curl_with_both_variables(selection) => {
            selection.add_replaceable(&OLD_CURL, selection.libcurl_defaults())
        }
        DefaultStore::Libcurl => selection.add_replaceable(rules, selection.libcurl_defaults()),
        DefaultStore::GnuTls if is_wget_with_openssl(selection) => {
            selection.add_plain_openssl_store();
            selection
                .add_replaceable(&TrustRules { folder_kind: SourceKind::HashedFolder, ..*rules }, Defaults::default())
        }
        // With GnuTLS, wget's folder takes the place of the system's bundle.
        DefaultStore::GnuTls if selection.first_set(rules, rules.folders).is_some() => {
            selection.add_replaceable(rules, Defaults::default())
        }
        DefaultStore::GnuTls => selection.add_replaceable(rules, selection.system_defaults()),
        DefaultStore::Certifi => python::add_requests_store(selection),
        DefaultStore::Pip => python::add_pip_store(selection),
        DefaultStore::Node if selection.first_set(rules, rules.bundle).is_some() => {
            selection.add_replaceable(rules, Defaults::default())
        }
        DefaultStore::Node => node::add_store(selection),
        DefaultStore::Java => java::add_store(selection),
    }
}

fn folder_of_git_with_gnutls(selection: &Selection) -> Option<&'static str> {
    let system = selection.store.family?.store();
    if selection.launch.runtime == Runtime::Git && system.git_uses_gnutls { Some(system.folder) } else { None }
}

fn is_old_curl_with_both_variables(selection: &Selection) -> bool {
    let has_both = Runtime::OpenSsl.rules().settings().all(|name| selection.settings.get(name).is_some());
    if selection.launch.runtime != Runtime::Curl || !has_both {
        return false;
    }
    let Some(path) = &selection.launch.executable else { return false };
    OLD_CURL_BANNERS.into_iter().any(|banner| holds_text(selection.root, path, banner) == Some(true))
}

/// Ubuntu and Alpine build it so.
fn is_wget_with_openssl(selection: &Selection) -> bool {
    let links_openssl = |path: &String| holds_text(selection.root, path, "libssl.so") == Some(true);
    selection.launch.runtime == Runtime::Wget && selection.launch.executable.as_ref().is_some_and(links_openssl)
}

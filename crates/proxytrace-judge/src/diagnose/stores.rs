//! The words for a trust store: what a program reads, how old that is, and how to add an authority to it.
//!
//! ```text
//! = store: Node reads only its built-in roots
//! = help: or set NODE_EXTRA_CA_CERTS to its PEM file, which adds to Node's own roots; then restart the program
//! ```

use jiff::Timestamp;
use proxytrace_core::{
    catalog,
    event::UnixMillis,
    text::{distinct, list, shell_word},
    trust::{Addition, Source, SourceKind, TrustStore},
};

use super::finding::Detail;

const MAX_SOURCES: usize = 4;

/// What the program reads, such as `its built-in roots and /etc/ca.pem (from NODE_EXTRA_CA_CERTS)`.
pub fn sources(store: &TrustStore) -> String {
    let mut parts = distinct(store.sources.iter().map(source));
    if store.has_built_in_roots {
        parts.insert(0, if parts.is_empty() { "only its built-in roots" } else { "its built-in roots" }.to_owned());
    }
    if parts.is_empty() {
        return if store.defects.is_empty() { "a store that is not known" } else { "nothing" }.to_owned();
    }
    list(parts, MAX_SOURCES)
}

fn source(source: &Source) -> String {
    let is_folder = matches!(source.kind, SourceKind::Folder | SourceKind::HashedFolder);
    let path = format!("{}{}", source.path, if is_folder && !source.path.ends_with('/') { "/" } else { "" });
    match (&source.setting, source.is_missing) {
        (Some(setting), false) => format!("{path} (from {setting})"),
        (Some(setting), true) => format!("{path} (from {setting}; it does not exist)"),
        (None, false) => path,
        (None, true) => format!("{path} (it does not exist)"),
    }
}

/// The lines that say what the program reads, and what is not known of that.
pub fn details(store: &TrustStore, is_contained: bool) -> Vec<Detail> {
    let name = store.runtime.name();
    let place = if is_contained && !store.sources.is_empty() { ", inside its container" } else { "" };
    let reader = if store.is_assumed { format!("its TLS library is not known; {name}") } else { name.to_owned() };
    let is_guess = store.is_doubtful && (store.has_built_in_roots || !store.sources.is_empty());
    let verb = match (store.is_assumed, is_guess) {
        (true, _) => "would read",
        (false, true) => "may or may not read",
        (false, false) => "reads",
    };
    let mut details = vec![Detail::new("store", format!("{reader} {verb} {}{place}", sources(store)))];
    let defects = store.defects.iter().map(|defect| format!("{}: {}", defect.location(), defect.reason));
    details.extend(defects.map(|text| Detail::new("store", text)));
    if let (true, Some(changed)) = (store.is_newer_than_process(), store.changed) {
        let text = format!(
            "the process is older than its store, which changed at {}, and {name} reads it only once",
            date_and_time(changed)
        );
        details.push(Detail::new("stale", text));
    }
    let has_options = store.runtime.rules().has_options();
    if store.lacks_arguments && has_options {
        details.push(Detail::new(
            "unknown",
            "whether its arguments name another store: it had ended before they were read",
        ));
    }
    let problems = store.problems.iter().map(|problem| format!("{}: {}", problem.location(), problem.reason));
    details.extend(problems.map(|text| Detail::new("unknown", text)));
    details
}

/// The best way to add an authority to the store without proxytrace, as a clause.
pub fn own_way(store: &TrustStore, is_contained: bool) -> Option<String> {
    let way = addition(&store.additions().into_iter().next()?, store);
    let place = if is_contained { "in its image or its pod, " } else { "" };
    let restart = if store.runtime.loads_once() { "; then restart the program" } else { "" };
    let exists = |path: &str| store.sources.iter().any(|source| source.path == path && !source.is_missing);
    let first = match store.defects.iter().find(|defect| exists(&defect.path)) {
        Some(defect) => format!("make {} a bundle of whole PEM certificates; if it lacks the authority, ", defect.path),
        None if store.is_doubtful => "if it does read that store, ".to_owned(),
        None => String::new(),
    };
    Some(format!("{place}{first}{way}{restart}"))
}

/// The way to add an authority for one registry alone.
pub fn way_for_registry(store: &TrustStore) -> Option<String> {
    let is_for_registry =
        |way: &Addition| matches!(way, Addition::RegistryFolder { .. } | Addition::RegistryKey { .. });
    Some(addition(&store.additions().into_iter().find(is_for_registry)?, store))
}

fn addition(addition: &Addition, store: &TrustStore) -> String {
    let name = store.runtime.name();
    match addition {
        Addition::System(family) => {
            let system = family.store();
            let command = system.update.join(" ");
            format!("save the authority as PEM in {}/NAME{}, and run `{command}`", system.anchors, system.ending)
        }
        Addition::AddingVariable { name: variable, current: None } => {
            format!("set {variable} to the authority's PEM file, which adds to the roots of {name}")
        }
        Addition::ReplacingVariable { name: variable, current: None } => {
            format!(
                "set {variable} to a bundle of the authority and the public roots, since it replaces those of {name}"
            )
        }
        Addition::AddingVariable { name: setting, current: Some(path) }
        | Addition::ReplacingVariable { name: setting, current: Some(path) }
        | Addition::Bundle { path, setting } => {
            if store.sources.iter().any(|source| source.path == *path && source.is_missing) {
                let roots =
                    if matches!(addition, Addition::AddingVariable { .. }) { "" } else { " and the public roots" };
                return format!("create {path}, which {setting} names, with the authority{roots} as PEM");
            }
            format!("append the authority as PEM to {path}, which {setting} names")
        }
        Addition::JavaStore { path } => {
            format!("run `keytool -importcert -alias proxy-ca -file FILE -keystore {}`", shell_word(path))
        }
        Addition::RegistryFolder { folder } => {
            format!("save the authority as PEM in {folder}/ca.crt, which needs no restart")
        }
        Addition::RegistryKey { file } => {
            format!("name the authority's PEM file under `configs.HOST.tls.ca_file` in {file}, and restart {name}")
        }
    }
}

/// A process in a login's unit is not restarted with that unit.
pub fn is_service(unit: &str) -> bool {
    unit.ends_with(".service") && !catalog::is_uninterruptible(unit)
}

fn date_and_time(time: UnixMillis) -> String {
    Timestamp::from_millisecond(time).unwrap_or_default().strftime("%F %T UTC").to_string()
}

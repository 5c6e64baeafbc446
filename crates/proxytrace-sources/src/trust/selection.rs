//! Gathers the files and folders that one program reads.

use proxytrace_core::{
    catalog::trust_rules::{BadBundle, GO_BUNDLES, GO_FOLDERS, Reaction},
    event::Problem,
    proxy::login::MASK,
    text::parent,
    trust::{Family, Origin, Runtime, SYSTEM_STORES, Source, SourceKind, TrustRules, TrustSettings, TrustStore},
};

use super::{launch::Launch, system};
use crate::{
    node::{Root, command_line::absolute},
    settings::{at_most, report},
};

const MAX_FOLDERS: usize = 16;

pub struct Selection<'a> {
    pub root: &'a Root,
    pub launch: &'a Launch,
    /// Those of the launch, and the keys of the program's own files.
    pub settings: TrustSettings,
    pub store: TrustStore,
    /// Each main bundle with the rules of the library that reads it. A program may use two libraries.
    bundles: Vec<(String, BadBundle)>,
    /// The path of each source that is shown without its links, and the path that the program opens.
    opened: Vec<(String, String)>,
}

/// What a program reads unless a setting names something else.
#[derive(Default)]
pub struct Defaults {
    pub bundle: Option<(String, Origin)>,
    pub folders: Vec<String>,
}

impl<'a> Selection<'a> {
    pub fn new(root: &'a Root, launch: &'a Launch) -> Self {
        let store = TrustStore {
            runtime: launch.runtime,
            is_assumed: launch.is_assumed,
            family: system::family(root),
            started: launch.started,
            lacks_arguments: launch.lacks_arguments,
            is_doubtful: !launch.doubts.is_empty(),
            problems: launch.doubts.clone(),
            ..TrustStore::default()
        };
        Self { root, launch, settings: launch.settings.clone(), store, bundles: Vec::new(), opened: Vec::new() }
    }

    /// Notes why the program may read something else.
    pub fn doubt(&mut self, problem: Problem) {
        self.store.is_doubtful = true;
        report(&mut self.store.problems, problem);
    }

    /// The first of these settings that takes effect, with its value.
    pub fn first_set(&self, rules: &TrustRules, names: &[&'static str]) -> Option<(&'static str, String)> {
        let value_of =
            |name: &str| self.settings.get(name).filter(|value| rules.takes_empty_value || !value.is_empty());
        let is_overruled = |name: &str| {
            let mut others = rules.overruled.iter().filter(|(own, _)| *own == name).flat_map(|(_, others)| *others);
            others.any(|other| value_of(other).is_some())
        };
        names.iter().filter(|name| !is_overruled(name)).find_map(|name| Some((*name, value_of(name)?.to_owned())))
    }

    /// Adds the bundle and the folders that the settings of `rules` name, or else the defaults.
    pub fn add_replaceable(&mut self, rules: &TrustRules, defaults: Defaults) {
        let known = self.store.sources.len();
        match (self.first_set(rules, rules.bundle), defaults.bundle) {
            (Some((setting, path)), _) if path.is_empty() => self.note_empty(setting, rules.bad_bundle.missing),
            (Some((setting, path)), _) => self.add_named(&path, SourceKind::Bundle, setting),
            (None, Some((path, origin))) => self.add(&path, SourceKind::Bundle, origin),
            (None, None) => {}
        }
        self.bundles.extend(self.store.sources.get(known).map(|bundle| (bundle.path.clone(), rules.bad_bundle)));
        let Some((setting, folders)) = self.first_set(rules, rules.folders) else {
            return defaults.folders.iter().for_each(|folder| self.add(folder, rules.folder_kind, Origin::System));
        };
        if folders.is_empty() {
            self.note_empty(setting, Reaction::SkipsFile);
        }
        let folders = folders.split(':').filter(|folder| !folder.is_empty());
        for folder in at_most(folders, MAX_FOLDERS, setting, "folders", &mut self.store.problems) {
            self.add_named(folder, rules.folder_kind, setting);
        }
    }

    fn note_empty(&mut self, setting: &str, reaction: Reaction) {
        let name = self.launch.runtime.name();
        let fails = reaction == Reaction::Fails;
        let effect = if fails { "makes no TLS connection" } else { "reads nothing in its place" };
        self.store.is_broken |= fails;
        self.store.defects.push(Problem::new(setting, format!("it is set and empty, so {name} {effect}")));
    }

    /// What the program does if this source, or a file in it, has a fault.
    pub fn reactions(&self, source: &Source) -> BadBundle {
        let main = self.bundles.iter().find(|(path, _)| *path == source.path);
        main.map_or(self.launch.runtime.rules().bad_extra, |(_, reactions)| *reactions)
    }

    pub fn add(&mut self, path: &str, kind: SourceKind, origin: Origin) {
        let source = self.source(system::real_path(self.root, path), kind, origin);
        if !self.store.sources.contains(&source) {
            self.opened.push((source.path.clone(), path.to_owned()));
            self.store.sources.push(source);
        }
    }

    /// The path by which the program opens this source, or this file in it.
    pub fn as_opened(&self, source: &Source, path: &str) -> String {
        match self.opened.iter().find(|(real, _)| *real == source.path) {
            Some((real, opened)) => path.replacen(real, opened, 1),
            None => path.to_owned(),
        }
    }

    pub fn add_named(&mut self, path: &str, kind: SourceKind, setting: &str) {
        if path == MASK {
            return self.doubt(Problem::new(setting, "its value is not the path of a file, or is too long"));
        }
        if !path.starts_with('/') && self.launch.directory.is_empty() {
            return self.doubt(Problem::new(setting, "its path is relative, and the process's directory is not known"));
        }
        let source = self.source(absolute(path, &self.launch.directory), kind, Origin::Setting);
        self.store.sources.push(Source { setting: Some(setting.to_owned()), ..source });
    }

    pub fn source(&self, path: String, kind: SourceKind, origin: Origin) -> Source {
        let is_system = self.store.family.is_some_and(|family| system::is_generated(self.root, family, &path, kind));
        Source { is_missing: self.root.is_missing(&path), path, kind, origin, setting: None, is_system }
    }

    /// The folder above the `bin` that holds the program.
    pub fn prefix(&self) -> Option<String> {
        let executable = system::real_path(self.root, self.launch.executable.as_deref()?);
        Some(parent(parent(&executable)).to_owned())
    }

    pub fn go_defaults(&self) -> Defaults {
        let found = GO_BUNDLES.into_iter().find(|path| !self.root.is_missing(path));
        let bundle = found.or(self.store.family.map(|family| family.store().bundle)).unwrap_or(GO_BUNDLES[0]);
        Defaults { bundle: Some((bundle.to_owned(), Origin::System)), folders: GO_FOLDERS.map(str::to_owned).into() }
    }

    /// The system's bundle alone.
    pub fn system_defaults(&self) -> Defaults {
        let bundle = match self.store.family {
            Some(family) => Some((family.store().bundle.to_owned(), Origin::System)),
            None => self.go_defaults().bundle,
        };
        Defaults { bundle, folders: Vec::new() }
    }

    pub fn libcurl_defaults(&self) -> Defaults {
        if let Some(own) = self.own_bundle() {
            return own;
        }
        let system = self.store.family.map(Family::store).filter(|system| system.curl_reads_folder);
        Defaults { folders: system.iter().map(|system| system.folder.to_owned()).collect(), ..self.system_defaults() }
    }

    /// Adds OpenSSL's default store, or what its variables name. `rules` says how the folders are read.
    pub fn add_openssl_store(&mut self, rules: &TrustRules) {
        let known = self.store.family.map(Family::store);
        let guessed = || SYSTEM_STORES.into_iter().find(|store| self.root.exists(&format!("{}/certs", store.openssl)));
        let folder = known.or_else(guessed).map_or("/etc/ssl", |system| system.openssl);
        let defaults = self.own_bundle().unwrap_or(Defaults {
            bundle: Some((format!("{folder}/cert.pem"), Origin::System)),
            folders: vec![format!("{folder}/certs")],
        });
        self.add_replaceable(rules, defaults);
    }

    /// The same, for a program that has other rules of its own.
    pub fn add_plain_openssl_store(&mut self) {
        self.add_openssl_store(Runtime::OpenSsl.rules());
    }

    /// conda builds its OpenSSL and libcurl to read a bundle of the environment.
    fn own_bundle(&self) -> Option<Defaults> {
        let path = format!("{}/ssl/cacert.pem", self.prefix()?);
        if !self.root.exists(&path) {
            return None;
        }
        Some(Defaults { bundle: Some((path, Origin::Program)), folders: Vec::new() })
    }
}

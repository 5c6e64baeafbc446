//! The ways to add an authority to a store.

use super::settings::is_variable;
use crate::{
    catalog::trust_rules::RegistryTrust,
    event::{Family, Origin, Source, SourceKind, TrustStore, UnixMillis},
};

/// A process's start is known to 10 ms, and a file's time to a few.
const CLOCK_MARGIN: UnixMillis = 50;

/// One way to make a program trust another authority.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Addition {
    /// Put it among the system's anchors, and run the system's command.
    System(Family),
    /// Name it in a variable that adds to the program's roots. The file that the variable names now must be kept.
    AddingVariable { name: String, current: Option<String> },
    /// Name a bundle in a variable that replaces the program's roots. That bundle must keep the public roots, or what
    /// the file that the variable names now holds.
    ReplacingVariable { name: String, current: Option<String> },
    /// Append it to the bundle that an option or a key names.
    Bundle { path: String, setting: String },
    /// Import it into a keystore that the system's command does not generate.
    JavaStore { path: String },
    /// Save it in the folder of one registry, as a `.crt` file.
    RegistryFolder { folder: String },
    /// Name it under `configs.HOST.tls.ca_file` in this file.
    RegistryKey { file: String },
}

impl TrustStore {
    /// Whether the process would not have seen a change that was made at this time.
    pub fn misses_change_at(&self, time: UnixMillis) -> bool {
        self.runtime.loads_once() && self.started.is_some_and(|started| started.saturating_add(CLOCK_MARGIN) < time)
    }

    /// Whether the process may still run with an earlier state of its store.
    pub fn is_newer_than_process(&self) -> bool {
        self.changed.is_some_and(|changed| self.misses_change_at(changed))
    }

    /// Whether the system's command for authorities reaches this program.
    pub fn follows_system(&self) -> bool {
        // No folder makes up for a bundle on which the program fails.
        self.sources.iter().any(|source| source.is_system && (!self.is_broken || source.kind == SourceKind::Bundle))
    }

    /// The ways to add an authority, the best first. Any one of them is enough.
    pub fn additions(&self) -> Vec<Addition> {
        let mut additions = Vec::new();
        if let Some(family) = self.family
            && self.follows_system()
        {
            additions.push(Addition::System(family));
        }
        additions.extend(self.own_addition());
        if let Some(folder) = &self.registry_folder {
            additions.push(Addition::RegistryFolder { folder: folder.clone() });
        }
        if let Some(RegistryTrust::Yaml(file)) = self.runtime.rules().registries {
            additions.push(Addition::RegistryKey { file: file.to_owned() });
        }
        additions
    }

    /// The way that leaves the system's store as it is.
    pub fn own_addition(&self) -> Option<Addition> {
        let rules = self.runtime.rules();
        if let Some(keystore) = self.sources.iter().rfind(|source| source.kind == SourceKind::Keystore) {
            return if keystore.is_system { None } else { Some(Addition::JavaStore { path: keystore.path.clone() }) };
        }
        if let Some((setting, source)) = self.named_by(rules.bundle) {
            if source.is_system {
                return None;
            }
            let path = source.path.clone();
            if is_variable(setting) {
                return Some(Addition::ReplacingVariable { name: setting.to_owned(), current: Some(path) });
            }
            return Some(Addition::Bundle { path, setting: setting.to_owned() });
        }
        if let Some(name) = rules.extra.iter().find(|setting| is_variable(setting)) {
            let current = self.named_by(&[name]).map(|(_, source)| source.path.clone());
            return Some(Addition::AddingVariable { name: (*name).to_owned(), current });
        }
        let name = rules.bundle.iter().find(|setting| is_variable(setting))?;
        Some(Addition::ReplacingVariable { name: (*name).to_owned(), current: None })
    }

    /// The source that one of these settings names.
    fn named_by(&self, settings: &[&str]) -> Option<(&str, &Source)> {
        let named = self.sources.iter().filter(|source| source.origin == Origin::Setting);
        named.filter_map(|source| Some((source.setting.as_deref()?, source))).find(|(name, _)| settings.contains(name))
    }
}

//! Chooses a JVM's keystore, as `TrustStoreManager` does.

use proxytrace_core::{
    catalog::trust_rules::{JAVA_OPTION_ORDER, JAVA_STORE},
    event::Problem,
    proxy::login::MASK,
    trust::{Origin, SourceKind, names_option_file, option_in},
};

use super::selection::Selection;

pub fn add_store(selection: &mut Selection) {
    for variable in JAVA_OPTION_ORDER.into_iter().filter(|setting| *setting != JAVA_STORE) {
        if selection.settings.get(variable).is_some_and(|options| options == MASK || names_option_file(options)) {
            selection.doubt(Problem::new(variable, "it names a file of options, or is too long to read"));
        }
    }
    let named = JAVA_OPTION_ORDER.into_iter().find_map(|setting| {
        let value = selection.settings.get(setting)?;
        let path = if setting == JAVA_STORE { value.to_owned() } else { option_in(value, JAVA_STORE)? };
        Some((setting, path))
    });
    if let Some((setting, path)) = &named {
        if path == "NONE" {
            return selection.doubt(Problem::new(*setting, "it says that Java's store is not a file"));
        }
        selection.add_named(path, SourceKind::Keystore, setting);
        // Java falls back on `cacerts`, and says nothing.
        if !selection.store.sources.iter().any(|source| source.is_missing) {
            return;
        }
    }
    let Some(home) = selection.prefix() else {
        return selection.doubt(Problem::new("Java's own store", "the folder of this JVM is not known"));
    };
    // The JDK of Java 8 has its runtime in a folder.
    let in_jdk = format!("{home}/jre/lib/security");
    let folder = if selection.root.exists(&in_jdk) { in_jdk } else { format!("{home}/lib/security") };
    if !selection.root.exists(&folder) {
        return selection.doubt(Problem::new("Java's own store", "it is not beside the program"));
    }
    let site = format!("{folder}/jssecacerts");
    let path = if named.is_none() && selection.root.exists(&site) { site } else { format!("{folder}/cacerts") };
    selection.add(&path, SourceKind::Keystore, Origin::Program);
}

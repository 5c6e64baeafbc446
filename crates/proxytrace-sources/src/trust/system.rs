//! Recognises the family of a system or an image, and the files that its command for authorities generates.

use proxytrace_core::trust::{Family, SYSTEM_STORES, SourceKind};

use crate::{
    node::Root,
    settings::{Files, env_file},
};

/// `None` for a system that keeps its authorities in no known way, such as an image that is built from scratch.
pub fn family(root: &Root) -> Option<Family> {
    let release = ["/etc/os-release", "/usr/lib/os-release"].into_iter().find_map(|path| root.label_text(path));
    let fields = env_file::parse(&release.unwrap_or_default());
    let values = ["ID", "ID_LIKE"].into_iter().filter_map(|name| fields.iter().find(|field| field.name == name));
    let mut ids = values.flat_map(|field| field.value.split_whitespace());
    let named = ids.find_map(|id| SYSTEM_STORES.into_iter().find(|store| store.ids.contains(&id)));
    let store = named.or_else(|| SYSTEM_STORES.into_iter().find(|store| root.exists(store.mark)))?;
    Some(store.family)
}

/// The path after all links, or as it is if it leads nowhere.
pub fn real_path(root: &Root, path: &str) -> String {
    match root.resolve_path(path) {
        Ok(resolved) if resolved.exists => resolved.real_path,
        _ => path.to_owned(),
    }
}

/// Whether a new anchor reaches this file or folder once the system's command has run.
pub fn is_generated(root: &Root, family: Family, path: &str, kind: SourceKind) -> bool {
    let system = family.store();
    let real = real_path(root, path);
    if system.generated.is_some_and(|folder| real.starts_with(&format!("{folder}/"))) {
        return true;
    }
    let is = |other: &str| real == real_path(root, other);
    match kind {
        SourceKind::Bundle => is(system.bundle),
        SourceKind::Keystore => system.java.is_some_and(is) && system.java_hook.is_none_or(|hook| root.exists(hook)),
        SourceKind::Folder => is(system.folder),
        // Older systems of Red Hat's family make no links in it.
        SourceKind::HashedFolder => {
            is(system.folder) && root.list(path).names(&mut Vec::new()).iter().any(|name| is_hashed(name))
        }
    }
}

/// Whether `openssl rehash` makes such names, as `4042bcee.0`.
pub fn is_hashed(name: &str) -> bool {
    let Some((hash, number)) = name.split_once('.') else { return false };
    hash.len() == 8 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && number.parse::<u8>().is_ok()
}

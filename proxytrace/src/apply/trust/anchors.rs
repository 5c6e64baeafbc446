//! Finds what else the system's command would put into the bundle. It takes every anchor file, not only the new ones.

use proxytrace_core::{
    event::Problem,
    text::distinct,
    trust::{Family, SystemStore},
};
use proxytrace_judge::repair::TrustObstacle;
use proxytrace_sources::{
    node::Root,
    settings::Files,
    trust::{Certificate, pem_certificates},
};

use super::bundles::is_damaged;

/// Debian's and Alpine's list of the certificates to add, and with `!` of those to remove.
pub const DEBIAN_LIST: &str = "/etc/ca-certificates.conf";
const LISTED_FOLDER: &str = "/usr/share/ca-certificates";
/// The folders beside p11-kit's anchors whose certificates it keeps out of the bundle.
const BLOCKLISTS: [&str; 2] = ["blocklist", "blacklist"];
const MAX_BYTES: u64 = 8 << 20;

/// Fails if the command would spoil the bundle, or add an authority whose fingerprint is not among the `named`.
pub fn check_anchors(root: &Root, family: Family, named: &[String]) -> Result<(), TrustObstacle> {
    let store = family.store();
    let mut reader = Reader { root, problems: Vec::new() };
    let bundle = reader.bytes(store.bundle);
    if bundle.is_empty() && root.is_bundle() {
        return Ok(());
    }
    let mut settled = pem_certificates(&bundle);
    // p11-kit parses each file, and skips what it cannot use. The other commands join the files as they are.
    let uses_p11_kit = store.generated.is_some();
    if uses_p11_kit {
        settled.extend(reader.blocked(store));
    }
    let mut damaged = Vec::new();
    let mut dormant = Vec::new();
    for path in reader.anchor_paths(store) {
        let bytes = reader.bytes(&path);
        let encoded = if uses_p11_kit { pem_or_der(&bytes) } else { pem_certificates(&bytes) };
        let new: Vec<_> =
            encoded.iter().filter(|der| !settled.contains(der)).map(|der| Certificate::parse(der)).collect();
        let is_unreadable = is_damaged(&bytes) || new.iter().any(Result::is_err);
        if !uses_p11_kit && (is_unreadable || adds_other_text(&bytes, &bundle)) {
            damaged.push(path);
            continue;
        }
        for certificate in new.into_iter().flatten().filter(|each| each.is_authority || !uses_p11_kit) {
            if !named.contains(&certificate.fingerprint) {
                dormant.push((path.clone(), certificate.subject));
            }
        }
    }
    let command = store.update.join(" ");
    if !damaged.is_empty() {
        return Err(TrustObstacle::DamagedAnchors { paths: damaged, command });
    }
    if !dormant.is_empty() {
        return Err(TrustObstacle::DormantAnchors { anchors: distinct(dormant), command });
    }
    reader.problems.pop().map_or(Ok(()), |problem| Err(TrustObstacle::NotChecked(Some(problem))))
}

/// Everyone can read the bundle, so it must not gain a key. And Java's hook imports a file that is DER.
fn adds_other_text(anchor: &[u8], bundle: &[u8]) -> bool {
    let text = String::from_utf8_lossy(anchor);
    let has_other_text = pem_certificates(anchor).is_empty() || text.contains("PRIVATE KEY-----");
    has_other_text && !String::from_utf8_lossy(bundle).contains(text.trim())
}

fn pem_or_der(bytes: &[u8]) -> Vec<Vec<u8>> {
    if Certificate::parse(bytes).is_ok() { vec![bytes.to_vec()] } else { pem_certificates(bytes) }
}

struct Reader<'a> {
    root: &'a Root,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    /// The files that the system's command reads.
    fn anchor_paths(&mut self, store: &SystemStore) -> Vec<String> {
        let mut paths =
            if store.family == Family::Debian { self.below(store.anchors) } else { self.within(store.anchors) };
        if matches!(store.family, Family::Debian | Family::Flatcar) {
            paths.retain(|path| path.ends_with(store.ending));
        }
        if matches!(store.family, Family::Debian | Family::Alpine) {
            let list = self.root.text(DEBIAN_LIST, &mut self.problems).unwrap_or_default();
            let names = list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
            paths.extend(names.map(|name| format!("{LISTED_FOLDER}/{name}")));
        }
        paths
    }

    fn blocked(&mut self, store: &SystemStore) -> Vec<Vec<u8>> {
        let sources = store.anchors.trim_end_matches("/anchors");
        let paths: Vec<String> = BLOCKLISTS.iter().flat_map(|name| self.within(&format!("{sources}/{name}"))).collect();
        paths.iter().flat_map(|path| pem_or_der(&self.bytes(path))).collect()
    }

    fn within(&mut self, folder: &str) -> Vec<String> {
        self.root.list(folder).names(&mut self.problems).iter().map(|name| format!("{folder}/{name}")).collect()
    }

    /// Like `find -L`, it follows links, and enters each folder once.
    fn below(&mut self, top: &str) -> Vec<String> {
        let mut paths = Vec::new();
        let mut entered = Vec::new();
        let mut waiting = vec![top.to_owned()];
        while let Some(path) = waiting.pop() {
            if let Ok(place) = self.root.resolve_path(&path)
                && !entered.contains(&place.real_path)
            {
                entered.push(place.real_path);
                waiting.extend(self.within(&path));
            }
            paths.push(path);
        }
        paths.sort();
        paths
    }

    /// Nothing for a folder, or for a link that leads nowhere.
    fn bytes(&mut self, path: &str) -> Vec<u8> {
        let bytes = self.root.large_file(path, MAX_BYTES).map_err(|problem| self.problems.push(problem));
        bytes.ok().flatten().unwrap_or_default()
    }
}

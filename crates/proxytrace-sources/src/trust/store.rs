//! Reads the certificates of a program's store, and looks for an authority among them.

use proxytrace_core::{
    catalog::trust_rules::{BadBundle, DefaultStore, Reaction, WGET_FOLDER},
    event::{Problem, Standing, UnixMillis},
    target::Target,
    text::distinct,
    trust::{Origin, Runtime, Source, SourceKind, TrustStore},
};

use super::{
    certificate::Certificate,
    keystore::keystore_certificates,
    launch::Launch,
    locate::{loaded_state, locate, variants},
    pem,
    selection::Selection,
    system::{self, is_hashed},
};
use crate::{
    node::Root,
    settings::{Files, report},
};

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_STORE_BYTES: usize = 32 << 20;

pub struct Store {
    pub description: TrustStore,
    files: Vec<StoreFile>,
    bytes_read: usize,
}

struct StoreFile {
    path: String,
    certificates: Vec<Vec<u8>>,
    /// When it changed, if a process reads it only at its start.
    changed: Option<UnixMillis>,
}

/// The store of a program inside `root`. A container runtime's includes what it trusts for `registry`.
pub fn read(root: &Root, launch: &Launch, registry: Option<&Target>) -> Store {
    Store::load(locate(root, launch, registry))
}

impl Store {
    pub(super) fn load(selection: Selection) -> Self {
        let mut store = Self { description: selection.store.clone(), files: Vec::new(), bytes_read: 0 };
        for source in &selection.store.sources {
            store.add_source(&selection, source);
        }
        if store.description.is_broken {
            store.files.clear();
        }
        store
    }

    fn add_source(&mut self, selection: &Selection, source: &Source) {
        let root = selection.root;
        if source.is_missing && root.is_bundle() {
            return self.report_unread(Problem::new(&source.path, "the bundle lacks it"), selection.reactions(source));
        }
        if matches!(source.kind, SourceKind::Bundle | SourceKind::Keystore) {
            return self.add_file(selection, source, &source.path);
        }
        for name in root.list(&source.path).names(&mut self.description.problems) {
            if source.kind == SourceKind::Folder || is_hashed(&name) {
                self.add_file(selection, source, &format!("{}/{name}", source.path));
            }
        }
    }

    /// Like [`read`], for each library that the program may use.
    pub fn variants(root: &Root, launch: &Launch, registry: Option<&Target>) -> Vec<Self> {
        variants(root, launch).iter().map(|launch| read(root, launch, registry)).collect()
    }

    /// The public roots of a system, which stand in for those that are compiled into a program.
    pub fn public_roots(root: &Root) -> Vec<Vec<u8>> {
        let Some(folder) = system::family(root).and_then(|family| family.store().public_roots) else {
            return Vec::new();
        };
        let launch = Launch::new(Runtime::Go);
        let mut selection = Selection::new(root, &launch);
        selection.add(folder, SourceKind::Folder, Origin::System);
        Self::load(selection).certificates().into_iter().map(<[u8]>::to_vec).collect()
    }

    fn report(&mut self, problem: Problem) {
        report(&mut self.description.problems, problem);
    }

    /// A file that was not read may have a fault, and for some programs that decides everything.
    fn report_unread(&mut self, problem: Problem, reactions: BadBundle) {
        self.description.is_doubtful |= reactions.damaged == Reaction::Fails;
        self.report(problem);
    }

    fn add_file(&mut self, selection: &Selection, source: &Source, path: &str) {
        let Selection { root, launch, .. } = *selection;
        let reactions = selection.reactions(source);
        if self.bytes_read > MAX_STORE_BYTES {
            let reason = format!("the store is larger than {} MiB, and the rest was not read", MAX_STORE_BYTES >> 20);
            return self.report(Problem::new(&source.path, reason));
        }
        let bytes = match root.large_file(path, MAX_FILE_BYTES) {
            Ok(Some(bytes)) => bytes,
            Ok(None) if path != source.path => return,
            Ok(None) if !source.is_missing => {
                return self.report_unread(Problem::new(path, "it is not a regular file"), reactions);
            }
            // The source says that it is missing, and most programs just go on.
            Ok(None) if reactions.missing == Reaction::SkipsFile => return,
            Ok(None) => return self.react(selection, Problem::new(path, "it does not exist"), reactions.missing),
            Err(problem) => return self.report_unread(problem, reactions),
        };
        self.bytes_read += bytes.len();
        if launch.uid != 0 && path == source.path && root.is_private(path) {
            let reason = format!("only root can read it, and the program runs as user {}", launch.uid);
            return self.report_unread(Problem::new(path, reason), reactions);
        }
        let certificates = if source.kind == SourceKind::Keystore {
            keystore_certificates(&bytes, launch.store_password()).unwrap_or_else(|error| {
                self.report(Problem::new(path, error.to_string()));
                Vec::new()
            })
        } else {
            self.parse_bundle(selection, source, path, &bytes)
        };
        self.files.push(StoreFile {
            path: path.to_owned(),
            certificates,
            changed: loaded_state(selection, source, path),
        });
    }

    /// The certificates that the program takes from a PEM file.
    fn parse_bundle(&mut self, selection: &Selection, source: &Source, path: &str, bytes: &[u8]) -> Vec<Vec<u8>> {
        let is_go = self.description.runtime.rules().default == DefaultStore::Go;
        let is_in_folder = path != source.path;
        let reactions = selection.reactions(source);
        // OpenSSL skips a byte order mark. Go does not, and loses the first certificate.
        let mut bundle = pem::parse(if is_go { bytes } else { bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes) });
        if let Some(line) = bundle.damaged_line {
            match reactions.damaged {
                Reaction::SkipsCertificate => {}
                #[expect(clippy::disallowed_methods, reason = "the program reads no further, and a defect says so")]
                Reaction::StopsReading => bundle.certificates.truncate(bundle.before_damage),
                _ => bundle.certificates.clear(),
            }
            if !is_in_folder {
                self.react(
                    selection,
                    Problem::new(path, "the certificate there is damaged").at(line),
                    reactions.damaged,
                );
            }
        } else if let Some(line) = bundle.unclear_line.filter(|_| !is_go) {
            let reason = "the certificate there has trust settings, or its first line does not stand alone";
            self.report(Problem::new(path, reason).at(line));
        } else if bundle.certificates.is_empty() && !is_in_folder {
            self.react(selection, Problem::new(path, "it holds no PEM certificate"), reactions.empty);
        }
        bundle.certificates
    }

    /// Notes a bundle's fault, with what the program does about it.
    fn react(&mut self, selection: &Selection, mut fault: Problem, reaction: Reaction) {
        let effect = match reaction {
            Reaction::Fails => "makes no TLS connection",
            Reaction::SkipsFile | Reaction::FallsBack => "takes nothing from this file",
            Reaction::StopsReading => "reads no further",
            Reaction::SkipsCertificate => "skips it",
            Reaction::Varies => return self.report(fault),
        };
        fault.reason = format!("{}, so {} {effect}", fault.reason, self.description.runtime.name());
        report(&mut self.description.defects, fault);
        self.description.is_broken |= reaction == Reaction::Fails;
        if reaction == Reaction::FallsBack && self.description.runtime == Runtime::Wget {
            let folder = selection.source(WGET_FOLDER.to_owned(), SourceKind::Folder, Origin::System);
            self.add_source(selection, &folder);
            self.description.sources.push(folder);
        }
    }

    /// Each certificate once, as DER.
    pub fn certificates(&self) -> Vec<&[u8]> {
        distinct(self.files.iter().flat_map(|file| &file.certificates).map(Vec::as_slice))
    }

    /// The certificates of the files that have not changed since the process loaded them.
    pub fn loaded_certificates(&self) -> Vec<&[u8]> {
        let is_loaded = |file: &&StoreFile| !file.changed.is_some_and(|time| self.description.misses_change_at(time));
        distinct(self.files.iter().filter(is_loaded).flat_map(|file| &file.certificates).map(Vec::as_slice))
    }

    /// Whether the program may read other sources than these.
    pub fn is_doubtful(&self) -> bool {
        self.description.is_doubtful
    }

    /// Whether the program trusts what these authorities sign. One whose issuer is among them need not be in the store.
    pub fn standing(&self, authorities: &[Certificate]) -> Standing {
        if self.is_doubtful() {
            return Standing::Unknown;
        }
        let mut standing = Standing::Trusts;
        for authority in highest(authorities) {
            let mut holders = self.files.iter().filter(|file| self.is_trusted_in(file, authority)).peekable();
            if holders.peek().is_none() {
                return self.standing_without();
            }
            if holders.all(|file| file.changed.is_some_and(|time| self.description.misses_change_at(time))) {
                standing = Standing::AfterRestart;
            }
        }
        if self.namesakes(authorities).is_empty() { standing } else { Standing::Unknown }
    }

    /// The files with another certificate that the program may take for one of the authorities.
    pub fn namesakes(&self, authorities: &[Certificate]) -> Vec<Problem> {
        if self.description.runtime.rules().tries_each_issuer {
            return Vec::new();
        }
        let is_namesake = |der: &Vec<u8>| authorities.iter().any(|authority| authority.may_be_hidden_by(der));
        let reason = "it has another certificate with the authority's name, and most clients try only one of the two";
        let files = self.files.iter().filter(|file| file.certificates.iter().any(is_namesake));
        let mut problems = Vec::new();
        files.for_each(|file| report(&mut problems, Problem::new(&file.path, reason)));
        problems
    }

    fn is_trusted_in(&self, file: &StoreFile, authority: &Certificate) -> bool {
        let needs_root = self.description.runtime.rules().needs_root;
        // A stored copy must last as long as the given one has, at least.
        let mut matching =
            file.certificates.iter().filter(|der| authority.is_trusted_through(der, authority.not_before));
        matching.any(|der| !needs_root || Certificate::parse(der).is_ok_and(|stored| stored.is_root()))
    }

    fn standing_without(&self) -> Standing {
        if self.description.unchecked_by.is_some() {
            return Standing::Unchecked;
        }
        if self.description.problems.is_empty() { Standing::Lacks } else { Standing::Unknown }
    }
}

/// The authorities whose issuer is not among the others.
fn highest(authorities: &[Certificate]) -> Vec<&Certificate> {
    let has_issuer = |own: &Certificate| !own.is_root() && authorities.iter().any(|other| own.is_issued_by(other));
    let highest: Vec<&Certificate> = authorities.iter().filter(|own| !has_issuer(own)).collect();
    // Authorities that signed each other have no highest one.
    if highest.is_empty() { authorities.iter().collect() } else { highest }
}

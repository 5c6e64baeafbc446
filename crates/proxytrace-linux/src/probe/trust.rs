//! Reads the certificates that a consumer trusts.

use std::io::Read;

use proxytrace_core::{
    catalog::registries::{AUTHORITY_BUNDLES, AUTHORITY_DIRECTORIES},
    text::distinct,
};
use proxytrace_sources::{node::Root, settings::Files};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::send::Trust;

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 1024;

pub fn of_node(root: &Root) -> Trust {
    let bundle = AUTHORITY_BUNDLES.into_iter().find(|path| root.exists(path)).map(str::to_owned);
    // An authority that is missed makes a certificate fail, which is a finding.
    let names = |directory| root.list(directory).names(&mut Vec::new());
    let in_directory = |directory| names(directory).into_iter().map(move |name| format!("{directory}/{name}"));
    let others = AUTHORITY_DIRECTORIES.into_iter().flat_map(in_directory).take(MAX_FILES);
    let paths: Vec<String> = bundle.into_iter().chain(others).collect();
    with_files(&Trust { authorities: Vec::new(), owner: "the node".to_owned() }, root, &paths)
}

/// The same trust, with the certificates in these files too.
pub fn with_files(trust: &Trust, root: &Root, paths: &[String]) -> Trust {
    let mut all = trust.authorities.clone();
    for file in paths.iter().filter_map(|path| root.open_file(path).ok()) {
        all.extend(CertificateDer::pem_reader_iter(file.take(MAX_FILE_BYTES)).map_while(Result::ok));
    }
    Trust { authorities: distinct(all), owner: trust.owner.clone() }
}

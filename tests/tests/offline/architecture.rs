//! The rules of `docs/architecture.md` that the compiler does not keep.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};
use proxytrace_lab::repository;
use syn::{
    Item, UseTree,
    visit::{self, Visit},
};

const JUDGE: &str = "crates/proxytrace-judge";
const PACKAGES: [&str; 5] =
    ["crates/proxytrace-core", "crates/proxytrace-sources", JUDGE, "crates/proxytrace-linux", "proxytrace"];

/// What one file names, outside its tests. Modules are written as `a::b`, and the crate's root is empty.
#[derive(Default)]
struct Source {
    paths: Vec<Vec<String>>,
    /// The paths of its `use` items.
    imports: Vec<Vec<String>>,
    literals: Vec<String>,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let is_test = |list: &syn::MetaList| list.path.is_ident("cfg") && list.tokens.to_string() == "test";
    attributes.iter().any(|attribute| attribute.meta.require_list().is_ok_and(is_test))
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<Vec<String>> {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => vec![with(&name.ident)],
        UseTree::Rename(rename) => vec![with(&rename.ident)],
        UseTree::Glob(_) => vec![prefix.to_vec()],
        UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix)).collect(),
    }
}

impl Visit<'_> for Source {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => {}
            Item::Use(import) => self.imports.extend(flatten(&import.tree, &[])),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.literals.push(literal.value());
    }
}

fn read(folder: &Path, module: &str, sources: &mut BTreeMap<String, Source>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            "simulation" | "testing" | "tests" => continue,
            "lib" | "main" | "mod" => module.to_owned(),
            stem => format!("{module}::{stem}").trim_start_matches(':').to_owned(),
        };
        if path.is_dir() {
            read(&path, &name, sources);
            continue;
        }
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let mut source = Source::default();
        source.visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
        sources.insert(name, source);
    }
}

fn sources_of(package: &str) -> BTreeMap<String, Source> {
    let mut sources = BTreeMap::new();
    read(&repository().join(package).join("src"), "", &mut sources);
    sources
}

/// The file that defines what `path` names in the file `from`.
fn definer<'a>(sources: &'a BTreeMap<String, Source>, from: &'a str, path: &[String]) -> &'a str {
    let mut module = from;
    for (index, segment) in path.iter().enumerate() {
        let child = format!("{module}::{segment}");
        module = match (segment.as_str(), sources.get_key_value(child.trim_start_matches(':'))) {
            ("crate", _) => "",
            ("super", _) => module.rsplit_once("::").map_or("", |(parent, _)| parent),
            ("self", _) => module,
            (_, Some((child, _))) => child,
            (_, None) => {
                // `pub use self::X as Y` leads back to itself, so it is not followed.
                let is_reexport =
                    |import: &&Vec<String>| index > 0 && import.last() == Some(segment) && *import != path;
                return sources[module]
                    .imports
                    .iter()
                    .find(is_reexport)
                    .map_or(module, |import| definer(sources, module, import));
            }
        };
    }
    module
}

/// Each pair of a file and a file that it imports from.
fn imports(sources: &BTreeMap<String, Source>) -> BTreeSet<(&str, &str)> {
    let mut pairs = BTreeSet::new();
    for (name, source) in sources {
        for path in source.imports.iter().chain(&source.paths) {
            pairs.insert((name.as_str(), definer(sources, name, path)));
        }
    }
    pairs.retain(|(from, to)| from != to);
    pairs
}

/// The first `depth` parts of a module's name.
fn ancestor(module: &str, depth: usize) -> &str {
    module.match_indices("::").nth(depth - 1).map_or(module, |(end, _)| &module[..end])
}

#[test]
fn no_imports_run_in_a_circle_within_a_crate() {
    for package in PACKAGES {
        let sources = sources_of(package);
        let imports = imports(&sources);
        assert!(!imports.is_empty(), "{package}");
        for depth in 1..=4 {
            let pairs = imports.iter().map(|(from, to)| (ancestor(from, depth), ancestor(to, depth)));
            let graph: DiGraphMap<&str, ()> = pairs.collect();
            let circles: Vec<_> = tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1).collect();
            assert_eq!(circles, [[""; 0]; 0], "{package}");
        }
    }
}

#[test]
fn a_stage_of_the_judging_imports_only_what_comes_before_it() {
    let order = ["model", "analysis", "ingest", "trace", "diagnose", "report", "judge"];
    let stages =
        ["actors", "attempts", "faults", "causes", "mistakes", "plan"].map(|stage| format!("analysis::{stage}"));
    let sources = sources_of(JUDGE);
    for (from, to) in imports(&sources) {
        let modules = [from, to].map(|module| order.iter().position(|name| *name == ancestor(module, 1)));
        let stages = [from, to].map(|module| stages.iter().position(|name| name == ancestor(module, 2)));
        for positions in [modules, stages] {
            assert!(!matches!(positions, [Some(from), Some(to)] if from < to), "{from} imports {to}");
        }
    }
}

#[test]
fn only_the_catalog_knows_a_distribution_or_a_program_by_name() {
    let sources: Vec<(String, Source)> = PACKAGES.into_iter().flat_map(sources_of).collect();
    let mut names: Vec<&str> =
        sources.iter().filter_map(|(name, _)| name.strip_prefix("catalog::distributions::")).collect();
    names.extend([
        "containerd",
        "crio",
        "dockerd",
        "kubelet",
        "kube-apiserver",
        "kube-proxy",
        "coredns",
        "squid",
        "sudo",
    ]);
    let mut found = Vec::new();
    // In these the same words are header values or field names.
    let formats = ["wire::http", "trace::unknown_values"];
    for (module, source) in &sources {
        if ancestor(module, 1) == "catalog" || formats.contains(&module.as_str()) {
            continue;
        }
        let is_name = |literal: &&String| names.contains(&literal.trim_end_matches(".service"));
        found.extend(source.literals.iter().filter(is_name).map(|literal| format!("{module}: {literal}")));
    }
    assert_eq!(found, [""; 0]);
}

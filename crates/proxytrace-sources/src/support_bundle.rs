//! Opens what `--root` names: a copy of a node's files, or a collector's bundle with any number of nodes and objects.

use std::{collections::BTreeSet, fs, path::Path, rc::Rc};

use anyhow::{Result, anyhow, bail};
use proxytrace_core::{
    catalog::collectors::Collector,
    event::{Event, Overrides, Problem},
    objects::ObjectsRead,
    text::{distinct, list_all},
};

use crate::{
    node::{
        Root,
        bundle::{Archive, Bundle, Collected, CollectedNode, Marks, Packed, Storage, Top},
        offline::BundleAudit,
    },
    objects::Objects,
};

/// Each pass over an archive keeps the files that the previous pass asked for.
const MAX_PASSES: usize = 10;

pub struct SupportBundle {
    pub nodes: Vec<BundleAudit>,
    objects: Option<Objects>,
}

/// What a bundle gives to judge.
pub struct BundleEvents {
    /// Each node's events, and notices of what the bundle lacks that can hide no fault.
    pub nodes: Vec<(Vec<Event>, Vec<String>)>,
    pub objects: Option<ObjectsRead>,
}

impl SupportBundle {
    /// `read_more` reads whatever else the caller will need of a node, so that an archive keeps those files too.
    pub fn open(path: &Path, read_more: impl Fn(&Root)) -> Result<Self> {
        Self::read(path, &read_more).map_err(|error| {
            let names = distinct(Collector::all().iter().map(|collector| collector.name.as_str()).chain(["sos"]));
            anyhow!(
                "cannot use {}: {error:#}\nhelp: give --root a folder, a tar archive (plain, gzip or xz) or a zip archive, with a node's files or from one of these: {}",
                path.display(),
                list_all(names)
            )
        })
    }

    fn read(path: &Path, read_more: &dyn Fn(&Root)) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut objects = Objects::new("the bundle");
        let mut add_objects = |path: &str, text: &str, kind: &str| objects.add_dump(path, text, kind);
        let (storage, marks) = if fs::metadata(path)?.is_dir() {
            // A folder that cannot be listed is refused at once.
            fs::read_dir(path)?;
            (Storage::Folder(path.to_owned()), Marks::of_folder(path)?)
        } else {
            let mut archive = match Packed::open(path)? {
                Packed::Text(text) => {
                    let collected = Collected::read_text(&name, text, &mut add_objects)?.nodes;
                    return Ok(Self::new(&name, Vec::new(), collected, objects));
                }
                packed => Archive::read(packed, BTreeSet::new())?,
            };
            let marks = std::mem::take(&mut archive.marks);
            (Storage::Archive(archive), marks)
        };
        let tops = marks.tops()?;
        let strays = marks.strays(&tops);
        if let Some(inner) = strays.first().filter(|_| tops.is_empty()) {
            bail!("it holds other archives, such as {inner}: unpack them side by side, or give one of them");
        }
        let has_collector = tops.iter().any(|top| top.collector.is_some());
        let has_copies = !has_collector || tops.iter().any(|top| top.collector.is_none());
        let is_alone = tops.len() <= 1 && strays.is_empty();
        let copies = if has_copies {
            read_copies(path, storage, if is_alone { &[] } else { &tops }, read_more)?
        } else {
            Vec::new()
        };
        let collected = if has_collector { Collected::read(path, &tops, &mut add_objects)?.nodes } else { Vec::new() };
        let mut bundle = Self::new(&name, copies, collected, objects);
        strays.iter().for_each(|stray| bundle.note_stray(stray));
        Ok(bundle)
    }

    fn note_stray(&mut self, path: &str) {
        let reason = "it lies beside what was read, and is packed or has no known layout: audit it by itself";
        if let Some(node) = self.nodes.first_mut() {
            node.note_unread(Problem::new(path, reason));
        } else if let Some(objects) = &mut self.objects {
            objects.note_unread(path, reason);
        }
    }

    fn new(name: &str, mut nodes: Vec<BundleAudit>, collected: Vec<CollectedNode>, mut objects: Objects) -> Self {
        let (of_nodes, of_cluster): (Vec<_>, Vec<_>) =
            collected.into_iter().partition(|own| own.collector.is_of_node());
        nodes.extend(of_nodes.into_iter().map(|node| BundleAudit::of_collected(name, node)));
        for part in &of_cluster {
            objects.allow_empty();
            objects.note(format!("this bundle was made by {}", part.collector.name));
            part.problems.iter().for_each(|problem| objects.note_unread(&problem.path, &problem.reason));
            for lack in part.collector.lacks.iter().filter(|_| nodes.is_empty()) {
                let problem = part.describe(lack);
                if part.is_harmless(lack) {
                    objects.note(problem.to_string());
                } else {
                    objects.note_unread(&problem.path, &problem.reason);
                }
            }
        }
        Self { nodes, objects: if objects.is_empty() { None } else { Some(objects) } }
    }

    /// The bundle's node, for a job that takes only one.
    pub fn into_only_node(mut self, job: &str) -> Result<BundleAudit> {
        match self.nodes.len() {
            1 => Ok(self.nodes.remove(0)),
            0 => bail!(
                "{job} needs a node's files, and this bundle has only objects\nhelp: `proxytrace audit --root` judges those"
            ),
            count => bail!("{job} takes one node, and this bundle has {count}\nhelp: give --root the folder of one"),
        }
    }

    pub fn has_objects(&self) -> bool {
        self.objects.is_some()
    }

    /// The objects are judged by the ranges of the first node, unless they name their own.
    pub fn events(&mut self, overrides: &Overrides) -> Result<BundleEvents> {
        let nodes: Vec<_> = self.nodes.iter().map(|node| node.events(overrides.clone())).collect();
        let Some(mut objects) = self.objects.take() else { return Ok(BundleEvents { nodes, objects: None }) };
        let mut events = nodes.iter().flat_map(|(events, _)| events);
        if let Some(node) = events.find_map(|event| if let Event::Node(node) = event { Some(node) } else { None }) {
            objects.borrow_ranges(&node.ranges);
        }
        Ok(BundleEvents { nodes, objects: Some(objects.finish(overrides.clone())?) })
    }
}

/// Reads each copy of a node's own files. Without `tops`, the only one is looked for.
fn read_copies(path: &Path, mut storage: Storage, tops: &[Top], read_more: &dyn Fn(&Root)) -> Result<Vec<BundleAudit>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut wanted = BTreeSet::new();
    let mut passes = 0;
    loop {
        let shared = Rc::new(storage);
        let bundles = if !tops.is_empty() {
            tops.iter()
                .filter(|top| top.collector.is_none())
                .map(|top| Bundle::at(shared.clone(), &top.folder))
                .collect()
        } else {
            vec![Bundle::find(shared.clone())?]
        };
        let audits: Vec<BundleAudit> = bundles.into_iter().map(|bundle| BundleAudit::of_files(&name, bundle)).collect();
        let Storage::Archive(archive) = &*shared else { return Ok(audits) };
        // Reading makes the archive note each file that it was asked for and had not kept.
        for audit in &audits {
            audit.survey.read_everything();
            read_more(&audit.survey.root);
        }
        let missed = archive.missed();
        passes += 1;
        // A pipe can be read only once.
        if missed.is_subset(&wanted) || passes == MAX_PASSES || !path.is_file() {
            return Ok(audits);
        }
        wanted.extend(missed);
        drop((audits, shared));
        storage = Storage::Archive(Archive::read(Packed::open(path)?, wanted.clone())?);
    }
}

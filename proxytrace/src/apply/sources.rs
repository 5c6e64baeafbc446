//! The plan of `fix -f`: tries edits of the sources until the input, read and rendered again, no longer has the fault.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use proxytrace_core::objects::{ObjectsRead, SourceChange};
use proxytrace_judge::{judge, repair::sources::SourceRepair, report::Report};
use proxytrace_sources::objects::{
    DEFAULT_RELEASE, Drafts, RenderOptions,
    mend::{Edit, SourceText, Sources, Splice},
};

/// One fix may uncover the next fault, as a corrected URL does a short list.
const MAX_ROUNDS: usize = 4;

pub struct SourcePlan {
    /// Each file that changes, as it is now, by its real path.
    pub originals: BTreeMap<PathBuf, Rc<SourceText>>,
    pub drafts: Drafts,
    /// The repairs that the drafts make, as far as they do.
    pub mended: Vec<SourceRepair>,
    /// The input as the drafts leave it.
    pub after: Audit,
}

pub struct Audit {
    pub report: Report,
    pub repairs: Vec<SourceRepair>,
    /// The identity of each container that has a proxy.
    containers: HashSet<String>,
    /// The files that have a part which was not judged, each with the number of those.
    unread: HashMap<String, usize>,
}

type Read<'a> = &'a dyn Fn(RenderOptions) -> Result<ObjectsRead>;

impl Audit {
    fn new(read: ObjectsRead) -> Self {
        let containers = read.containers.iter().map(|own| own.declaration.identity(&own.settings)).collect();
        let mut unread = HashMap::default();
        for problem in &read.problems {
            *unread.entry(problem.path.clone()).or_default() += 1;
        }
        let (report, repairs) = judge::objects_with_changes(read);
        Self { report, repairs, containers, unread }
    }

    fn changes(&self) -> impl Iterator<Item = &SourceChange> {
        self.repairs.iter().flat_map(|repair| &repair.changes)
    }
}

/// One change, and the edits that are left to try for it.
struct Attempt<'a> {
    change: &'a SourceChange,
    ways: std::vec::IntoIter<Edit>,
    current: Option<Edit>,
}

fn key_of(change: &SourceChange) -> (&str, String) {
    (&change.container, change.name.to_ascii_lowercase())
}

impl SourcePlan {
    /// `read` reads the whole input with these options.
    pub fn new(mut options: RenderOptions, read: Read) -> Result<Self> {
        let mut plan = Self {
            originals: BTreeMap::new(),
            drafts: Drafts::new(),
            mended: Vec::new(),
            after: Audit::new(read(options.clone())?),
        };
        for _ in 0..MAX_ROUNDS {
            let Some((edits, next)) = try_edits(&plan.after, &options, read)? else { break };
            for edit in &edits {
                plan.originals.entry(edit.file.real.clone()).or_insert_with(|| edit.file.clone());
            }
            options.drafts = drafts_with(&options.drafts, &edits);
            let before = std::mem::replace(&mut plan.after, next);
            let left: HashSet<_> = plan.after.changes().map(key_of).collect();
            let is_made = |repair: &SourceRepair| repair.changes.iter().any(|change| !left.contains(&key_of(change)));
            plan.mended.extend(before.repairs.into_iter().filter(is_made));
        }
        plan.drafts = options.drafts;
        Ok(plan)
    }
}

/// The edits that are proved to make their changes, and the audit with them. `None` if there is none.
fn try_edits(before: &Audit, options: &RenderOptions, read: Read) -> Result<Option<(Vec<Edit>, Audit)>> {
    let mut sources = Sources::new(options);
    let mut attempts = Vec::new();
    for change in before.changes().filter(|change| !needs_release(change, options)) {
        let mut ways = sources.ways(change).into_iter();
        attempts.push(Attempt { change, current: ways.next(), ways });
    }
    loop {
        let (edits, postponed) = without_conflicts(&attempts);
        if edits.is_empty() {
            return Ok(None);
        }
        let after =
            Audit::new(read(RenderOptions { drafts: drafts_with(&options.drafts, &edits), ..options.clone() })?);
        let left: HashSet<_> = after.changes().map(key_of).collect();
        let mut has_failure = false;
        for (attempt, _) in attempts.iter_mut().zip(postponed).filter(|(_, is_postponed)| !is_postponed) {
            let Some(edit) = &attempt.current else { continue };
            let has_new_gap = after.unread.get(&edit.file.name) > before.unread.get(&edit.file.name);
            if has_new_gap
                || left.contains(&key_of(attempt.change))
                || !after.containers.contains(&attempt.change.container)
            {
                attempt.current = attempt.ways.next();
                has_failure = true;
            }
        }
        if !has_failure {
            drop(left);
            return Ok(Some((edits, after)));
        }
    }
}

/// Whether the new value has a name that is only right for Helm's stand-in for a release.
pub fn needs_release(change: &SourceChange, options: &RenderOptions) -> bool {
    let old = change.old.as_ref().map_or("", |old| old.variable.value());
    let is_new = |entry: &&str| !old.split(',').any(|other| other == *entry);
    options.release.is_none() && change.value.split(',').filter(is_new).any(|entry| entry.contains(DEFAULT_RELEASE))
}

/// Each edit once, and for each attempt whether another has its place. That one waits for the next round.
fn without_conflicts(attempts: &[Attempt]) -> (Vec<Edit>, Vec<bool>) {
    let mut taken = HashMap::<_, &Splice>::default();
    let mut seen = HashSet::default();
    let mut edits = Vec::new();
    let mut postponed = Vec::new();
    for Attempt { change, current, .. } in attempts {
        let Some(edit) = current else {
            postponed.push(false);
            continue;
        };
        // Several variables may be added at one place, and two may take their value from one.
        let name = if edit.splice.range.is_empty() { &change.name } else { "" };
        let first = *taken.entry((&edit.file.real, edit.splice.range.start, name)).or_insert(&edit.splice);
        if *first == edit.splice && seen.insert((&edit.file.real, &edit.splice)) {
            edits.push(edit.clone());
        }
        postponed.push(*first != edit.splice);
    }
    (edits, postponed)
}

fn drafts_with(drafts: &Drafts, edits: &[Edit]) -> Drafts {
    let mut by_file = BTreeMap::<_, Vec<&Edit>>::new();
    for edit in edits {
        by_file.entry(&edit.file.real).or_default().push(edit);
    }
    let mut drafts = drafts.clone();
    for (path, mut edits) in by_file {
        edits.sort_by_key(|edit| (edit.splice.range.start, edit.splice.range.end));
        let old = &edits[0].file.text;
        let mut new = String::new();
        let mut copied = 0;
        for Splice { range, text } in edits.iter().map(|edit| &edit.splice) {
            // An edit that overlaps an earlier one is left out, and so fails its proof.
            if range.start >= copied {
                new += &old[copied..range.start];
                new += text;
                copied = range.end;
            }
        }
        drafts.insert(path.clone(), new + &old[copied..]);
    }
    drafts
}

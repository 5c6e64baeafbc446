//! The plan of `fix -f`: tries edits of the sources until the input, read and rendered again, no longer has the fault.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    objects::{ObjectsRead, SourceChange, ValueCounts},
    proxy::Variables,
};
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
    /// The variables of each container that has a proxy, by its identity.
    containers: HashMap<String, Variables>,
    other_values: ValueCounts,
    /// The files that have a part which was not judged, each with the number of those.
    unread: HashMap<String, usize>,
}

type Read<'a> = &'a dyn Fn(RenderOptions) -> Result<ObjectsRead>;

impl Audit {
    fn new(mut read: ObjectsRead) -> Self {
        let containers = read
            .containers
            .iter()
            .map(|own| (own.declaration.identity(&own.settings), own.settings.variables()))
            .collect();
        let other_values = std::mem::take(&mut read.other_values);
        let mut unread = HashMap::default();
        for problem in &read.problems {
            *unread.entry(problem.path.clone()).or_default() += 1;
        }
        let (report, repairs) = judge::objects_with_changes(read);
        Self { report, repairs, containers, other_values, unread }
    }

    fn changes(&self) -> impl Iterator<Item = &SourceChange> {
        self.repairs.iter().flat_map(|repair| &repair.changes)
    }

    /// Whether the container is still there, with each old entry that the change was meant to keep.
    fn keeps_entries(&self, change: &SourceChange) -> bool {
        let Some(variables) = self.containers.get(&change.container) else { return false };
        let Some(old) = &change.old else { return true };
        let present: HashSet<&str> = variables.iter().flat_map(|variable| entries(variable.value())).collect();
        let planned: HashSet<&str> = entries(&change.value).collect();
        entries(old.variable.value()).all(|entry| present.contains(entry) || !planned.contains(entry))
    }

    /// The values that are no proxy's and that are new, each with its input.
    fn new_values(&self, before: &Self) -> Vec<&(String, String)> {
        let grown = self.other_values.iter().filter(|(value, count)| Some(*count) > before.other_values.get(*value));
        grown.map(|(value, _)| value).collect()
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '|']).map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether this text has a piece of the change's value. A checksum or a random key is new too, and has none.
fn has_piece_of(change: &SourceChange, text: &str) -> bool {
    text.split(|c: char| c.is_whitespace() || ",|;\"'".contains(c)).any(|word| {
        let word = word.trim_end_matches(['/', ')', ']']);
        entries(&change.value).any(|entry| word == entry || (entry.contains('.') && word.contains(entry)))
    })
}

/// For each attempt, whether it may have changed a value that is no proxy's.
fn side_effects(attempts: &[Attempt], before: &Audit, after: &Audit) -> Vec<bool> {
    let mut has_effect = vec![false; attempts.len()];
    for (input, text) in after.new_values(before) {
        let is_suspect = |attempt: &Attempt| attempt.current.is_some() && has_piece_of(attempt.change, text);
        let is_of_input = |attempt: &Attempt| {
            attempt.change.rendering.as_ref().is_some_and(|rendering| rendering.folder == *input)
                || attempt.current.as_ref().is_some_and(|edit| edit.file.name == *input)
        };
        let has_near_suspect = attempts.iter().any(|attempt| is_of_input(attempt) && is_suspect(attempt));
        for (attempt, has_effect) in attempts.iter().zip(&mut has_effect) {
            *has_effect |= is_suspect(attempt) && (is_of_input(attempt) || !has_near_suspect);
        }
    }
    has_effect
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
        options.counts_other_values = true;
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
        let has_side_effect = side_effects(&attempts, before, &after);
        for (index, attempt) in attempts.iter_mut().enumerate().filter(|(index, _)| !postponed[*index]) {
            let Some(edit) = &attempt.current else { continue };
            let has_new_gap = after.unread.get(&edit.file.name) > before.unread.get(&edit.file.name);
            let is_made = !left.contains(&key_of(attempt.change)) && after.keeps_entries(attempt.change);
            if has_new_gap || has_side_effect[index] || !is_made {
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

//! `proxytrace fix -f`: prints the plan for manifests as a diff of their sources, and writes it with `--apply`.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::{
    fs,
    io::{IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use proxytrace_core::text::{count, distinct, printable};
use proxytrace_judge::{
    diagnose::{Detail, Outcome},
    exit_status::{self, FAULTS},
    repair::{diff, sources::SourceRepair},
};
use proxytrace_sources::objects::mend::SourceText;
use proxytrace_sources::progress::Progress;

use super::preview::{confirm, say};
use crate::{
    apply::sources::{SourcePlan, needs_release},
    cli::{
        args::Fix,
        files::is_standard_stream,
        objects,
        output::{Stream, terminal_layout},
    },
};

/// So many mistakes are spelled out, of those that are mended and of those that are left.
const MAX_SHOWN: usize = 20;

pub fn run(args: &Fix) -> Result<u8> {
    ensure!(
        !args.files.iter().any(|path| is_standard_stream(path)),
        "stdin has no file to mend\nhelp: give -f the chart, the overlay or the files themselves"
    );
    let paths: Vec<_> = args.config.iter().chain(&args.files).cloned().collect();
    let progress = Progress::start("trying the edits");
    let plan = SourcePlan::new(args.chart.options(), &|options| {
        objects::read(&paths, options, args.cluster.overrides(), None)
    })?;
    drop(progress);
    show_diff(&plan)?;
    describe("mends", &plan.mended, |repair| repair.notes.clone())?;
    describe("left to you", &plan.after.repairs, |repair| why_left(args, repair))?;
    show_patches(&plan.after.repairs)?;

    let outcome = plan.after.report.outcome();
    let gaps = plan.after.report.nodes.iter().flat_map(|node| node.diagnosis.outcome.gaps());
    for gap in gaps.take(MAX_SHOWN) {
        say(&format!("a fault could be hiding: {gap}"))?;
    }
    if plan.drafts.is_empty() {
        say(if outcome == Outcome::Faults {
            "nothing was changed: the rest is left to you"
        } else {
            "nothing to change"
        })?;
        return Ok(exit_status::of(outcome, args.strict));
    }
    let files = count(plan.drafts.len() as u64, "file");
    say(&match outcome {
        Outcome::Faults => format!("proved: with this change to {files}, only what is left to you remains"),
        Outcome::Inconclusive => format!("with this change to {files}, no fault remains in what could be judged"),
        _ => format!("proved: read and rendered again with this change to {files}, the input has no fault"),
    })?;
    if !args.apply {
        say("nothing was changed: add `--apply`, or give the diff to `git apply` at the top of the repository")?;
        return Ok(FAULTS);
    }
    // Git keeps the old files, so a script is not asked.
    if !args.yes && std::io::stdin().is_terminal() && !confirm()? {
        return Ok(FAULTS);
    }
    write(&plan)?;
    say(&format!("changed {files}"))?;
    Ok(exit_status::of(outcome, args.strict))
}

fn show_diff(plan: &SourcePlan) -> Result<()> {
    let mut known = HashSet::default();
    for change in plan.mended.iter().chain(&plan.after.repairs).flat_map(|repair| &repair.changes) {
        let old = change.old.iter().chain([&change.proxy]).map(|line| line.variable.value());
        known.extend(old.chain([&*change.value]).flat_map(|value| value.split([',', '|', ';', ' '])));
        // Java has the host in an option of its own.
        known.extend(change.proxy.variable.value().rsplit_once(':').map(|(host, _)| host));
    }
    for (path, original) in &plan.originals {
        let name = path_in_repository(original);
        Stream::Stdout
            .deliver(&diff::for_git(&name, &original.text, &plan.drafts[path], &|word| known.contains(word)))?;
    }
    Ok(())
}

/// The path from the top of the file's repository or, outside any, from here.
fn path_in_repository(file: &SourceText) -> String {
    let here = std::env::current_dir().and_then(fs::canonicalize).unwrap_or_default();
    let top = file.real.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    file.real
        .strip_prefix(top)
        .unwrap_or(&file.real)
        .to_string_lossy()
        .trim_start_matches('/')
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn describe(label: &str, repairs: &[SourceRepair], details: impl Fn(&SourceRepair) -> Vec<Detail>) -> Result<()> {
    let layout = terminal_layout(false);
    let mut text = String::new();
    let mut said = HashSet::default();
    for repair in repairs.iter().take(MAX_SHOWN) {
        let location = repair.location.as_ref().map(|location| format!(" ({location})")).unwrap_or_default();
        text += &layout.paragraph(&format!("{label}: "), "  ", &format!("{}{location}", repair.title));
        let is_new = |detail: &Detail| detail.kind == "manual" || said.insert(detail.clone());
        text.extend(details(repair).into_iter().filter(is_new).map(|detail| layout.detail("  ", &detail)));
    }
    if repairs.len() > MAX_SHOWN {
        text += &format!("{label}: {} more, which `proxytrace audit -f` lists\n", repairs.len() - MAX_SHOWN);
    }
    Stream::Stderr.deliver(&text)
}

fn why_left(args: &Fix, repair: &SourceRepair) -> Vec<Detail> {
    let mut details = repair.notes.clone();
    for change in &repair.changes {
        let (name, value) = (&change.name, &change.value);
        let text = match &change.template {
            _ if needs_release(change, &args.chart.options()) => {
                "the list needs a name that depends on the release: give --release".to_owned()
            }
            Some(template) if change.rendering.is_some() => {
                format!("no key of the values reaches {name} in {template}")
            }
            Some(template) => format!("this is the output of {template}: give -f the chart's folder"),
            None => format!(
                "no edit was found that changes {name} and nothing else, so give it a value of its own, which feeds no other setting: {value}"
            ),
        };
        details.push(Detail::new("manual", text));
    }
    if repair.changes.is_empty() {
        details.push(Detail::new("manual", "`proxytrace audit -f` says what is wrong there"));
    }
    distinct(details)
}

/// The patch for each container of a chart or an overlay whose source could not be mended.
fn show_patches(left: &[SourceRepair]) -> Result<()> {
    let mut patches = indexmap::IndexMap::<&str, Vec<String>>::new();
    for change in left.iter().flat_map(|repair| &repair.changes).filter(|change| !change.name.contains('.')) {
        if let Some(head) = change.rendering.as_ref().and_then(|rendering| rendering.patch_head.as_deref()) {
            let value = serde_json::to_string(&*change.value)?;
            patches
                .entry(head)
                .or_default()
                .push(format!("- {{name: {}, value: {value}, valueFrom: null}}", change.name));
        }
    }
    if patches.is_empty() {
        return Ok(());
    }
    say(
        "this strategic merge patch sets the rest, in a post-renderer or an overlay; its names are those of the release that was rendered:",
    )?;
    let mut text = String::new();
    for (head, variables) in patches {
        let (head, indentation) = head.rsplit_once('\n').unwrap_or((head, ""));
        text += "---\n";
        text.extend(head.lines().map(|line| format!("{}\n", printable(line))));
        text.extend(distinct(variables).iter().map(|line| format!("{indentation}{}\n", printable(line))));
    }
    Stream::Stderr.deliver(&(text + "...\n"))
}

/// Writes every new file beside its old one first, so that a full disk changes none.
fn write(plan: &SourcePlan) -> Result<()> {
    let mut staged = Vec::new();
    for (path, original) in &plan.originals {
        let stage = || -> Result<_> {
            ensure!(fs::read_to_string(path)? == original.text, "it has changed since it was read");
            // A rename would also replace a file that this user may not write.
            let status = fs::OpenOptions::new().write(true).open(path)?.metadata()?;
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            file.write_all(plan.drafts[path].as_bytes())?;
            file.as_file().set_permissions(status.permissions())?;
            // Only root may give a file away, and only root needs to.
            #[cfg(unix)]
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(status.uid()), Some(status.gid()));
            file.as_file().sync_all()?;
            Ok(file)
        };
        let file = stage().with_context(|| format!("nothing was changed, because {} cannot be written", original.name));
        staged.push((file.map_err(|error| anyhow::anyhow!("{error:#}\nhelp: give the diff to `git apply`"))?, path));
    }
    for (file, path) in staged {
        file.persist(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    Ok(())
}

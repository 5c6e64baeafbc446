//! The few lines that are enough to act on. Text ends with them, and the page starts with them.
//!
//! ```text
//! what:  kube-apiserver sends cluster traffic to the proxy
//! where: /etc/kubernetes/manifests/kube-apiserver.yaml:48
//! why:   nothing in NO_PROXY covers 10.96.7.7
//! next:  sudo proxytrace fix --apply
//! ```

use proxytrace_core::{
    event::Mode,
    text::{count, list, list_all, printable, shorten},
};

use super::{
    contents::{ByRelevance, MergedMistake, Report},
    layout::{BOLD, FIX, Layout, colour},
    origin::FixCommand,
};
use crate::{
    analysis::verdict::Safety,
    diagnose::{Code, Command, MistakeText, Outcome, Severity, Steps},
};

/// With these limits, the answer fits on 24 lines of 80 columns.
const MAX_SENTENCE: usize = 210;
const MAX_STEP: usize = 420;
const MAX_NODES: usize = 3;

pub struct Answer {
    pub severity: Severity,
    /// Each label with its text: what is wrong, where, why, and what else to know.
    pub facts: Vec<(&'static str, String)>,
    pub next: NextStep,
}

/// Where the rest of the report stands, as seen from the answer.
#[derive(Clone, Copy)]
pub enum Rest {
    Above,
    Below,
}

impl Rest {
    fn word(self) -> &'static str {
        match self {
            Self::Above => "above",
            Self::Below => "below",
        }
    }
}

/// At least one of the two parts is there.
#[derive(Default)]
pub struct NextStep {
    pub words: String,
    /// A line to copy as it is.
    pub command: Option<String>,
}

impl NextStep {
    fn in_words(words: &str) -> Self {
        Self { words: shorten(words, MAX_STEP), command: None }
    }
}

impl Answer {
    /// It is about the mistake that matters most. An all-clear has none.
    pub(super) fn of(report: &Report, mistakes: &ByRelevance, rest: Rest) -> Option<Self> {
        let outcome = report.outcome();
        let mut open = mistakes.shown.iter().chain(&mistakes.unrelated).filter(|mistake| !mistake.text.is_resolved);
        // A predicted note is no reason for any outcome, unless it is about a value that is unknown.
        let explains_outcome = |mistake: &&MergedMistake| {
            let text = mistake.text;
            text.severity > Severity::Note || !text.is_predicted || text.code == Code::UnknownSetting
        };
        let lead = open.find(explains_outcome).filter(|_| outcome != Outcome::Clean)?;
        let text = lead.text;

        let mut facts = vec![("what", text.headline.clone()), ("where", place(report, lead))];
        facts.extend(reason(text));
        let others = open.filter(|mistake| mistake.text.severity > Severity::Note).count();
        if others > 0 {
            facts.push(("also", format!("{} {}", count(others as u64, "more fault"), rest.word())));
        }
        if outcome == Outcome::Inconclusive {
            facts.push(("but", format!("another fault could be hiding: see the gaps {}", rest.word())));
        }
        let next = next_step(report, lead, rest);
        let mut notes = text.steps.iter().flat_map(|steps| &steps.notes);
        facts.extend(notes.find(|note| note.kind == "disruptive").map(|note| ("risk", note.text.clone())));
        for (_, sentence) in &mut facts {
            *sentence = shorten(&printable(sentence), MAX_SENTENCE);
        }
        Some(Self { severity: text.severity, facts, next })
    }

    pub fn render(&self, layout: Layout) -> String {
        const INDENT: &str = "       ";
        let label = |name: &str, style| format!("{style}{name}{style:#}:{}", &INDENT[name.len() + 1..]);
        let mut text = String::new();
        for (index, (name, sentence)) in self.facts.iter().enumerate() {
            let style = if index == 0 { colour(self.severity) } else { BOLD };
            text += &layout.paragraph(&label(name, style), INDENT, sentence);
        }
        let mut start = label("next", FIX);
        if !self.next.words.is_empty() {
            text += &layout.paragraph(&start, INDENT, &self.next.words);
            start = INDENT.to_owned();
        }
        text.extend(self.next.command.iter().map(|command| format!("{start}{BOLD}{}{BOLD:#}\n", printable(command))));
        text
    }
}

/// The line at fault or, where no setting is to blame, the process and its route.
fn place(report: &Report, mistake: &MergedMistake) -> String {
    let text = mistake.text;
    let is_of_node = !is_of_objects(report, text);
    let on_nodes =
        if is_of_node && report.origin.is_remote() { format!(", on {}", nodes(mistake)) } else { String::new() };
    if let Some(place) = &text.place {
        return match place.line {
            Some(line) => format!("{}:{line}{on_nodes}", place.path),
            None => format!("{}{on_nodes}", place.path),
        };
    }
    let Some(finding) = text.findings.first() else { return format!("the node {}", nodes(mistake)) };
    let process = &finding.process;
    let mut place = process.name.clone();
    place.extend(process.pid.map(|pid| format!(" (pid {pid})")));
    place.extend(process.pod.as_ref().or(process.unit.as_ref()).map(|owner| format!(" in {owner}")));
    place += &on_nodes;
    match &finding.targets[..] {
        [] => {}
        // A finding keeps only some of its targets, so their number is not known here.
        [first, second, _, _, ..] => place += &format!(", on the way to {first}, {second} and others"),
        targets => place += &format!(", on the way to {}", list_all(targets)),
    }
    place
}

fn nodes(mistake: &MergedMistake) -> String {
    list(&mistake.nodes, MAX_NODES)
}

fn is_of_objects(report: &Report, text: &MistakeText) -> bool {
    report.nodes.iter().any(|node| node.mode == Mode::Objects && node.header.node == text.node)
}

/// The cause or, where none is known, the evidence under its own label.
fn reason(text: &MistakeText) -> Option<(&'static str, String)> {
    let detail = |kind| text.details.iter().find(|detail| detail.kind == kind);
    let finding = text.findings.first();
    // Without a cause, the reason only says which setting was in use.
    if let Some(finding) = finding.filter(|finding| finding.cause.is_some())
        && let Some(reason) = text.reason.as_ref().or(finding.reason.as_ref())
    {
        return Some(("why", reason.clone()));
    }
    if let Some(detail) = detail("route").or(detail("answer")) {
        return Some(("why", detail.text.clone()));
    }
    if let Some(seen) = detail("seen") {
        return Some(("seen", seen.text.clone()));
    }
    Some(("why", text.reason.clone()?))
}

fn next_step(report: &Report, mistake: &MergedMistake, rest: Rest) -> NextStep {
    let text = mistake.text;
    if let Some(steps) = text.steps.as_ref().filter(|_| text.severity > Severity::Note) {
        return fix_step(report, mistake, steps, rest);
    }
    let Some(help) = text.details.iter().find(|detail| detail.kind == "help") else {
        return NextStep { command: Some(format!("proxytrace explain {}", text.code.name())), ..NextStep::default() };
    };
    if !text.may_need_network_team || text.severity == Severity::Note {
        return NextStep::in_words(&help.text);
    }
    let advice = shorten(&help.text, MAX_SENTENCE);
    match report.origin.traces() {
        Some(traces) => NextStep {
            words: format!("{advice}; if the network team must act, this writes the request:"),
            command: Some(format!("proxytrace report --hosts=ticket {traces}")),
        },
        None => NextStep::in_words(&format!(
            "{advice}; for a request to the network team, record it with `-w FILE` and run `proxytrace report --hosts=ticket FILE`"
        )),
    }
}

fn fix_step(report: &Report, mistake: &MergedMistake, steps: &Steps, rest: Rest) -> NextStep {
    let text = mistake.text;
    let is_anonymized = report.nodes.iter().any(|node| node.header.anonymized && node.header.node == text.node);
    let is_dumped = is_of_objects(report, text) && report.origin.is_remote();
    let names: foldhash::HashSet<&str> = mistake.nodes.iter().copied().collect();
    let indexes: Vec<usize> =
        (0..report.nodes.len()).filter(|index| names.contains(&*report.nodes[*index].header.node)).collect();
    let by_fix = if is_dumped { None } else { report.origin.fix_command(steps, &indexes, &report.fix_flags) };
    let command = by_fix.or_else(|| own_commands(steps));
    let Some(command) = command.filter(|command| command.text.len() <= MAX_STEP && !is_anonymized) else {
        return NextStep::in_words(&by_hand(steps, rest));
    };
    let is_elsewhere = report.origin.is_remote() && command.runs_on_node;
    let words = match mistake.nodes.len() {
        _ if !is_elsewhere => String::new(),
        1 => format!("on {}, run", nodes(mistake)),
        _ if command.needs_trace_of_node => "on each of those nodes in turn, with its own trace, run".to_owned(),
        _ => "on each of those nodes in turn, run".to_owned(),
    };
    NextStep { words, command: Some(command.text) }
}

fn by_hand(steps: &Steps, rest: Rest) -> String {
    if steps.edits.is_empty() && steps.commands.is_empty() {
        let notes: Vec<&str> = steps.notes.iter().map(|note| note.text.as_str()).collect();
        return format!("no file needs a change: {}", notes.join("; "));
    }
    let make_fix = format!("make the fix {}", rest.word());
    let doubt = steps.notes.iter().find(|note| note.kind == "manual").map(|note| shorten(&note.text, MAX_SENTENCE));
    // An edit of the line at fault would be undone.
    let managed = steps.edits.iter().find(|planned| planned.is_managed).and_then(|planned| planned.elsewhere.as_ref());
    match (doubt, managed) {
        (Some(doubt), _) => format!("{make_fix} by hand, with care: {doubt}"),
        (None, Some(place)) => format!("{}, {make_fix}", shorten(place, MAX_SENTENCE)),
        (None, None) if steps.notes.is_empty() => format!("{make_fix} by hand"),
        (None, None) => format!("{make_fix} by hand, after you have read its notes"),
    }
}

/// The fix's commands as one line, if they are the whole fix and need no decision.
fn own_commands(steps: &Steps) -> Option<FixCommand> {
    let needs_file = steps.edits.iter().any(|planned| planned.edit.path.is_some() || planned.is_managed);
    let has_doubt = steps.notes.iter().any(|note| note.kind == "manual");
    let is_whole = steps.edits.is_empty() || steps.commands.iter().any(|command| !command.needs_root);
    if steps.commands.is_empty() || needs_file || !is_whole || (has_doubt && steps.safety == Safety::Manual) {
        return None;
    }
    let with_sudo = |command: &Command| format!("{}{}", if command.needs_root { "sudo " } else { "" }, command.text);
    Some(FixCommand {
        text: steps.commands.iter().map(with_sudo).collect::<Vec<_>>().join(" && "),
        runs_on_node: steps.commands.iter().any(|command| command.needs_root),
        needs_trace_of_node: false,
    })
}

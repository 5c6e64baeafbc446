//! The report for a terminal. Everything that was traced passes through `printable`.
//!
//! ```text
//! node node1
//!   proxy proxy.corp.example:3128
//!   cluster domain cluster.local, assumed
//!
//! (a block for each mistake, then the plan)
//!
//! summary: 1 error; 26 connections in 108.6 s
//! for more, run `proxytrace explain internal-via-proxy`
//!
//! (the answer)
//! ```

use proxytrace_core::{
    event::Mode,
    text::{list, printable},
};

pub use super::layout::{BOLD, colour};
use super::{
    answer::{Answer, Rest},
    block::{Block, Said},
    contents::{ByRelevance, Report},
    layout::Layout,
    node::NodeReport,
    plan, routes, steps, trust,
};
use crate::{
    analysis::gaps::Gap,
    diagnose::{Mark, MistakeText},
};

const MAX_OPEN_CONNECTIONS: usize = 20;
/// More would push the summary off a small terminal.
const MAX_LINES_BELOW_SUMMARY: usize = 18;

/// The nodes' facts, each mistake, the plan and the summary.
pub(super) fn document(report: &Report, layout: Layout) -> String {
    let is_merged = report.nodes.len() > 1;
    let mut text = String::new();
    for node in &report.nodes {
        // With several nodes, only those whose table has a wrong route are shown, to save room.
        if !is_merged || (shows_routes(node, layout) && routes::has_mark(&node.diagnosis.routes, Mark::Wrong)) {
            text += &node_facts(node, layout);
        }
    }
    let nodes = report.node_names();
    let mistakes = report.mistakes_by_relevance();
    let mut said = Said::default();
    for mistake in &mistakes.shown {
        text += &Block::of_mistake(mistake, &nodes).without_repeats(&mut said).render(layout);
    }
    text + &ending(report, &mistakes, &[], layout)
}

/// The plan, a line for each unrelated prediction, the summary and the answer.
/// `recap` has a line for each block of a watch, which may have scrolled away.
pub(super) fn ending(report: &Report, mistakes: &ByRelevance, recap: &[String], layout: Layout) -> String {
    let ByRelevance { shown, unrelated } = mistakes;
    let plans = plan::of_selection(report, |text| unrelated.is_empty() || !text.is_predicted);
    let mut text = steps::plans(&plans, report.nodes.len(), layout);
    text.extend(unrelated.iter().map(|mistake| prediction(mistake.text, layout)));
    if !unrelated.is_empty() {
        text +=
            &layout.paragraph("", "", "COMMAND was not seen to meet these; `sudo proxytrace audit` has their fixes");
        text.push('\n');
    }
    let headline = layout.styled_paragraph("", "  ", BOLD, &format!("summary: {}", report.outcome_sentence()));
    let notices: String =
        recap.iter().chain(&report.notices()).map(|line| layout.paragraph("  ", "    ", line)).collect();
    text += &headline;
    text += &notices;
    if let Some(first) = shown.first() {
        text += &format!("for more, run `proxytrace explain {}`\n", first.text.code.name());
    }
    match Answer::of(report, mistakes, Rest::Above) {
        Some(answer) => text += &format!("\n{}", answer.render(layout)),
        None if notices.lines().count() > MAX_LINES_BELOW_SUMMARY => text += &format!("\n{headline}"),
        None => {}
    }
    text
}

/// The one line of a mistake that no traffic has shown.
pub(super) fn prediction(mistake: &MistakeText, layout: Layout) -> String {
    let path = mistake.place.as_ref().map(|place| format!(", by {}", place.path)).unwrap_or_default();
    let style = colour(mistake.severity);
    layout.paragraph(&format!("{style}predicted{style:#}: "), "  ", &format!("{}{path}", mistake.headline))
}

fn shows_routes(node: &NodeReport, layout: Layout) -> bool {
    node.mode == Mode::Audit || (layout.shows_routes && !node.diagnosis.proxies.is_empty())
}

/// What is known of a node: its proxy, its cluster and its open tunnels.
pub(super) fn node_facts(node: &NodeReport, layout: Layout) -> String {
    let diagnosis = &node.diagnosis;
    if diagnosis.outcome.gaps().contains(&Gap::OutsidePeriod) {
        return String::new();
    }
    let mut facts = vec![match &diagnosis.proxies[..] {
        [] if diagnosis.outcome.gaps().contains(&Gap::UnknownValue) => {
            "the proxy's address is filled in at run time".to_owned()
        }
        [] if node.mode == Mode::Objects => "no container is known to have a proxy".to_owned(),
        [] => "no proxy is set in the node's files or daemons".to_owned(),
        proxies => format!("proxy {}", list(proxies, 4)),
    }];
    facts.extend(diagnosis.cluster.iter().cloned());
    facts.extend(node.open_connections.iter().take(MAX_OPEN_CONNECTIONS).cloned());
    let mut text = format!("{BOLD}{}{BOLD:#}\n", printable(&node.title()));
    text.extend(facts.iter().map(|fact| layout.paragraph("  ", "    ", fact)));
    text.push('\n');
    if shows_routes(node, layout) {
        text += &routes::render(&diagnosis.routes, layout);
    }
    text.extend(diagnosis.trust.as_ref().map(trust::render));
    text
}

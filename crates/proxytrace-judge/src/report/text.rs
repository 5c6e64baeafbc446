//! The terminal's report. Everything that was traced passes through `printable`.

use proxytrace_core::text::{list, printable};

pub use super::layout::{BOLD, colour};
use super::{block::Block, layout::Layout, node::NodeReport, plan, routes, steps, whole::Report};
use crate::{
    analysis::gaps::Gap,
    diagnose::{Finding, Mark},
};

const MAX_OPEN_CONNECTIONS: usize = 20;

/// A whole report for 80 columns: the node, one block for each mistake, the plan and the summary.
pub fn whole(report: &Report) -> String {
    whole_in(report, Layout::default())
}

/// What is known of a node before any traffic, for 80 columns.
pub fn opening(node: &NodeReport) -> String {
    opening_in(node, Layout::default())
}

/// One finding alone with its fix, for 80 columns.
pub fn finding(finding: &Finding) -> String {
    let layout = Layout::default();
    Block::of_finding(finding).render(layout) + &steps::plans(&plan::of(std::slice::from_ref(finding)), false, layout)
}

/// The verdict and what limits it, for 80 columns.
pub fn summary(report: &Report) -> String {
    summary_in(report, &[], Layout::default())
}

/// The nodes' facts, each mistake, the plan and the summary.
pub(super) fn whole_in(report: &Report, layout: Layout) -> String {
    let is_merged = report.nodes.len() > 1;
    let mut text = String::new();
    for node in &report.nodes {
        // Of many nodes, only a table with a wrong route is worth the room.
        if !is_merged || (shows_routes(node, layout) && routes::has_mark(&node.diagnosis.beliefs, Mark::Wrong)) {
            text += &opening_in(node, layout);
        }
    }
    let nodes = report.node_names();
    for mistake in report.mistakes() {
        text += &Block::of_mistake(&mistake, &nodes).render(layout);
    }
    text += &steps::plans(&plan::of(&report.findings), is_merged, layout);
    text + &summary_in(report, &[], layout)
}

fn shows_routes(node: &NodeReport, layout: Layout) -> bool {
    (node.is_audit && !node.header.is_of_objects()) || (layout.shows_routes && !node.diagnosis.proxies.is_empty())
}

/// What is known of a node: its proxy, its cluster and its open tunnels.
pub(super) fn opening_in(node: &NodeReport, layout: Layout) -> String {
    let diagnosis = &node.diagnosis;
    if diagnosis.account.gaps().contains(&Gap::OutsidePeriod) {
        return String::new();
    }
    let mut facts = vec![match &diagnosis.proxies[..] {
        [] if diagnosis.account.gaps().contains(&Gap::UnknownValue) => {
            "the proxy's address is filled in at run time".to_owned()
        }
        [] if node.header.is_of_objects() => "no container is known to have a proxy".to_owned(),
        [] => "no proxy is set in the node's files or daemons".to_owned(),
        proxies => format!("proxy {}", list(proxies, 4)),
    }];
    facts.extend(diagnosis.cluster.iter().cloned());
    facts.extend(node.open.iter().take(MAX_OPEN_CONNECTIONS).cloned());
    let mut text = format!("{BOLD}{}{BOLD:#}\n", printable(&node.header.title()));
    text.extend(facts.iter().map(|fact| layout.paragraph("  ", "    ", fact)));
    text.push('\n');
    if shows_routes(node, layout) {
        text += &routes::render(&diagnosis.beliefs, layout);
    }
    text
}

/// `recap` has a line for each thing that was printed so long ago that it may have scrolled away.
pub(super) fn summary_in(report: &Report, recap: &[String], layout: Layout) -> String {
    let mut text = layout.styled_paragraph("", "  ", BOLD, &format!("summary: {}", report.verdict()));
    text.extend(recap.iter().chain(&report.notices()).map(|line| layout.paragraph("  ", "    ", line)));
    if let Some(finding) = report.findings.first() {
        text += &format!("for more, run `proxytrace explain {}`\n", finding.code.name());
    }
    text
}

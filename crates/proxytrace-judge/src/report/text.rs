//! The terminal's report. Everything that was traced passes through `printable`.

use proxytrace_core::{
    event::Mode,
    text::{list, printable},
};

pub use super::layout::{BOLD, colour};
use super::{block::Block, layout::Layout, node::NodeReport, plan, routes, steps, whole::Report};
use crate::{analysis::gaps::Gap, diagnose::Mark};

const MAX_OPEN_CONNECTIONS: usize = 20;

/// The nodes' facts, each mistake, the plan and the summary.
pub(super) fn whole(report: &Report, layout: Layout) -> String {
    let is_merged = report.nodes.len() > 1;
    let mut text = String::new();
    for node in &report.nodes {
        // Of many nodes, only a table with a wrong route is worth the room.
        if !is_merged || (shows_routes(node, layout) && routes::has_mark(&node.diagnosis.beliefs, Mark::Wrong)) {
            text += &opening(node, layout);
        }
    }
    let nodes = report.node_names();
    for mistake in report.mistakes() {
        text += &Block::of_mistake(&mistake, &nodes).render(layout);
    }
    text += &steps::plans(&plan::of(report), is_merged, layout);
    text + &summary(report, &[], layout)
}

fn shows_routes(node: &NodeReport, layout: Layout) -> bool {
    node.mode == Mode::Audit || (layout.shows_routes && !node.diagnosis.proxies.is_empty())
}

/// What is known of a node: its proxy, its cluster and its open tunnels.
pub(super) fn opening(node: &NodeReport, layout: Layout) -> String {
    let diagnosis = &node.diagnosis;
    if diagnosis.account.gaps().contains(&Gap::OutsidePeriod) {
        return String::new();
    }
    let mut facts = vec![match &diagnosis.proxies[..] {
        [] if diagnosis.account.gaps().contains(&Gap::UnknownValue) => {
            "the proxy's address is filled in at run time".to_owned()
        }
        [] if node.mode == Mode::Objects => "no container is known to have a proxy".to_owned(),
        [] => "no proxy is set in the node's files or daemons".to_owned(),
        proxies => format!("proxy {}", list(proxies, 4)),
    }];
    facts.extend(diagnosis.cluster.iter().cloned());
    facts.extend(node.open.iter().take(MAX_OPEN_CONNECTIONS).cloned());
    let mut text = format!("{BOLD}{}{BOLD:#}\n", printable(&node.title()));
    text.extend(facts.iter().map(|fact| layout.paragraph("  ", "    ", fact)));
    text.push('\n');
    if shows_routes(node, layout) {
        text += &routes::render(&diagnosis.beliefs, layout);
    }
    text
}

/// `recap` has a line for each thing that was printed so long ago that it may have scrolled away.
pub(super) fn summary(report: &Report, recap: &[String], layout: Layout) -> String {
    let mut text = layout.styled_paragraph("", "  ", BOLD, &format!("summary: {}", report.verdict()));
    text.extend(recap.iter().chain(&report.notices()).map(|line| layout.paragraph("  ", "    ", line)));
    if let Some(first) = report.occurrences().next() {
        text += &format!("for more, run `proxytrace explain {}`\n", first.finding.code.name());
    }
    text
}

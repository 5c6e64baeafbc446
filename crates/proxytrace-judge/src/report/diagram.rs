//! Who reached what by which route, as a Mermaid flowchart.
//!
//! ```text
//! flowchart LR
//!   n0(["kubectl"])
//!   n1["node1:6443"]
//!   n0 -->|"direct, connected, 3 times"| n1
//! ```

use indexmap::IndexSet;
use proxytrace_core::text::{printable, shorten, times};

use super::contents::Report;
use crate::diagnose::Flow;

const MAX_FLOWS: usize = 14;
const MAX_LABEL: usize = 60;

#[derive(Default)]
struct Chart {
    /// The shape and label of each box. A box's index is its id.
    boxes: IndexSet<String>,
    arrows: Vec<Arrow>,
}

struct Arrow {
    from: usize,
    to: usize,
    text: String,
    is_wrong: bool,
}

/// A flowchart of who reached what, or `None` if there is nothing to draw.
pub fn mermaid(report: &Report) -> Option<String> {
    let mut flows = Vec::new();
    for node in &report.nodes {
        flows.extend(node.diagnosis.flows.iter().map(|flow| (&node.header.node, flow)));
    }
    flows.sort_by_key(|(_, flow)| !flow.is_wrong);
    let mut chart = Chart::default();
    for (node, flow) in flows.iter().take(MAX_FLOWS) {
        let sender = if report.nodes.len() > 1 { format!("{} on {node}", flow.process) } else { flow.process.clone() };
        chart.add_flow(&sender, flow);
    }
    if chart.arrows.is_empty() {
        return None;
    }
    let mut lines = chart.lines();
    if flows.len() > MAX_FLOWS {
        lines.push("  more[\"further routes are not drawn\"]".to_owned());
    }
    Some(lines.join("\n"))
}

impl Chart {
    /// Returns the id of the box, which is drawn once however often it is added.
    fn add_box(&mut self, shape: String) -> usize {
        let (id, _) = self.boxes.insert_full(shape);
        id
    }

    fn add_flow(&mut self, sender: &str, flow: &Flow) {
        let sender = self.add_box(format!("([\"{}\"])", label(sender)));
        let proxy = flow.proxy.as_ref().map(|proxy| self.add_box(format!("{{{{\"proxy {}\"}}}}", label(proxy))));
        let target = flow.target.as_ref().map(|target| self.add_box(format!("[\"{}\"]", label(target))));
        let result = format!("{}, {}", flow.result, times(flow.count));
        let mut add_arrow = |from, to, text| self.arrows.push(Arrow { from, to, text, is_wrong: flow.is_wrong });
        match (proxy, target) {
            (Some(proxy), Some(target)) => {
                add_arrow(sender, proxy, format!("for {}", flow.target.as_deref().unwrap_or_default()));
                add_arrow(proxy, target, result);
            }
            (Some(proxy), None) => add_arrow(sender, proxy, result),
            (None, Some(target)) => add_arrow(sender, target, format!("direct, {result}")),
            (None, None) => {}
        }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec!["flowchart LR".to_owned()];
        lines.extend(self.boxes.iter().enumerate().map(|(id, shape)| format!("  n{id}{shape}")));
        for (index, Arrow { from, to, text, is_wrong }) in self.arrows.iter().enumerate() {
            if *is_wrong {
                lines.push(format!("  n{from} ==>|\"✗ {}\"| n{to}", label(text)));
                lines.push(format!("  linkStyle {index} stroke:#d1242f"));
            } else {
                lines.push(format!("  n{from} -->|\"{}\"| n{to}", label(text)));
            }
        }
        lines
    }
}

/// Mermaid reads Markdown and HTML in labels, so all other punctuation becomes an entity.
fn label(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || " .,:-…".contains(c);
    shorten(&printable(text), MAX_LABEL)
        .chars()
        .map(|c| if is_safe(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

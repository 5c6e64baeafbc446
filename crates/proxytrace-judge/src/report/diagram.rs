//! Who reached what by which route, as a Mermaid flowchart.

use indexmap::IndexSet;
use proxytrace_core::text::{printable, shorten, times};

use super::whole::Report;

const MAX_EDGES: usize = 14;

/// A flowchart of who reached what, or `None` if there is nothing to draw.
pub fn mermaid(report: &Report) -> Option<String> {
    let mut edges: Vec<_> =
        report.nodes.iter().flat_map(|node| node.diagnosis.edges.iter().map(move |edge| (node, edge))).collect();
    edges.sort_by_key(|(_, edge)| !edge.is_wrong);
    let (mut boxes, mut links) = (IndexSet::<String>::new(), Vec::new());
    for (node, edge) in edges.iter().take(MAX_EDGES) {
        let mut id = |shape: String| boxes.insert_full(shape).0;
        let who = if report.nodes.len() > 1 {
            format!("{} on {}", edge.process, node.header.node)
        } else {
            edge.process.clone()
        };
        let from = id(format!("([\"{}\"])", label(&who)));
        let proxy = edge.proxy.as_ref().map(|proxy| id(format!("{{{{\"proxy {}\"}}}}", label(proxy))));
        let target = edge.target.as_ref().map(|target| id(format!("[\"{}\"]", label(target))));
        let outcome = format!("{}, {}", edge.result, times(edge.count));
        match (proxy, target) {
            (Some(proxy), Some(target)) => {
                let asked = format!("for {}", edge.target.as_deref().unwrap_or_default());
                links.extend([(from, proxy, asked, edge.is_wrong), (proxy, target, outcome, edge.is_wrong)]);
            }
            (Some(proxy), None) => links.push((from, proxy, outcome, edge.is_wrong)),
            (None, target) => {
                links.extend(target.map(|target| (from, target, format!("direct, {outcome}"), edge.is_wrong)))
            }
        }
    }
    let mut lines = vec!["flowchart LR".to_owned()];
    lines.extend(boxes.iter().enumerate().map(|(id, shape)| format!("  n{id}{shape}")));
    for (index, (from, to, words, is_wrong)) in links.iter().enumerate() {
        if *is_wrong {
            lines.push(format!("  n{from} ==>|\"✗ {}\"| n{to}", label(words)));
            lines.push(format!("  linkStyle {index} stroke:#d1242f"));
        } else {
            lines.push(format!("  n{from} -->|\"{}\"| n{to}", label(words)));
        }
    }
    if edges.len() > MAX_EDGES {
        lines.push("  more[\"further routes are not drawn\"]".to_owned());
    }
    (!links.is_empty()).then(|| lines.join("\n"))
}

/// Mermaid reads Markdown and HTML in labels, so all other punctuation becomes an entity.
fn label(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " .,:-…".contains(c);
    shorten(&printable(text), 60)
        .chars()
        .map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) })
        .collect()
}

//! `--format markdown`, to paste into an issue.
//!
//! ```text
//! ## proxytrace: 1 error; 26 connections in 108.6 s
//! ### error `internal-via-proxy`: kube-apiserver sends cluster traffic to the proxy
//! ### The fix
//! ### Who reached what
//! <details><summary>node node1</summary>
//! ```

use proxytrace_core::{event::Mode, text::printable};

use super::{block::Block, contents::Report, diagram, layout::Layout, node::NodeReport, plan, routes, steps, trust};
use crate::diagnose::Mark;

/// The verdict, each mistake, the plan and the routes, with each node's facts folded.
pub fn document(report: &Report) -> String {
    let layout = Layout::default();
    let mut parts = vec![format!("## proxytrace: {}", escape(&report.outcome_sentence()))];
    let notices: Vec<String> = report.notices().iter().map(|notice| format!("> {}", escape(notice))).collect();
    parts.push(notices.join("\n>\n"));
    parts.extend(report.nodes.iter().map(trust_table));
    let nodes = report.node_names();
    for mistake in report.mistakes() {
        let block = Block::of_mistake(&mistake, &nodes);
        parts.push(format!("### {} `{}`: {}", block.severity.name(), block.code.name(), escape(block.headline)));
        parts.push(preformatted(&block.body(layout)));
    }
    let plans = plan::of(report);
    if !plans.is_empty() {
        parts.push("### The fix".to_owned());
        parts.push(preformatted(&steps::plans(&plans, nodes.len(), layout)));
    }
    if let Some(chart) = diagram::mermaid(report) {
        parts.push("### Who reached what".to_owned());
        parts.push(fenced("mermaid", &chart));
    }
    parts.extend(report.nodes.iter().map(node_facts));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// Terminal text without its colours.
fn preformatted(text: &str) -> String {
    fenced("text", anstream::adapter::strip_str(text).to_string().trim_end())
}

fn trust_table(node: &NodeReport) -> String {
    let Some(stores) = &node.diagnosis.trust else { return String::new() };
    let mut parts = vec![format!("### Who trusts the authority on {}", escape(&node.header.node))];
    for authority in &stores.authorities {
        parts.push(escape(&format!("{}: {}", authority.subject, trust::facts(authority))));
    }
    parts.push(table(trust::rows(stores)).trim_end().to_owned());
    parts.join("\n\n")
}

fn route_table(node: &NodeReport) -> String {
    if node.mode == Mode::Objects {
        return String::new();
    }
    let table = &node.diagnosis.routes;
    let mut headings = vec!["Who would go".to_owned(), "From".to_owned()];
    headings.extend(table.columns.iter().map(|heading| escape(heading)));
    let mut text = table_row(&headings);
    text += &table_row(&vec!["---".to_owned(); headings.len()]);
    for row in &table.rows {
        let mut cells = vec![escape(&row.who), escape(&row.source)];
        for cell in &row.cells {
            let route = escape(&routes::cell(cell).text).replace(' ', "&nbsp;");
            cells.push(if cell.mark == Some(Mark::Wrong) { format!("**{route}**") } else { route });
        }
        text += &table_row(&cells);
    }
    format!("{text}\n{}", escape(&routes::legend(table))).trim_end().to_owned()
}

/// One row of a table. The cells must be escaped already.
fn table_row(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

fn node_facts(node: &NodeReport) -> String {
    let header = &node.header;
    let anonymized = if header.anonymized { ", anonymized" } else { "" };
    // Objects have no kernel, and a bundle may not name its own.
    let mut system = vec![header.distribution.clone()];
    if !header.kernel.is_empty() {
        system.push(format!("Linux {}", header.kernel));
    }
    if !header.tool_version.is_empty() {
        system.push(format!("proxytrace {}", header.tool_version));
    }
    system.retain(|part| !part.is_empty());
    let mut lines = vec![system.join(", ") + anonymized];
    lines.extend(node.diagnosis.proxies.iter().map(|proxy| format!("proxy {proxy}")));
    lines.extend_from_slice(&node.diagnosis.cluster);
    lines.extend_from_slice(&node.open_connections);
    let lines: Vec<String> = lines.iter().map(|line| printable(line).into_owned()).collect();
    folded(&node.title(), &format!("{}\n\n{}", fenced("text", &lines.join("\n")), route_table(node)))
}

fn folded(title: &str, body: &str) -> String {
    let entity = |c: char| if "<>&\"'`@".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    let title: String = printable(title).chars().map(entity).collect();
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, body: &str) -> String {
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    format!("{fence}{language}\n{body}\n{fence}")
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' => format!("\\{c}"),
        // An invisible space keeps an issue tracker from notifying someone.
        '@' => "@&#8203;".to_owned(),
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// A table whose first row is the heading.
pub fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |row: [String; N]| table_row(&row.map(|cell| escape(&cell)));
    let mut lines: Vec<String> = rows.map(line).collect();
    lines.insert(1, "|---".repeat(N) + "|\n");
    lines.concat()
}

//! `--format markdown`, to paste into an issue.

use proxytrace_core::{event::Mode, text::printable};

use super::{block::Block, diagram, layout::Layout, node::NodeReport, plan, routes, steps, whole::Report};
use crate::diagnose::Mark;

/// The verdict, each mistake, the plan and the routes, with each node's facts folded.
pub fn document(report: &Report) -> String {
    let layout = Layout::default();
    let mut parts = vec![format!("## proxytrace: {}", escape(&report.verdict()))];
    let notices: Vec<String> = report.notices().iter().map(|notice| format!("> {}", escape(notice))).collect();
    parts.push(notices.join("\n>\n"));
    let nodes = report.node_names();
    for mistake in report.mistakes() {
        let block = Block::of_mistake(&mistake, &nodes);
        parts.push(format!("### {} `{}`: {}", block.severity.name(), block.code.name(), escape(block.headline)));
        parts.push(preformatted(&block.body(layout)));
    }
    let plans = plan::of(report);
    if !plans.is_empty() {
        parts.push("### The fix".to_owned());
        parts.push(preformatted(&steps::plans(&plans, nodes.len() > 1, layout)));
    }
    if let Some(chart) = diagram::mermaid(report) {
        parts.push("### Who reached what".to_owned());
        parts.push(fenced("mermaid", &chart));
    }
    parts.extend(report.nodes.iter().map(facts));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// Terminal text without its colours.
fn preformatted(text: &str) -> String {
    fenced("text", anstream::adapter::strip_str(text).to_string().trim_end())
}

fn beliefs(node: &NodeReport) -> String {
    let beliefs = &node.diagnosis.beliefs;
    if node.mode == Mode::Objects {
        return String::new();
    }
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut table = row(["Who would go", "From"]
        .into_iter()
        .chain(beliefs.columns.iter().map(String::as_str))
        .map(escape)
        .collect());
    table += &row(vec!["---".to_owned(); beliefs.columns.len() + 2]);
    for belief in &beliefs.rows {
        let cells = belief.cells.iter().map(|cell| {
            let words = escape(&routes::cell(cell).0).replace(' ', "&nbsp;");
            if cell.mark == Some(Mark::Wrong) { format!("**{words}**") } else { words }
        });
        table += &row([escape(&belief.who), escape(&belief.source)].into_iter().chain(cells).collect());
    }
    format!("{table}\n{}", escape(&routes::legend(beliefs))).trim_end().to_owned()
}

fn facts(node: &NodeReport) -> String {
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
    let system = system.join(", ") + anonymized;
    let proxies = node.diagnosis.proxies.iter().map(|proxy| format!("proxy {proxy}"));
    let lines = [system].into_iter().chain(proxies).chain(node.diagnosis.cluster.iter().chain(&node.open).cloned());
    let lines: Vec<String> = lines.map(|line| printable(&line).into_owned()).collect();
    folded(&node.title(), &format!("{}\n\n{}", fenced("text", &lines.join("\n")), beliefs(node)))
}

fn folded(title: &str, body: &str) -> String {
    let entity = |c: char| if "<>&\"'`@".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    let title: String = printable(title).chars().map(entity).collect();
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, body: &str) -> String {
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

pub fn escape(text: &str) -> String {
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

/// The first row is the heading.
pub fn table<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |row: [String; N]| format!("| {} |\n", row.map(|cell| escape(&cell)).join(" | "));
    let mut lines: Vec<String> = rows.map(line).collect();
    lines.insert(1, "|---".repeat(N) + "|\n");
    lines.concat()
}

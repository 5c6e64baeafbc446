//! `--format markdown`, to paste into an issue.

use super::{NodeReport, Report, diagram, text};
use crate::{diagnose::Finding, text::printable};

pub fn document(report: &Report) -> String {
    let mut parts = vec![format!("## proxytrace: {}", escape(&report.verdict()))];
    parts.push(report.findings.iter().map(verdict).collect::<Vec<_>>().join("\n"));
    parts.push(
        text::notices(report).iter().map(|notice| format!("> {}", escape(notice))).collect::<Vec<_>>().join("\n>\n"),
    );
    if let Some(chart) = diagram::mermaid(report) {
        parts.extend(["### Who reached what".to_owned(), fenced("mermaid", &chart)]);
    }
    parts.push("### Who believes what".to_owned());
    parts.extend(report.nodes.iter().map(|node| beliefs(node, report.nodes.len() > 1)));
    parts.push("### Details".to_owned());
    for finding in &report.findings {
        let plain = anstream::adapter::strip_str(&text::finding(finding)).to_string();
        parts
            .push(folded(&format!("{} {}: {}", finding.severity.name(), finding.code.name(), finding.message), &plain));
    }
    parts.extend(report.nodes.iter().map(facts));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn verdict(finding: &Finding) -> String {
    let mut line = format!(
        "- **{}** `{}`: {} ({})",
        finding.severity.name(),
        finding.code.name(),
        escape(&finding.message),
        escape(&text::extent(finding))
    );
    let place = finding
        .settings
        .first()
        .map(|place| place.path.clone() + &place.line.map(|line| format!(":{line}")).unwrap_or_default());
    let why: Vec<String> = place.iter().chain(&finding.reason).map(|words| escape(words)).collect();
    if !why.is_empty() {
        line += &format!("\n  - {}", why.join(": "));
    }
    line
}

fn beliefs(node: &NodeReport, is_named: bool) -> String {
    let beliefs = &node.diagnosis.beliefs;
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut table = if is_named { format!("**{}**\n\n", escape(&node.header.node)) } else { String::new() };
    table += &row(["Who would go", "From"]
        .into_iter()
        .chain(beliefs.columns.iter().map(String::as_str))
        .map(escape)
        .collect());
    table += &row(vec!["---".to_owned(); beliefs.columns.len() + 2]);
    for belief in &beliefs.rows {
        let cells = belief.cells.iter().map(|cell| {
            let words = escape(&text::cell(cell).0).replace(' ', "&nbsp;");
            if cell.mark == Some(crate::diagnose::Mark::Wrong) { format!("**{words}**") } else { words }
        });
        table += &row([escape(&belief.who), escape(&belief.source)].into_iter().chain(cells).collect());
    }
    format!("{table}\n{}", escape(&text::legend(beliefs))).trim_end().to_owned()
}

fn facts(node: &NodeReport) -> String {
    let header = &node.header;
    let anonymized = if header.anonymized { ", anonymized" } else { "" };
    let system =
        format!("{}, Linux {}, proxytrace {}{anonymized}", header.distribution, header.kernel, header.tool_version);
    let proxies = node.diagnosis.proxies.iter().map(|proxy| format!("proxy {proxy}"));
    let lines = [system].into_iter().chain(proxies).chain(node.diagnosis.cluster.iter().chain(&node.open).cloned());
    folded(
        &format!("node {}", header.node),
        &lines.map(|line| printable(&line).into_owned()).collect::<Vec<_>>().join("\n"),
    )
}

fn folded(title: &str, body: &str) -> String {
    let entity = |c: char| if "<>&\"'`@".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    let title: String = printable(title).chars().map(entity).collect();
    format!("<details><summary>{title}</summary>\n\n{}\n\n</details>", fenced("text", body.trim_end()))
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, body: &str) -> String {
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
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

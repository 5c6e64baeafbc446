//! The terminal's report. Everything that was traced passes through `printable`.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::{NodeReport, Report, steps, table};
use crate::{
    diagnose::{Basis, Beliefs, Cell, Finding, Mark, Severity},
    text::{printable, shorten},
};

pub const BOLD: Style = Style::new().bold();
const GUTTER: Style = AnsiColor::Blue.on_default().bold();
const HELP: Style = AnsiColor::Cyan.on_default().bold();
const SHOWN_VALUE: usize = 100;

pub fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Green,
    }
    .on_default()
    .bold()
}

pub fn whole(report: &Report) -> String {
    let is_merged = report.nodes.len() > 1;
    let openings =
        report.nodes.iter().filter(|node| !is_merged || has_marks(&node.diagnosis.beliefs, Mark::Wrong)).map(opening);
    openings.chain(report.findings.iter().map(finding)).collect::<String>() + &summary(report)
}

/// What is known before any traffic.
pub fn opening(node: &NodeReport) -> String {
    let diagnosis = &node.diagnosis;
    let proxies = match diagnosis.proxies.is_empty() {
        true => "no proxy is set in the node's files or daemons".to_owned(),
        false => format!("proxy {}", crate::text::list(&diagnosis.proxies, 4)),
    };
    let facts =
        [proxies].into_iter().chain(diagnosis.cluster.iter().cloned()).chain(node.open.iter().take(20).cloned());
    let facts: String = facts.map(|fact| format!("  {}\n", printable(&fact))).collect();
    let table =
        if diagnosis.proxies.is_empty() && !node.is_audit { String::new() } else { beliefs(&diagnosis.beliefs) };
    format!("{BOLD}node {}{BOLD:#}\n{facts}\n{table}", printable(&node.header.node))
}

fn has_marks(beliefs: &Beliefs, mark: Mark) -> bool {
    beliefs.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.mark == Some(mark))
}

pub(super) fn cell(cell: &Cell) -> (String, Style) {
    match cell.mark {
        Some(Mark::Wrong) => (format!("{} !", cell.route), colour(Severity::Warning)),
        Some(Mark::Harmless) => table::plain(format!("{} *", cell.route)),
        None => table::plain(cell.route),
    }
}

pub(super) fn legend(beliefs: &Beliefs) -> String {
    let meanings =
        [(Mark::Wrong, "! the wrong route"), (Mark::Harmless, "* the wrong route, but it is not expected to go there")];
    meanings
        .iter()
        .filter(|(mark, _)| has_marks(beliefs, *mark))
        .map(|(_, words)| *words)
        .collect::<Vec<_>>()
        .join("; ")
}

fn beliefs(beliefs: &Beliefs) -> String {
    let heading = ["who would go", "from"]
        .into_iter()
        .chain(beliefs.columns.iter().map(String::as_str))
        .map(table::plain)
        .collect();
    let rows = beliefs
        .rows
        .iter()
        .map(|row| [&row.who, &row.source].into_iter().map(table::plain).chain(row.cells.iter().map(cell)).collect());
    let legend = Some(legend(beliefs)).filter(|legend| !legend.is_empty()).map(|legend| legend + "\n");
    table::render(&[heading].into_iter().chain(rows).collect::<Vec<_>>()) + &legend.unwrap_or_default() + "\n"
}

fn headline(finding: &Finding) -> String {
    let style = colour(finding.severity);
    format!(
        "{style}{}[{}]{style:#}{BOLD}: {}{BOLD:#}",
        finding.severity.name(),
        finding.code.name(),
        printable(&finding.message)
    )
}

pub fn finding(finding: &Finding) -> String {
    let (mut lines, style) = (vec![headline(finding)], colour(finding.severity));
    let place = finding.settings.first();
    let number = place.and_then(|place| place.line).map(|line| line.to_string()).unwrap_or_default();
    let margin = " ".repeat(number.len().max(2));
    let mut reason = finding.reason.as_deref();
    if let Some(place) = place {
        let position =
            place.line.zip(place.column).map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        lines.push(format!("{margin}{GUTTER}-->{GUTTER:#} {}{position}", printable(&place.path)));
        // The line itself is never kept: there may be a secret on it.
        if let Some(value) = &place.value {
            let (bar, value) = (format!("{margin} {GUTTER}|{GUTTER:#}"), shorten(&printable(value), SHOWN_VALUE));
            let (indent, carets) = (" ".repeat(place.variable.len() + 1), "^".repeat(value.width().max(1)));
            let words = printable(reason.take().unwrap_or_default());
            let underline = match carets.len() + words.len() > SHOWN_VALUE {
                true => format!("{bar} {indent}{style}{carets}{style:#}\n{bar} {indent}{style}{words}{style:#}"),
                false => format!("{bar} {indent}{style}{carets} {words}{style:#}"),
            };
            lines.extend([
                bar.clone(),
                format!("{GUTTER}{number:>2} |{GUTTER:#} {}={value}", place.variable),
                underline,
                bar,
            ]);
        }
    }
    let cause = [finding.cause.map(|cause| cause.name()), reason].into_iter().flatten().collect::<Vec<_>>().join(": ");
    let details =
        finding.details.iter().map(|detail| (detail.kind, detail.text.as_str())).chain(
            (!cause.is_empty()).then_some((if finding.cause.is_some() { "cause" } else { "note" }, cause.as_str())),
        );
    lines.extend(
        details.map(|(kind, text)| format!("{margin} {GUTTER}={GUTTER:#} {BOLD}{kind}{BOLD:#}: {}", printable(text))),
    );
    for (index, step) in steps::of(finding).iter().enumerate() {
        let label = if index == 0 { format!("{HELP}help{HELP:#}:") } else { " ".repeat(5) };
        lines.push(format!("{label} {}", printable(&step.words)));
        lines.extend(step.code.iter().map(|line| format!("        {}", printable(line))));
    }
    lines.join("\n") + "\n\n"
}

/// What limits the report, for any format.
pub(super) fn notices(report: &Report) -> Vec<String> {
    let of_nodes = report.nodes.iter().flat_map(|node| {
        let prefix = if report.nodes.len() > 1 { format!("{}: ", node.header.node) } else { String::new() };
        let unread =
            node.unread.iter().take(20).map(|problem| format!("{} was not used: {}", problem.path, problem.reason));
        unread.chain(node.notices.iter().cloned()).map(move |notice| format!("{prefix}{notice}"))
    });
    report.failures.iter().cloned().chain(report.differences.iter().cloned()).chain(of_nodes).collect()
}

pub(super) fn extent(finding: &Finding) -> String {
    let amount =
        if finding.basis == Basis::Predicted { "predicted".to_owned() } else { crate::text::times(finding.count) };
    if finding.nodes.is_empty() { amount } else { format!("{amount}, on {}", crate::text::list(&finding.nodes, 4)) }
}

pub fn summary(report: &Report) -> String {
    let findings = report.findings.iter().map(|finding| {
        let (style, words) = (colour(finding.severity), format!("{} ({})", finding.message, extent(finding)));
        format!("  {style}{}{style:#} {}: {}\n", finding.severity.name(), finding.code.name(), printable(&words))
    });
    let notices = notices(report).into_iter().map(|notice| format!("  {}\n", printable(&notice)));
    let explain =
        report.findings.first().map(|finding| format!("for more, run `proxytrace explain {}`\n", finding.code.name()));
    format!(
        "{BOLD}summary: {}{BOLD:#}\n{}",
        report.verdict(),
        findings.chain(notices).chain(explain).collect::<String>()
    )
}

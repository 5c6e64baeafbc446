//! `--format html`: one page that loads nothing and has no script. maud escapes every text.

mod changes;
mod fleet;
mod timeline;
mod ways;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use proxytrace_core::text::{count, distinct, printable};

use super::{
    answer::{Answer, Rest},
    block::Block,
    contents::{MergedMistake, Report},
    node::NodeReport,
    trust,
};
use crate::diagnose::{Code, Outcome, SettingLocation, Severity};

/// Even if a text did get out of its place, the browser would load and run nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const MAX_MISTAKES: usize = 200;
const MAX_NOTICES: usize = 200;
const MAX_GAPS_IN_VERDICT: usize = 3;
const MAX_DESCRIBED_NODES: usize = 8;

pub fn document(report: &Report) -> String {
    let relevance = report.mistakes_by_relevance();
    let answer = Answer::of(report, &relevance, Rest::Below);
    let all: Vec<MergedMistake> = relevance.shown.into_iter().chain(relevance.unrelated).collect();
    let mistakes = &all[..all.len().min(MAX_MISTAKES)];
    let nodes = report.node_names();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "proxytrace: " (printable(&report.outcome_sentence())) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (verdict(report, &all, answer))
                (ways::section(report))
                (timeline::section(report, mistakes))
                (changes::section(report))
                (fleet::section(report, &all))
                @if !mistakes.is_empty() {
                    section #findings {
                        h2 { "The evidence" }
                        @for (index, own) in mistakes.iter().enumerate() { (mistake(own, index + 1, &nodes)) }
                        (left_out(all.len(), MAX_MISTAKES, "more mistake"))
                    }
                }
                (notices(report))
                section #nodes {
                    h2 { "What was read" }
                    @for node in report.nodes.iter().take(MAX_DESCRIBED_NODES) { (node_facts(node)) }
                    (left_out(report.nodes.len(), MAX_DESCRIBED_NODES, "more node"))
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// Says how many of `total` items lie past the limit.
fn left_out(total: usize, limit: usize, noun: &str) -> Markup {
    html! {
        @if total > limit {
            p.quiet { "Not shown: " (count((total - limit) as u64, noun)) ". " code { "--format json" } " has everything." }
        }
    }
}

/// Prose, in which backticks mark a command.
fn prose(text: &str) -> Markup {
    let text = printable(text);
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

fn verdict(report: &Report, mistakes: &[MergedMistake], answer: Option<Answer>) -> Markup {
    let is_seen_fault = |mistake: &MergedMistake| {
        let text = mistake.text;
        let blames_proxy = ![Code::NotTheProxy, Code::UnexplainedFailure].contains(&text.code);
        blames_proxy && text.severity > Severity::Note && !text.is_predicted
    };
    let (class, heading) = match report.outcome() {
        Outcome::Faults if mistakes.iter().any(is_seen_fault) => ("error", "A proxy fault was found"),
        Outcome::Faults => ("warning", "A proxy fault is predicted"),
        Outcome::Inconclusive => ("warning", "Inconclusive: a fault could be hiding"),
        Outcome::Innocent => ("note", "Something failed, and the proxy is innocent"),
        Outcome::Clean if report.nodes.iter().any(|node| node.mode.has_traffic()) => ("note", "No proxy fault is open"),
        Outcome::Clean => ("note", "No proxy fault is predicted"),
    };
    let gaps = distinct(report.nodes.iter().flat_map(|node| node.diagnosis.outcome.gaps()).map(ToString::to_string));
    html! {
        header #verdict class=(class) {
            h1 { (heading) }
            p.quiet { "proxytrace: " (printable(&report.outcome_sentence())) }
            @if let Some(answer) = answer {
                dl {
                    @for (label, text) in &answer.facts {
                        dt { (label) }
                        dd class=(label) { (prose(text)) }
                    }
                    dt { "next" }
                    dd {
                        (prose(&answer.next.words))
                        @if let Some(command) = &answer.next.command { pre { (printable(command)) } }
                    }
                }
            }
            @if report.outcome() == Outcome::Inconclusive {
                ul { @for gap in gaps.iter().take(MAX_GAPS_IN_VERDICT) { li { (prose(gap)) } } }
            }
            @if !report.notices().is_empty() { p { a href="#limits" { "See the notes on this report." } } }
        }
    }
}

fn mistake(mistake: &MergedMistake, number: usize, nodes: &[&str]) -> Markup {
    let text = mistake.text;
    html! {
        article id=(format!("m{number}")) class=(text.severity.name()) {
            h3 { (number) ". " (printable(&text.headline)) }
            p.quiet { b.severity { (text.severity.name()) } " " code { (text.code.name()) } }
            @if let Some(place) = &text.place { (setting(place, text.reason.as_deref())) }
            dl {
                @for detail in Block::of_mistake(mistake, nodes).details { dt { (detail.kind) } dd { (prose(&detail.text)) } }
            }
        }
    }
}

fn setting(place: &SettingLocation, reason: Option<&str>) -> Markup {
    html! {
        pre {
            span.quiet { (printable(&place.path)) @if let Some(line) = place.line { ":" (line) } }
            @if let Some(value) = &place.value { "\n" (printable(&place.variable)) "=" (printable(value)) }
        }
        @if let Some(reason) = reason { p { (prose(reason)) } }
    }
}

fn notices(report: &Report) -> Markup {
    let notices = report.notices();
    html! {
        @if !notices.is_empty() {
            section #limits {
                h2 { "Notes, and what limits this report" }
                ul { @for notice in notices.iter().take(MAX_NOTICES) { li { (prose(notice)) } } }
                (left_out(notices.len(), MAX_NOTICES, "more notice"))
            }
        }
    }
}

fn node_facts(node: &NodeReport) -> Markup {
    let diagnosis = &node.diagnosis;
    html! {
        h3 { (printable(&node.title())) @if node.header.anonymized { ", anonymized" } }
        ul {
            @for proxy in &diagnosis.proxies { li { "proxy " (printable(proxy)) } }
            @for fact in diagnosis.cluster.iter().chain(&node.open_connections) { li { (printable(fact)) } }
        }
        @if let Some(stores) = &diagnosis.trust {
            @for authority in &stores.authorities { p { (printable(&authority.subject)) ": " (printable(&trust::facts(authority))) } }
            table {
                @for (index, row) in trust::rows(stores).enumerate() {
                    tr { @for cell in row { @if index == 0 { th { (cell) } } @else { td { (printable(&cell)) } } } }
                }
            }
        }
    }
}

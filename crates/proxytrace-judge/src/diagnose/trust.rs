//! The words for `audit --ca`: the table of consumers, and the findings of those that lack the authority.

use proxytrace_core::{
    event::{Authority, Holder, Problem, Standing, TrustAudit, TrustCheck, TrustLine},
    proxy::Variables,
    text::{distinct, list, shell_word},
    trust::{Runtime, Source},
};
use serde::Serialize;

use super::{
    finding::{AccusedProcess, Detail, Finding, Member, MistakeText, SettingLocation},
    stores::{self, is_service},
    time,
};
use crate::{
    analysis::{
        mistakes::MistakeKey,
        trust::{TrustMistake, TrustVerdicts},
        verdict::{Basis, Code, FindingKey, Severity},
    },
    model::Model,
};

const MAX_NAMES: usize = 3;
const MAX_STORES: usize = 6;

/// The authorities and each consumer. Its fields are `nodes[].trust` in JSON.
#[derive(Clone, Debug, Serialize)]
pub struct TrustTable {
    pub authorities: Vec<AuthorityText>,
    pub consumers: Vec<TrustRow>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AuthorityText {
    pub subject: String,
    /// SHA-256.
    pub fingerprint: String,
    /// In RFC 3339.
    pub expires: String,
    pub root: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct TrustRow {
    /// The consumer in words.
    pub name: String,
    pub kind: Holder,
    pub program: String,
    pub runtime: Runtime,
    pub pid: Option<u32>,
    pub unit: Option<String>,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub registry: Option<String>,
    pub standing: Standing,
    /// The consumer is expected to meet the authority.
    pub needed: bool,
    /// The sources in words.
    pub store: String,
    pub sources: Vec<Source>,
    pub built_in_roots: bool,
    pub problems: Vec<Problem>,
}

pub fn table(audit: &TrustAudit) -> TrustTable {
    let authority = |authority: &Authority| AuthorityText {
        subject: authority.subject.clone(),
        fingerprint: authority.fingerprint.clone(),
        expires: jiff::Timestamp::from_millisecond(authority.expires).unwrap_or_default().to_string(),
        root: authority.is_root,
    };
    let row = |check: &TrustCheck| TrustRow {
        name: title(check),
        kind: check.holder,
        program: check.program.clone(),
        runtime: check.store.runtime,
        pid: check.pid,
        unit: check.unit.clone(),
        pod: check.pod.clone(),
        container: check.container.clone(),
        registry: check.registry.clone(),
        standing: check.standing,
        needed: audit.is_needed(check),
        store: stores::sources(&check.store),
        sources: check.store.sources.clone(),
        built_in_roots: check.store.has_built_in_roots,
        problems: [&check.store.defects[..], &check.store.problems].concat(),
    };
    TrustTable {
        authorities: audit.authorities.iter().map(authority).collect(),
        consumers: audit.checks.iter().map(row).collect(),
    }
}

/// Such as `node (pid 812, shop/web)`.
fn title(check: &TrustCheck) -> String {
    let mut facts: Vec<String> = check.pid.iter().map(|pid| format!("pid {pid}")).collect();
    facts.extend(check.pod.as_ref().or(check.container.as_ref()).or(check.unit.as_ref()).cloned());
    facts.extend(check.registry.iter().map(|registry| format!("only for {registry}")));
    let name = match (check.holder, check.store.runtime) {
        (Holder::System, _) => "the system".to_owned(),
        (_, Runtime::Requests) => format!("requests in {}", check.program),
        _ => check.program.clone(),
    };
    if facts.is_empty() { name } else { format!("{name} ({})", facts.join(", ")) }
}

pub fn mistakes(model: &Model, verdicts: &TrustVerdicts) -> Vec<MistakeText> {
    verdicts.mistakes.iter().map(|(mistake, checks)| describe(model, mistake, checks)).collect()
}

fn describe(model: &Model, mistake: &TrustMistake, checks: &[&TrustCheck]) -> MistakeText {
    let findings: Vec<Finding> = checks.iter().map(|check| finding(model, mistake, check)).collect();
    let mut details = Vec::new();
    if checks.len() > MAX_NAMES + 1 {
        details.push(Detail::new("programs", list(distinct(checks.iter().map(|check| title(check))), 16)));
    }
    details.extend(facts(model, mistake, checks));
    details.push(Detail::new("cause", mistake.cause().name()));
    details.extend(advice(mistake, checks).into_iter().map(|text| Detail::new("help", text)));
    let member = |finding: &Finding| Member { identity: finding.identity.clone(), cause: finding.cause };
    MistakeText {
        key: MistakeKey::Trust(Box::new(mistake.clone())),
        node: model.header.node.clone(),
        code: Code::UntrustedAuthority,
        severity: mistake.severity,
        is_predicted: true,
        is_resolved: false,
        is_outage: false,
        is_of_command: false,
        is_secondary: false,
        may_need_network_team: false,
        headline: headline(mistake, checks),
        place: None,
        reason: None,
        details,
        extent: String::new(),
        members: findings.iter().map(member).collect(),
        steps: None,
        findings,
    }
}

fn finding(model: &Model, mistake: &TrustMistake, check: &TrustCheck) -> Finding {
    let now = time::rfc3339(&model.header, model.now);
    Finding {
        code: Code::UntrustedAuthority,
        cause: Some(mistake.cause()),
        severity: mistake.severity,
        basis: Basis::Predicted,
        message: headline(mistake, &[check]),
        process: AccusedProcess {
            libraries: Vec::new(),
            name: if check.holder == Holder::System { "system".to_owned() } else { check.program.clone() },
            pid: check.pid,
            pod: check.pod.clone(),
            workload: None,
            pods: check.pod.iter().count() as u64,
            container: check.container.clone(),
            unit: check.unit.clone(),
            variables: Variables::default(),
        },
        targets: Vec::new(),
        proxy: None,
        count: 0,
        first_seen: now.clone(),
        last_seen: now,
        resolved: false,
        resolved_at: None,
        settings: lines(check).map(location).collect(),
        reason: None,
        details: facts(model, mistake, &[check]),
        course: None,
        fix: None,
        advice: advice(mistake, &[check]),
        nodes: Vec::new(),
        symptom: None,
        identity: FindingKey {
            code: Code::UntrustedAuthority,
            is_note: mistake.severity == Severity::Note,
            is_predicted: true,
            owner: title(check),
        },
    }
}

/// The lines that set a variable which the consumer reads.
fn lines(check: &TrustCheck) -> impl Iterator<Item = &TrustLine> {
    check.lines.iter().filter(|line| check.store.runtime.rules().reads(&line.name))
}

fn location(line: &TrustLine) -> SettingLocation {
    SettingLocation {
        variable: line.name.clone(),
        path: line.path.clone(),
        line: Some(line.line),
        column: Some(line.column),
        value: Some(line.value.as_str().into()),
    }
}

fn headline(mistake: &TrustMistake, checks: &[&TrustCheck]) -> String {
    let titles = distinct(checks.iter().map(|check| title(check)));
    let is_one = titles.len() == 1;
    let predicate = match mistake.standing {
        Standing::AfterRestart => "will trust the authority only after a restart",
        Standing::Unchecked if is_one => "lacks the authority, and checks no certificate",
        Standing::Unchecked => "lack the authority, and check no certificate",
        _ if is_one => "does not trust the authority",
        _ => "do not trust the authority",
    };
    format!("{} {predicate}", list(titles, MAX_NAMES))
}

fn facts(model: &Model, mistake: &TrustMistake, checks: &[&TrustCheck]) -> Vec<Detail> {
    let of_store = |check: &&TrustCheck| match check.holder {
        Holder::System if check.store.defects.is_empty() => {
            vec![Detail::new("store", format!("the system's is {}", stores::sources(&check.store)))]
        }
        _ => stores::details(&check.store, check.is_contained()),
    };
    let mut details = distinct(checks.iter().flat_map(of_store));
    details.truncate(MAX_STORES);
    for line in distinct(checks.iter().flat_map(|check| lines(check))) {
        details.push(Detail::new("setting", format!("{}:{} sets {}={}", line.path, line.line, line.name, line.value)));
    }
    for setting in distinct(checks.iter().filter_map(|check| check.store.unchecked_by.as_ref())) {
        details.push(Detail::new(
            "setting",
            format!("{setting} turns checking off: remove it once the store has the authority"),
        ));
    }
    let has_root = model.trust.iter().flat_map(|audit| &audit.authorities).any(|authority| authority.is_root);
    if !has_root && checks.iter().any(|check| check.store.runtime.rules().needs_root) {
        let text = "the authority is an intermediate one, and Node, Python and OpenSSL need its root: give --ca both";
        details.push(Detail::new("note", text));
    }
    if mistake.severity == Severity::Note && mistake.standing != Standing::Unchecked {
        details.push(Detail::new("note", "it is not expected to go outside, and this matters only if it does"));
    }
    details
}

fn advice(mistake: &TrustMistake, checks: &[&TrustCheck]) -> Vec<String> {
    if mistake.standing == Standing::AfterRestart {
        let on_node = checks.iter().filter(|check| !check.is_contained());
        let units = distinct(on_node.clone().filter_map(|check| check.unit.as_deref()).filter(|unit| is_service(unit)));
        let mut advice = Vec::new();
        if !units.is_empty() {
            let words: Vec<String> = units.into_iter().map(shell_word).collect();
            advice.push(format!("run `systemctl daemon-reload`, and then `systemctl restart {}`", words.join(" ")));
        }
        let others =
            checks.iter().filter(|check| check.is_contained() || !check.unit.as_deref().is_some_and(is_service));
        let others = distinct(others.map(|check| title(check)));
        if !others.is_empty() {
            advice.push(format!("restart {}", list(others, MAX_NAMES)));
        }
        return advice;
    }
    let mut advice = vec!["`proxytrace fix --ca FILE` plans the change".to_owned()];
    // The advice names a restart if any of them needs one.
    let lead =
        checks.iter().find(|check| check.pid.is_some() && check.store.runtime.loads_once()).unwrap_or(&checks[0]);
    advice.extend(stores::own_way(&lead.store, lead.is_contained()).map(|way| format!("by hand: {way}")));
    advice
}

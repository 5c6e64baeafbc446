//! Values and lines that their readers drop or misread, where no other finding has said so.

use indexmap::IndexMap;

use super::{
    Case, Cause, Code, Finding, Identity, Place, Severity,
    cause::{Remedy, Why, flawed},
    fix,
    view::View,
};
use crate::{
    dialect::{Client, Decision},
    event::{Assignment, ConsumerKind},
    proxy::{
        ProxyUrl, Purpose, Variable, Variables,
        list::{self, Entry},
    },
    target::{Scheme, Url},
};

const FOR_EACH_TENANT: usize = 4;
const CHECKED_ENTRIES: usize = 64;

pub fn findings<'a>(case: &Case<'a>, earlier: &[Finding]) -> Vec<Finding> {
    let explained: Vec<&Finding> = earlier.iter().filter(|finding| finding.cause == Some(Cause::Malformed)).collect();
    let is_explained = |variable: &Variable| {
        explained.iter().any(|finding| {
            finding.process.variables.iter().any(|other| other.has_same_value(variable))
                || finding.settings.iter().any(|place| place.value.as_deref() == Some(variable.value()))
        })
    };
    // One for each value, however many processes inherit it. Those with files come first.
    let mut found = IndexMap::<&str, Finding>::new();
    let mut by_tenant = foldhash::HashMap::<String, usize>::default();
    let mut checked = foldhash::HashSet::default();
    for by in case.views.iter().filter(|by| by.is_imagined).chain(case.views.iter().filter(|by| !by.is_imagined)) {
        let dropped = [Purpose::Proxy, Purpose::Exemptions].into_iter().flat_map(|purpose| by.assignments(purpose));
        let dropped =
            dropped.filter(|line| by.kind() != Some(ConsumerKind::Shell) || by.is_imagined && !line.uncertain);
        let dropped = dropped.filter_map(|line| Some((&line.variable, dropped_line(by, line)?)));
        let unchecked = by.variables.iter().filter(|variable| checked.insert((variable.value(), by.process.client)));
        for (variable, (severity, why)) in
            dropped.chain(unchecked.filter_map(|variable| Some((variable, misread(by, variable)?))))
        {
            let used = by_tenant.entry(by.process.tenant()).or_default();
            if !found.contains_key(variable.value())
                && !is_explained(variable)
                && (*used < FOR_EACH_TENANT || by.is_imagined)
            {
                *used += 1;
                found.insert(variable.value(), describe(case, by, variable, severity, why));
            }
        }
    }
    // The two variables of one broken file are one mistake.
    let mut seen = foldhash::HashSet::default();
    found
        .into_values()
        .filter(|finding| {
            seen.insert((
                finding.settings.first().map(|place| place.path.clone()),
                finding.reason.clone(),
                finding.process.name.clone(),
            ))
        })
        .collect()
}

fn dropped_line<'a>(by: &View<'a>, line: &'a Assignment) -> Option<(Severity, Why<'a>)> {
    let reason = line.dropped.as_ref().filter(|_| !line.cancelled && !line.variable.value().is_empty())?;
    let arrives = by.settings?.effective().any(|other| other.variable.has_same_value(&line.variable));
    (!arrives).then(|| {
        let why = Why::new(Cause::Malformed, format!("this line has no effect: {reason}"), Some(line), Remedy::None);
        (Severity::Warning, why.advising("correct or remove the line"))
    })
}

fn misread<'a>(by: &View<'a>, variable: &Variable) -> Option<(Severity, Why<'a>)> {
    if let Some(url) = variable.url() {
        return misread_url(by, variable, &url);
    }
    let problem =
        list::problem(variable.value()).filter(|_| variable.purpose() == Purpose::Exemptions && by.has_proxy())?;
    let alone = Variables::from_pairs([("HTTPS_PROXY", "proxy:1"), ("NO_PROXY", variable.value())]);
    let is_lost = |entry: &Entry| {
        let url = entry.example().map(|target| Url { scheme: Scheme::Https, target });
        url.is_some_and(|url| matches!(Client::Go.decide(&alone, &url), Some(Decision::Proxied { .. })))
    };
    let entries = Entry::all(variable.value());
    let written: foldhash::HashSet<&str> = variable.value().split(',').map(str::trim).collect();
    let suspects = entries.iter().filter(|entry| !written.contains(entry.text.as_str()));
    (list::hides_entries(variable.value()).is_some() || suspects.take(CHECKED_ENTRIES).any(is_lost)).then(|| {
        (
            Severity::Warning,
            Why::new(Cause::Malformed, format!("{} {problem}", variable.name()), by.origin(variable), Remedy::Exempt),
        )
    })
}

fn misread_url<'a>(by: &View<'a>, variable: &Variable, url: &ProxyUrl) -> Option<(Severity, Why<'a>)> {
    if let Some(why) = flawed(by, variable, url, "") {
        let is_accepted = by.process.client == Some(Client::Go) && url.flaws == [crate::proxy::Flaw::RawAt];
        return Some((if is_accepted { Severity::Note } else { Severity::Warning }, why));
    }
    let target = url.target.clone()?;
    let (problem, whole) = match by.process.client? {
        Client::Java if target.port.is_none() => {
            let target = crate::target::Target::new(target.host, *url.ports().first()?);
            ("has no port, which some Java libraries need", ProxyUrl { target: Some(target), ..url.clone() })
        }
        Client::Python if url.scheme.is_none() => ("has no scheme, which some Python libraries need", url.clone()),
        _ => return None,
    };
    let remedy = Remedy::Rewrite(variable.clone(), whole.tidy(None)?);
    Some((
        Severity::Note,
        Why::new(Cause::Malformed, format!("{} {problem}", variable.name()), by.origin(variable), remedy),
    ))
}

fn describe<'a>(case: &Case<'a>, by: &'a View<'a>, variable: &Variable, severity: Severity, why: Why<'a>) -> Finding {
    let owner = variable.value().to_owned();
    let identity =
        Identity { code: Code::MalformedSetting, is_note: severity == Severity::Note, is_predicted: true, owner };
    let mut finding = Finding::new(identity, severity, by.subject(by.process.pid));
    finding.message = format!("{} of {} will not be read as it was meant", variable.name(), by.title());
    (finding.cause, finding.reason) = (why.cause, why.reason.clone());
    finding.settings = why.lines.iter().map(|line| Place::from(*line)).collect();
    by.introduce(&mut finding);
    fix::propose(case, by, &why, &[], &mut finding);
    finding.advice.extend(why.advice);
    finding
}

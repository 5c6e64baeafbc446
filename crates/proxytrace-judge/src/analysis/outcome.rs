//! What the findings and the gaps of one node amount to.

use proxytrace_core::{
    event::Overrides,
    proxy::{list::ListEntry, login},
    text::distinct,
};
use serde::Serialize;
use strum::VariantNames;

use super::{
    gaps::{Gap, Subject},
    mistakes::{FaultGroup, Mistake},
    verdict::{Code, Severity},
};

/// `summary.outcome`. Of several nodes or findings, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// There was something to judge, all of it was judged, and nothing is wrong.
    #[default]
    Clean,
    /// Things failed, and all of them for other reasons.
    Innocent,
    /// No fault was found, and one could be hiding.
    Inconclusive,
    /// An error or a warning blames a setting or the proxy.
    Faults,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Innocent => "innocent",
            Self::Inconclusive => "inconclusive",
            Self::Faults => "faults",
        }
    }

    /// The gravest outcome of any node. A node from which no trace came may have a fault.
    pub fn of_nodes<'a>(accounts: impl Iterator<Item = &'a OutcomeAndGaps>, missing_nodes: usize) -> Self {
        let least = if missing_nodes == 0 { Self::Clean } else { Self::Inconclusive };
        accounts.map(OutcomeAndGaps::outcome).fold(least, Self::max)
    }
}

/// All that decides an outcome. A gap enters only through [`Self::add_gaps`], so `--allow` applies to each.
#[derive(Clone, Debug, Default)]
pub struct OutcomeAndGaps {
    /// The outcome if there were no gap.
    of_findings: Outcome,
    allowances: Vec<GapAllowance>,
    gaps: Vec<Gap>,
    allowed_gaps: Vec<Gap>,
}

impl OutcomeAndGaps {
    pub fn new<'a>(overrides: &Overrides, mistakes: impl IntoIterator<Item = &'a Mistake<'a>>) -> Self {
        let groups = mistakes.into_iter().flat_map(|mistake| &mistake.groups);
        Self {
            of_findings: groups.map(of_group).max().unwrap_or(Outcome::Clean),
            // The other allowances are those of findings.
            allowances: overrides.allow.iter().filter_map(|text| GapAllowance::parse(text)).collect(),
            gaps: Vec::new(),
            allowed_gaps: Vec::new(),
        }
    }

    /// Counts an error or a warning that is in none of the mistakes.
    pub fn add_fault(&mut self) {
        self.of_findings = Outcome::Faults;
    }

    pub fn add_gaps(&mut self, gaps: impl IntoIterator<Item = Gap>) {
        for gap in gaps {
            if self.allowances.iter().any(|allowance| allowance.covers(&gap)) {
                self.allowed_gaps.push(gap);
            } else {
                self.gaps.push(gap);
            }
        }
    }

    /// Adds the account of another part of the same input.
    pub fn append(&mut self, other: Self) {
        self.of_findings = self.of_findings.max(other.of_findings);
        self.gaps.extend(other.gaps);
        self.allowed_gaps.extend(other.allowed_gaps);
    }

    /// Keeps each gap once, however many parts had it.
    pub fn remove_repeated_gaps(&mut self) {
        self.gaps = distinct(std::mem::take(&mut self.gaps));
        self.allowed_gaps = distinct(std::mem::take(&mut self.allowed_gaps));
    }

    /// Where a fault could be hiding.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// The gaps that the user accepts.
    pub fn allowed_gaps(&self) -> &[Gap] {
        &self.allowed_gaps
    }

    /// Faults outweigh gaps, and gaps outweigh `clean` and `innocent`.
    pub fn outcome(&self) -> Outcome {
        if self.gaps.is_empty() {
            return self.of_findings;
        }
        self.of_findings.max(Outcome::Inconclusive)
    }
}

fn of_group(group: &FaultGroup) -> Outcome {
    if group.resolution().is_some() {
        return Outcome::Clean;
    }
    if group.identity.code == Code::NotTheProxy {
        return Outcome::Innocent;
    }
    // Such a finding blames nobody. Its gap rules out an all-clear, unless the user accepts that.
    if group.identity.code == Code::UnexplainedFailure {
        return Outcome::Clean;
    }
    if group.lead().severity > Severity::Note { Outcome::Faults } else { Outcome::Clean }
}

/// `--allow NAME[:SUBJECT]`, where NAME is a gap's.
#[derive(Clone, Debug)]
pub struct GapAllowance {
    name: &'static str,
    subject: Option<String>,
}

impl GapAllowance {
    /// `None` if no gap has that name.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, subject) = match text.split_once(':') {
            Some((name, subject)) => (name, Some(without_secrets(subject))),
            None => (text, None),
        };
        let name = Gap::VARIANTS.iter().find(|known| **known == name)?;
        Some(Self { name, subject })
    }

    /// The allowance as a trace stores it.
    pub fn to_safe_string(&self) -> String {
        match &self.subject {
            Some(subject) => format!("{}:{subject}", self.name),
            None => self.name.to_owned(),
        }
    }

    fn covers(&self, gap: &Gap) -> bool {
        if gap.name() != self.name {
            return false;
        }
        let Some(allowed) = &self.subject else { return true };
        match gap.subject() {
            Some(Subject::Target(target)) => ListEntry::new(allowed).covers_target(target),
            Some(Subject::File(problem)) => is_within(&problem.path, allowed) || problem.location() == *allowed,
            Some(Subject::Program(name)) => name == allowed,
            None => false,
        }
    }
}

/// Of a URL, only the host is kept.
fn without_secrets(subject: &str) -> String {
    let masked = login::mask_in_list(subject);
    if !subject.contains("://") {
        return masked.to_string();
    }
    ListEntry::all(&masked).first().map_or(login::MASK.to_owned(), |entry| entry.text.to_string())
}

/// Whether `path` is `allowed`, or lies in that folder.
fn is_within(path: &str, allowed: &str) -> bool {
    let plain = |path| std::path::Path::new(str::trim_start_matches(path, "./"));
    !allowed.is_empty() && plain(path).starts_with(plain(allowed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proxytrace_core::{event::Problem, target::Target};

    fn outcome(allow: &str, gap: &Gap) -> Outcome {
        let overrides = Overrides { allow: vec![allow.to_owned()], ..Overrides::default() };
        let mut judged = OutcomeAndGaps::new(&overrides, &[]);
        judged.add_gaps([gap.clone()]);
        judged.outcome()
    }

    #[test]
    fn an_allowance_covers_only_its_own_gap() {
        let file = Gap::UnreadFile(Problem::new("./deploy/flux/app.yaml", "why").at(3));
        for allow in [
            "unread-file",
            "unread-file:./deploy/flux/app.yaml:3",
            "unread-file:deploy/flux",
            "unread-file:./deploy/flux/app.yaml",
        ] {
            assert_eq!(outcome(allow, &file), Outcome::Clean, "{allow}");
        }
        for allow in ["no-proxy", "proxy-refused", "unread-file:deploy/fl", "unread-file:./deploy/flux/app.yaml:4"] {
            assert_eq!(outcome(allow, &file), Outcome::Inconclusive, "{allow}");
        }
        let proxy = Gap::SilentProxy(Target::from_authority("proxy.example:3128").unwrap());
        assert_eq!(outcome("silent-proxy:http://user:secret@proxy.example:3128/path", &proxy), Outcome::Clean);
        assert_eq!(outcome("silent-proxy:other.example", &proxy), Outcome::Inconclusive);
    }

    #[test]
    fn an_allowance_is_stored_without_a_login_or_a_path() {
        let allowance = GapAllowance::parse("unreached:https://user:secret@host.example/token").unwrap();
        assert!(!allowance.to_safe_string().contains("secret") && !allowance.to_safe_string().contains("token"));
    }
}

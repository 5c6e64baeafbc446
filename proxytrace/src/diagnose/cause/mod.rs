//! Why a process took the route that it did, and which lines are behind it.

mod direct;
mod proxied;

pub use direct::why_direct;
pub use proxied::why_proxied;

use super::{Cause, view::View};
use crate::{
    event::{Assignment, ConsumerKind, UnixMillis},
    proxy::{ProxyScheme, ProxyUrl, Variable},
    target::Target,
};

/// A process's start time is known to a clock tick.
const CLOCK_SLACK: UnixMillis = 20;

#[derive(Default)]
pub struct Why<'a> {
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    /// The first is the one that `reason` is about.
    pub lines: Vec<&'a Assignment>,
    pub remedy: Remedy,
    pub advice: Option<String>,
}

#[derive(Default)]
pub enum Remedy {
    /// No value can help.
    #[default]
    None,
    /// The files are right.
    Restart,
    Exempt,
    /// Take this entry out of the list.
    Unexempt(String),
    AddProxy(ProxyUrl),
    /// Replace this proxy URL wherever it is set.
    Rewrite(Variable, String),
}

impl<'a> Why<'a> {
    pub fn new(cause: Cause, reason: impl Into<String>, line: Option<&'a Assignment>, remedy: Remedy) -> Self {
        Self {
            cause: Some(cause),
            reason: Some(reason.into()),
            lines: line.into_iter().collect(),
            remedy,
            advice: None,
        }
    }

    /// Nothing in the settings is to blame.
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }

    pub fn advising(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    fn also(mut self, line: Option<&'a Assignment>) -> Self {
        self.lines.extend(line);
        self
    }
}

fn is_newer(line: &Assignment, by: &View) -> bool {
    !by.is_imagined && line.modified > by.process.started + CLOCK_SLACK
}

/// For a line that is right and takes effect, while the process lacks its value.
fn stale<'a>(line: &'a Assignment, by: &View) -> Why<'a> {
    let reason = match is_newer(line, by) {
        true => format!("this is right, but was changed after {} started", by.name()),
        false => {
            format!("this is right, but {} runs with another value: its unit was not reloaded and restarted", by.name())
        }
    };
    Why::new(Cause::Stale, reason, Some(line), Remedy::Restart)
}

pub fn flawed<'a>(by: &View<'a>, variable: &Variable, url: &ProxyUrl, consequence: &str) -> Option<Why<'a>> {
    let flaw = url.flaws.first()?;
    let remedy = url.tidy(None).map_or(Remedy::None, |tidy| Remedy::Rewrite(variable.clone(), tidy));
    let reason = format!("{} {}{consequence}", variable.name(), flaw.problem());
    Some(Why::new(Cause::Malformed, reason, by.origin(variable), remedy).advising(flaw.remedy()))
}

/// For a failure at the proxy itself: the line that names it, and any fault in that line.
pub fn why_this_proxy<'a>(by: &View<'a>, proxy: Option<&Target>, reason: &str) -> Why<'a> {
    let Some((variable, url)) = proxy.and_then(|proxy| by.naming(proxy)) else { return Why::default() };
    let origin = by.origin(variable);
    let differs = |line: &&Assignment| {
        let is_other =
            by.receives(line).is_some_and(|given| given.name() == variable.name() && !given.has_same_value(variable));
        is_other && by.is_effective(line) && is_newer(line, by) && by.kind() != Some(ConsumerKind::Shell)
    };
    if let Some(line) = by.assignments(variable.purpose()).find(differs) {
        return Why::new(
            Cause::Stale,
            format!("this was changed after {} started", by.name()),
            Some(line),
            Remedy::Restart,
        );
    }
    flawed(by, variable, url, "").unwrap_or_else(|| Why {
        lines: origin.into_iter().collect(),
        ..Why::unknown(format!("{} {reason}", variable.name()))
    })
}

/// The same URL with another scheme.
pub fn with_scheme(by: &View, proxy: Option<&Target>, scheme: ProxyScheme) -> Option<Remedy> {
    let (variable, url) = by.naming(proxy?)?;
    let tidy = url.tidy(Some(scheme)).filter(|_| url.scheme.unwrap_or(ProxyScheme::Http) != scheme)?;
    Some(Remedy::Rewrite(variable.clone(), tidy))
}

//! One owner trying one target in one way, and what came of it.

use std::net::IpAddr;

use super::{
    territory::{Confidence, Internal},
    view::View,
};
use crate::{
    dialect::Client,
    event::{Answer, Micros, Outcome, Protocol, Reply},
    target::{Scheme, Target, Url},
    text::times,
};

#[derive(Clone)]
pub enum Evidence<'a> {
    Connection(Outcome, Option<&'a Reply>),
    Lookup(Answer, IpAddr),
    /// No traffic: the target stands for what this names.
    Predicted {
        subject: String,
        is_assumed: bool,
    },
}

#[derive(Clone)]
pub struct Attempt<'a> {
    pub by: &'a View<'a>,
    pub pid: u32,
    /// `None` where it got no further than the proxy.
    pub target: Option<Target>,
    /// What was dialled.
    pub address: Option<IpAddr>,
    /// `None` for a direct one.
    pub proxy: Option<Target>,
    pub protocol: Option<Protocol>,
    pub client: Option<Client>,
    pub evidence: Evidence<'a>,
    pub count: u64,
    pub credentials: bool,
    pub last_start: Micros,
    /// It failed, and nothing that belongs to it succeeded afterwards.
    pub has_failed: bool,
    pub internal: Option<Internal>,
}

impl<'a> Attempt<'a> {
    pub fn new(by: &'a View<'a>, evidence: Evidence<'a>) -> Self {
        Self {
            by,
            pid: by.process.pid,
            target: None,
            address: None,
            proxy: None,
            protocol: None,
            client: by.process.client,
            evidence,
            count: 0,
            credentials: false,
            last_start: 0,
            has_failed: false,
            internal: None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        if let Evidence::Connection(outcome, _) = self.evidence { Some(outcome) } else { None }
    }

    pub fn reply(&self) -> Option<&'a Reply> {
        if let Evidence::Connection(_, reply) = self.evidence { reply } else { None }
    }

    pub fn answer(&self) -> Option<Answer> {
        if let Evidence::Lookup(answer, _) = self.evidence { Some(answer) } else { None }
    }

    pub fn is_predicted(&self) -> bool {
        matches!(self.evidence, Evidence::Predicted { .. })
    }

    pub fn is_assumed(&self) -> bool {
        matches!(self.evidence, Evidence::Predicted { is_assumed: true, .. })
    }

    pub fn worked(&self) -> bool {
        self.outcome().is_some_and(Outcome::is_success)
    }

    pub fn confidence(&self) -> Option<Confidence> {
        self.internal.as_ref().map(|internal| internal.confidence)
    }

    pub fn url(&self) -> Option<Url> {
        let target = self.target.as_ref()?;
        let is_plain = match self.protocol {
            Some(protocol @ (Protocol::Http | Protocol::Connect | Protocol::Tls)) => protocol == Protocol::Http,
            _ => matches!(target.port, Some(80 | 8080)),
        };
        Some(Url::behind(if is_plain { Scheme::Http } else { Scheme::Https }, target))
    }

    /// The target as a finding lists it.
    pub fn subject(&self) -> Option<String> {
        match &self.evidence {
            Evidence::Predicted { subject, .. } => Some(subject.clone()),
            _ => self.target.as_ref().map(Target::to_string),
        }
    }

    /// The same without a port, which no list needs.
    pub fn host_subject(&self) -> String {
        let host = self.target.as_ref().filter(|_| !self.is_predicted()).map(|target| target.host.to_string());
        host.or_else(|| self.subject()).unwrap_or_default()
    }

    /// What was done, without how often and with what result.
    pub fn action(&self) -> String {
        let at = |named: &Target| match self.address.filter(|_| named.host.name().is_some()) {
            Some(address) => format!("{named} at {address}"),
            None => named.to_string(),
        };
        match (&self.evidence, &self.target, &self.proxy, self.protocol) {
            (Evidence::Lookup(Answer::NoRoute, resolver), ..) => format!("DNS question to {resolver}"),
            (Evidence::Lookup(_, resolver), Some(named), ..) | (Evidence::Lookup(_, resolver), _, Some(named), _) => {
                format!("DNS question for {} to {resolver}", named.host)
            }
            (_, Some(target), Some(proxy), Some(Protocol::Http)) => format!("request for http://{target} to {proxy}"),
            (_, Some(target), Some(proxy), Some(Protocol::Socks)) => format!("SOCKS request for {target} to {proxy}"),
            (_, Some(target), Some(proxy), _) => format!("CONNECT {target} to {proxy}"),
            (_, None, Some(proxy), Some(Protocol::Tls)) => format!("TLS hello to {proxy}"),
            (_, None, Some(proxy), Some(Protocol::Socks)) => format!("SOCKS greeting to {proxy}"),
            (_, None, Some(proxy), _) => format!("dial to {}", at(proxy)),
            (_, Some(target), None, _) => format!("direct dial to {}", at(target)),
            (_, None, None, _) => "dial".to_owned(),
        }
    }

    pub fn result(&self) -> String {
        match &self.evidence {
            Evidence::Connection(outcome, reply) => outcome.describe(*reply),
            Evidence::Lookup(answer, _) => answer.describe().to_owned(),
            Evidence::Predicted { .. } => String::new(),
        }
    }
}

/// The most frequent of `attempts` in words, each with its count and result.
pub fn summarise(attempts: &[&Attempt], limit: usize) -> Vec<String> {
    let mut counts = indexmap::IndexMap::<_, u64>::new();
    for attempt in attempts {
        *counts.entry((attempt.action(), attempt.result())).or_default() += attempt.count;
    }
    counts.sort_by(|_, first, _, second| second.cmp(first));
    let rest: u64 = counts.values().skip(limit).sum();
    let lines =
        counts.iter().take(limit).map(|((action, result), count)| format!("{action}, {}, {result}", times(*count)));
    lines.chain((rest > 0).then(|| format!("{rest} more like these"))).collect()
}

//! One actor trying one target in one way.

use std::net::{IpAddr, SocketAddr};

use proxytrace_core::{
    catalog::{Destination, ports},
    dialect::{Client, ClientRoute, Library},
    event::{
        Answer, Course, Exchange, Handover, HandoverKind, LoginOffer, Micros, Outcome, Protocol, Reply, RequestFlaw,
    },
    objects::Dial,
    proxy::Variables,
    target::{Host, Scheme, Target, Url, is_public},
    trust::TrustStore,
};

use super::{
    defect::Defect,
    status::{Excuse, Status},
};
use crate::{
    analysis::{
        actors::{Actor, ProxySetting},
        cluster::{Confidence, Internal},
    },
    model::{Courses, Resolution, Row},
};

/// What shows that an attempt was made, or would be.
#[derive(Clone)]
pub enum Evidence<'a> {
    Connection {
        peer: SocketAddr,
        outcome: Outcome,
        reply: Option<&'a Reply>,
    },
    Lookup {
        resolver: IpAddr,
        answer: Answer,
    },
    /// The attempt is predicted. Its target is a sample of a destination that the actor will need.
    Predicted {
        destination: Destination,
        is_assumed: bool,
    },
    /// The attempt is predicted, because the workload is given this URL.
    Named(&'a Dial),
    /// An attempt that works today, replayed with the variables of the actor's next start.
    Replayed,
    /// A setting has a defect that does not depend on the target.
    Setting(Defect<'a>),
}

/// How an attempt's failures went over time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    Steady,
    /// It fails often, and works sometimes.
    Intermittent {
        since: Micros,
        failed: u64,
        worked: u64,
    },
    /// It was a fault for a while.
    Resolved(Resolution),
}

/// What suggests that a client closed a connection unused because it distrusts the certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecondSign {
    ProcessFailed,
    CommandFailed,
    /// The actor has used no tunnel of this proxy, and another actor rejects the same target there.
    NeighbourRejected,
}

/// All the tries of one actor that had one target, one route and one outcome.
#[derive(Clone)]
pub struct Attempt<'a> {
    pub actor: &'a Actor<'a>,
    /// The process that made the latest try. `pod` is that process's too.
    pub pid: u32,
    pub pod: Option<&'a str>,
    /// The model's row. `None` for an attempt that has not been made.
    pub row: Option<Row>,
    /// `None` if the attempt got no further than the proxy.
    pub target: Option<Target>,
    /// The name that the actor had looked up, if `target` is that name's address.
    pub target_name: Option<&'a Host>,
    pub request_flaw: Option<RequestFlaw>,
    /// `None` for a direct attempt.
    pub proxy: Option<Target>,
    /// No setting names its proxy: the peer was only asked to be one.
    pub has_unnamed_proxy: bool,
    /// Its proxy is a Service, and only the port says that the peer is one of that Service's pods.
    pub has_inferred_proxy: bool,
    /// The mesh's program that dialled on the actor's behalf. The outcome is that of the mesh's dial.
    pub dialled_by: Option<&'a str>,
    /// The program that a redirect rule handed the connection to, on its way to the proxy.
    pub taken_by: Option<&'a str>,
    pub protocol: Option<Protocol>,
    pub client: Option<Client>,
    /// The client that its request's User-Agent named.
    pub user_agent: Option<Client>,
    /// The process's library that `client` stands for.
    pub library: Option<&'a Library>,
    /// Only the route suggests that library.
    pub is_library_inferred: bool,
    pub evidence: Evidence<'a>,
    /// What became of its tunnels or TLS connections. `None` if no end was recorded.
    pub courses: Option<&'a Courses>,
    pub second_sign: Option<SecondSign>,
    /// What a probe learnt.
    pub exchange: Option<&'a Exchange>,
    pub status: Status,
    pub trend: Trend,
    pub count: u64,
    pub sent_credentials: bool,
    /// The proxy answered its credentials with the next step of a login.
    pub had_login_step: bool,
    pub first_start: Micros,
    pub last_start: Micros,
    pub last_end: Micros,
    pub internal: Option<Internal>,
}

impl<'a> Attempt<'a> {
    /// An attempt that has not been made, and has no target yet.
    pub fn new(actor: &'a Actor<'a>, evidence: Evidence<'a>) -> Self {
        let appeared = actor.group.map_or(0, |group| group.appeared);
        Self {
            actor,
            pid: actor.process.pid,
            pod: actor.process.pod.as_deref(),
            row: None,
            target: None,
            target_name: None,
            request_flaw: None,
            proxy: None,
            has_unnamed_proxy: false,
            has_inferred_proxy: false,
            dialled_by: None,
            taken_by: None,
            protocol: None,
            client: actor.process.client,
            user_agent: None,
            library: None,
            is_library_inferred: false,
            evidence,
            courses: None,
            second_sign: None,
            exchange: None,
            status: Status::Predicted,
            trend: Trend::Steady,
            count: 0,
            sent_credentials: false,
            had_login_step: false,
            first_start: actor.group.map_or(0, |group| group.first_appeared),
            last_start: appeared,
            last_end: appeared,
            internal: None,
        }
    }

    /// The address that was dialled.
    pub fn peer(&self) -> Option<SocketAddr> {
        if let Evidence::Connection { peer, .. } = self.evidence { Some(peer) } else { None }
    }

    /// How its connection ended.
    pub fn outcome(&self) -> Option<Outcome> {
        if let Evidence::Connection { outcome, .. } = self.evidence { Some(outcome) } else { None }
    }

    /// What the proxy answered.
    pub fn reply(&self) -> Option<&'a Reply> {
        if let Evidence::Connection { reply, .. } = self.evidence { reply } else { None }
    }

    /// The login schemes that the proxy offered.
    pub fn login_offer(&self) -> Option<&'a LoginOffer> {
        self.reply()?.login.as_deref()
    }

    /// The course of its latest tunnel or TLS connection that has ended.
    pub fn course(&self) -> Option<&'a Course> {
        Some(&self.courses?.latest)
    }

    /// The trust stores that its process read when a handshake last ended in doubt.
    pub fn stores(&self) -> &'a [TrustStore] {
        match self.exchange {
            Some(exchange) => &exchange.stores,
            None => self.course().map_or(&[], |course| &course.stores),
        }
    }

    /// That course, if it is where the attempt failed.
    pub fn failed_course(&self) -> Option<&'a Course> {
        if self.outcome()?.is_failed_course() { self.course() } else { None }
    }

    /// Whether it is the failed end of direct connections, whose dials another attempt counts.
    pub fn is_end_of_direct(&self) -> bool {
        self.protocol == Some(Protocol::Tls) && self.failed_course().is_some()
    }

    /// Whether it went straight to a host of the cluster or the company, with nothing between that would inspect it.
    pub fn is_direct_inside(&self) -> bool {
        self.proxy.is_none() && (self.internal.is_some() || self.peer().is_some_and(|peer| !is_public(peer.ip())))
    }

    /// What the resolver answered, if it got no further than a DNS question.
    pub fn answer(&self) -> Option<Answer> {
        if let Evidence::Lookup { answer, .. } = self.evidence { Some(answer) } else { None }
    }

    /// What is wrong with the setting that it is about.
    pub fn defect(&self) -> Option<Defect<'a>> {
        if let Evidence::Setting(defect) = self.evidence { Some(defect) } else { None }
    }

    /// Whether no traffic has shown it.
    pub fn is_predicted(&self) -> bool {
        self.status == Status::Predicted
    }

    /// Whether it failed without an excuse.
    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed
    }

    /// Whether it reached its target.
    pub fn worked(&self) -> bool {
        match self.status {
            Status::Worked | Status::Excused(Excuse::OriginsAnswer) => true,
            Status::Unused | Status::Excused(Excuse::SpareConnection) => !self.is_end_of_direct(),
            _ => false,
        }
    }

    /// Whether it is a TLS hello that the server itself, and no proxy, was to answer.
    pub fn is_direct_handshake(&self) -> bool {
        self.proxy.is_none() && self.protocol == Some(Protocol::Tls)
    }

    /// Whether it asked a proxy for something that is no host and port.
    pub fn has_unreadable_target(&self) -> bool {
        let is_request = match self.protocol {
            Some(Protocol::Connect | Protocol::Http) => true,
            Some(Protocol::Socks) => self.outcome() == Some(Outcome::Denied),
            Some(Protocol::Tls) | None => false,
        };
        is_request && self.target.is_none()
    }

    /// How certain it is that the target is internal.
    pub fn confidence(&self) -> Option<Confidence> {
        self.internal.as_ref().map(|internal| internal.confidence)
    }

    /// The protocol, judged by the program or the target's port, if it is one that proxy variables do not apply to.
    pub fn non_http_service(&self) -> Option<&'static str> {
        if self.answer() == Some(Answer::OtherUnanswered) {
            return Some(ports::DNS);
        }
        let target = self.target.as_ref()?;
        self.actor.program.speaks.or_else(|| ports::non_http_service(target.port?))
    }

    /// The variable or key that led it to its proxy.
    pub fn proxy_setting(&self) -> Option<&'a ProxySetting> {
        match &self.proxy {
            Some(_) if self.has_unnamed_proxy => None,
            Some(proxy) => self.actor.variable_naming(proxy, self.url().as_ref()),
            None => self.actor.proxies.iter().find(|setting| setting.url.target.is_none()),
        }
    }

    /// The route that it took.
    pub fn route(&self) -> ClientRoute {
        if self.proxy.is_some() { ClientRoute::Proxy } else { ClientRoute::Direct }
    }

    /// Where an ancestor did not pass on a proxy that would serve this attempt's scheme.
    pub fn lost_proxy(&self) -> Option<&'a Handover> {
        let is_plain = self.url().is_some_and(|url| url.scheme == Scheme::Http);
        let names = [if is_plain { "http_proxy" } else { "https_proxy" }, "all_proxy"];
        let would_serve = |lost: &String| names.iter().any(|name| lost.eq_ignore_ascii_case(name));
        let mut handovers = self.actor.process.handovers.iter();
        handovers
            .find(|handover| handover.change == HandoverKind::Dropped && handover.variables.iter().any(would_serve))
    }

    /// The URL that the client most likely had.
    pub fn url(&self) -> Option<Url> {
        if let Evidence::Named(dial) = self.evidence {
            return Some(dial.url.clone());
        }
        let target = self.target.as_ref()?;
        let scheme = match self.protocol {
            Some(Protocol::Http) if self.request_flaw == Some(RequestFlaw::NoTunnel) => Scheme::Https,
            Some(Protocol::Http) => Scheme::Http,
            Some(Protocol::Connect | Protocol::Tls) => Scheme::Https,
            Some(Protocol::Socks) | None if matches!(target.port, Some(80 | 8080)) => Scheme::Http,
            Some(Protocol::Socks) | None => Scheme::Https,
        };
        Some(Url::for_target(scheme, target))
    }

    /// The route that its client would take with these variables, if that is known.
    pub fn route_with(&self, variables: &Variables) -> Option<ClientRoute> {
        Some(self.client?.decide(variables, &self.url()?)?.route())
    }

    /// Like [`Self::route_with`], but an unknown client is assumed to be Go, the commonest. A value that is right for
    /// Go is right for most.
    pub fn likely_route_with(&self, variables: &Variables) -> Option<ClientRoute> {
        let url = self.url()?;
        // If a client that should ignore the variables used the proxy anyway, some other library in it reads them.
        let has_key = self.proxy_setting().is_some_and(|setting| setting.variable.is_key());
        let used_proxy_without_key = self.proxy.is_some() && !has_key;
        if let Some(client) = self.client
            && !(used_proxy_without_key && client.ignores_variables())
            && let Some(decision) = client.decide(variables, &url)
        {
            return Some(decision.route());
        }
        Some(Client::GO.decide(variables, &url)?.route())
    }
}

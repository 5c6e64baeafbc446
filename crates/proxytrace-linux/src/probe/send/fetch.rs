//! One request on a connection of its own: the handshake, the answer and its body, and how each can end.

use std::{
    io::{self, BufReader, ErrorKind, Read},
    rc::Rc,
    time::{Duration, Instant},
};

use proxytrace_core::{
    event::{
        Author, Awaited, Connection, Course, Doubt, Ending, Exchange, Inspection, Outcome, Progress, Protocol, Reply,
        Request, Step, TlsFlaw,
    },
    target::{Scheme, Url},
};
use ring::digest;

use super::{
    author::{self, Answer, PAGE_START},
    certificate,
    dial::{self, ANSWER_PATIENCE, Unresolved},
    http::{self, Body, Framing, Head, Headers},
    job::{Goal, Job},
    page::Page,
    tls::{self, Chain, Handshake},
    wire::{Meter, Stream, is_timeout, micros_since},
};
use crate::probe::{dns::Resolver, route::Route};

/// A proxy that scans a file may hold it back for this long.
pub const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
const MAX_DOWNLOAD_BYTES: u64 = 4 << 30;
/// Registries take no larger manifest.
const MAX_KEPT_BYTES: usize = 4 << 20;

/// A request. Its path and its headers may hold secrets.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ask {
    pub step: Step,
    pub method: &'static str,
    pub page: Page,
    pub headers: Headers,
    /// Otherwise only the start of the body is read.
    pub wants_whole_body: bool,
    pub patience: Duration,
}

impl Ask {
    pub fn get(step: Step, page: Page) -> Self {
        let headers = vec![("Accept", "*/*".to_owned())];
        Self { step, method: "GET", page, headers, wants_whole_body: false, patience: ANSWER_PATIENCE }
    }
}

/// What came of a request, before any consumer's trust is applied.
#[derive(Clone)]
pub struct Attempt {
    pub connection: Connection,
    pub handshake: Handshake,
    pub proxy_chain: Chain,
    pub answer: Option<Answer>,
    /// The SHA-256 of a body that was read whole, as `sha256:HEX`.
    pub digest: Option<String>,
    /// No consumer trusts the server, so it was asked only for `/`.
    pub was_withheld: bool,
}

impl Attempt {
    pub fn works(&self) -> bool {
        self.connection.outcome.is_success() && !self.was_withheld
    }

    pub fn exchange(&mut self) -> &mut Exchange {
        self.connection.exchange.get_or_insert_default()
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.connection.exchange.as_ref()?.doubt
    }

    pub fn status(&self) -> Option<u16> {
        Some(self.answer.as_ref()?.head.status)
    }

    pub fn set_doubt(&mut self, doubt: Doubt) {
        self.exchange().doubt = Some(doubt);
        self.connection.outcome = Outcome::Unknown;
    }

    /// Notes that the answer is the server's own.
    pub fn credit_server(&mut self) {
        let exchange = self.exchange();
        exchange.author = Author::Server;
        exchange.doubt = None;
        let has_proxy = self.connection.request.as_ref().is_some_and(Request::is_for_proxy);
        self.connection.outcome = if has_proxy { Outcome::Served } else { Outcome::Connected };
        if let Some(reply) = &mut self.connection.reply {
            reply.from_origin = reply.from_origin || reply.may_be_block_page();
        }
    }
}

/// An open connection to a target.
pub struct Session<'a> {
    route: &'a Route,
    pub reader: BufReader<Stream>,
    pub meter: Rc<Meter>,
    began: Instant,
    pub attempt: Attempt,
}

/// Makes the request on the route that `jobs` share.
pub fn fetch(jobs: &[&Job], ask: &Ask, resolver: &Resolver) -> Result<Attempt, Unresolved> {
    fetch_and_then(jobs, ask, resolver, |_| {})
}

/// Like [`fetch`]. If the request works, `go_on` gets the open connection.
pub fn fetch_and_then(
    jobs: &[&Job],
    ask: &Ask,
    resolver: &Resolver,
    go_on: impl FnOnce(&mut Session),
) -> Result<Attempt, Unresolved> {
    let route = &jobs[0].route;
    let dial::Dialled { connection, proxy_chain, stream } = dial::open(route, jobs, resolver)?;
    let handshake = Handshake::default();
    let attempt = Attempt { connection, handshake, proxy_chain, answer: None, digest: None, was_withheld: false };
    let Some((stream, meter)) = stream else { return Ok(attempt) };
    meter.sent.set(0);
    meter.received.set(0);
    let mut session = Session { route, reader: BufReader::new(stream), meter, began: Instant::now(), attempt };
    if !session.is_plain_via_proxy() && jobs.iter().all(|job| job.goal == Goal::Proxy) {
        return Ok(session.attempt);
    }
    session.attempt.exchange().steps.push(ask.step);
    if route.url.scheme == Scheme::Https {
        session.secure();
        if !session.attempt.works() || session.wanted_client_certificate() {
            return Ok(session.attempt);
        }
    }
    let mut targeting = jobs.iter().filter(|job| job.goal == Goal::Target).peekable();
    if targeting.peek().is_some() && targeting.all(|job| job.distrust(&session.attempt.handshake).is_some()) {
        // No path or token goes to a server that may be an impostor. Its answer still shows who it is.
        session.request(&Ask::get(Step::Request, Page::new(&route.url, "/")));
        session.attempt.was_withheld = true;
        return Ok(session.attempt);
    }
    session.request(ask);
    if session.attempt.works() && session.attempt.answer.is_some() {
        go_on(&mut session);
    }
    Ok(session.attempt)
}

impl Session<'_> {
    pub fn is_plain_via_proxy(&self) -> bool {
        self.attempt.connection.request.as_ref().is_some_and(|request| request.protocol == Protocol::Http)
    }

    pub fn has_tls(&self) -> bool {
        self.route.url.scheme == Scheme::Https
    }

    fn wanted_client_certificate(&mut self) -> bool {
        self.attempt.exchange().flaws.contains(&TlsFlaw::ClientCertificate)
    }

    fn secure(&mut self) {
        self.meter.allow(ANSWER_PATIENCE);
        let plain = std::mem::replace(&mut self.reader, BufReader::new(Box::new(io::empty())));
        let (handshake, secured) = tls::handshake(plain.into_inner(), &self.route.url.target.host);
        if let Some(issuer) = certificate::issuer(&handshake.chain) {
            let exchange = self.attempt.exchange();
            exchange.inspection = author::inspection_by_certificate(certificate::is_public(&handshake.chain), &issuer);
            exchange.issuer = Some(issuer);
        }
        self.attempt.exchange().status = handshake.plain_status;
        self.attempt.handshake = handshake;
        match secured {
            Ok(stream) => self.reader = BufReader::new(stream),
            Err(error) => self.fail(&error, Awaited::Handshake),
        }
    }

    pub fn send(&mut self, ask: &Ask) -> io::Result<Head> {
        let url = Url::for_target(self.route.url.scheme, &self.route.target());
        let host = url.target.port.map_or(url.target.host.bracketed(), |_| url.target.to_string());
        let mut target = ask.page.path.clone();
        let mut headers = ask.headers.clone();
        if self.is_plain_via_proxy() {
            target = format!("{url}{target}");
            headers.extend(self.route.proxy.iter().flat_map(dial::login_headers));
        }
        self.meter.allow(ask.patience);
        http::send(self.reader.get_mut(), ask.method, &target, &host, &headers)?;
        Head::read(&mut self.reader)
    }

    fn request(&mut self, ask: &Ask) {
        let head = match self.send(ask) {
            Ok(head) => head,
            Err(error) if self.is_plain_via_proxy() => {
                self.attempt.connection.outcome = dial::failed_request(&error);
                self.attempt.connection.elapsed += micros_since(self.began);
                self.attempt.connection.exchange = None;
                return;
            }
            Err(error) => return self.fail(&error, Awaited::Answer),
        };
        let framing = if ask.method == "HEAD" { Framing::Length(0) } else { head.framing() };
        let wants_whole_body = ask.wants_whole_body && (200..300).contains(&head.status);
        let mut answer = Answer { head, body: Vec::new() };
        self.meter.allow(ask.patience);
        let ending = self.read_body(framing, wants_whole_body, &mut answer.body);
        let is_event_stream = answer.head.has("content-type", "text/event-stream") && !answer.body.is_empty();
        self.judge(&answer);
        self.attempt.answer = Some(answer);
        let Err(error) = ending else { return };
        if !self.attempt.works() {
            return;
        }
        let is_unmarked_end = framing == Framing::UntilClose && error.kind() == ErrorKind::UnexpectedEof;
        match error.kind() {
            // A stream of events never ends, and the answer was all that was wanted.
            _ if !wants_whole_body && (is_unmarked_end || (is_event_stream && is_timeout(&error))) => {}
            _ if is_unmarked_end => self.attempt.set_doubt(Doubt::UnmarkedEnd),
            ErrorKind::FileTooLarge => self.attempt.set_doubt(Doubt::TooLong),
            _ => self.fail(&error, Awaited::Transfer),
        }
    }

    fn read_body(&mut self, framing: Framing, is_whole: bool, kept: &mut Vec<u8>) -> io::Result<()> {
        let has_tls = self.has_tls();
        let exchange = self.attempt.connection.exchange.get_or_insert_default();
        if let Framing::Length(length @ 1..) = framing {
            exchange.length = Some(length);
        }
        let mut body = Body::new(&mut self.reader, framing);
        let mut hash = digest::Context::new(&digest::SHA256);
        let mut buffer = vec![0; 64 << 10];
        while is_whole || kept.len() < PAGE_START {
            if exchange.received > MAX_DOWNLOAD_BYTES || (is_whole && self.began.elapsed() > LONGEST_DOWNLOAD) {
                return Err(ErrorKind::FileTooLarge.into());
            }
            if is_whole {
                self.meter.allow(DOWNLOAD_PATIENCE);
            }
            let length = body.read(&mut buffer)?;
            if length == 0 && framing == Framing::UntilClose && !has_tls {
                // Without TLS's closing alert, a cut looks the same.
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if length == 0 {
                let hex: String = hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
                self.attempt.digest = Some(format!("sha256:{hex}"));
                break;
            }
            exchange.received += length as u64;
            hash.update(&buffer[..length]);
            kept.extend(&buffer[..length.min(MAX_KEPT_BYTES - kept.len())]);
        }
        Ok(())
    }

    fn judge(&mut self, answer: &Answer) {
        let status = answer.head.status;
        let has_tls = self.has_tls();
        let exchange = self.attempt.exchange();
        let attribution = answer.attribute(self.route, exchange.inspection);
        exchange.status = Some(status);
        exchange.author = attribution.author;
        exchange.product = attribution.product.map(str::to_owned);
        if has_tls && attribution.has_proxy_marks {
            exchange.inspection = Inspection::Seen;
        }
        if attribution.author == Author::Proxy {
            let reply = attribution.verdict.reply.unwrap_or_default();
            self.attempt.connection.outcome = if status == 407 { Outcome::AuthRequired } else { Outcome::Denied };
            self.attempt.connection.reply = Some(Reply { status, from_origin: false, leaves_site: false, ..reply });
            return self.note_direct_hello();
        }
        if self.is_plain_via_proxy() {
            self.attempt.connection.reply = attribution.verdict.reply;
        }
        match attribution.author {
            Author::Server if status >= 500 => self.attempt.set_doubt(Doubt::Declined),
            Author::Server => self.attempt.credit_server(),
            _ => self.attempt.set_doubt(Doubt::UnclearAnswer),
        }
    }

    /// Notes why the connection ended while the probe was waiting.
    pub fn fail(&mut self, error: &io::Error, awaited: Awaited) {
        let handshake = &self.attempt.handshake;
        let has_asked = handshake.asked_for_certificate && self.attempt.answer.is_none();
        if has_asked && tls::refuses_client(error) {
            return self.attempt.exchange().flaws.push(TlsFlaw::ClientCertificate);
        }
        self.attempt.exchange().alert = tls::alert(error).map(u8::from);
        let has_server_hello = self.meter.received.get() > 0;
        match awaited {
            Awaited::Handshake if is_timeout(error) && !has_server_hello && self.route.proxy.is_some() => {
                self.end(Outcome::TlsStalled, Ending::ByClient, awaited);
            }
            _ if is_timeout(error) => self.attempt.set_doubt(Doubt::Silence),
            Awaited::Handshake if error.kind() == ErrorKind::InvalidData => self.attempt.set_doubt(Doubt::NoHandshake),
            _ => match error.kind() {
                ErrorKind::UnexpectedEof => self.end(Outcome::Cut, Ending::Closed, awaited),
                ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => self.end(Outcome::Cut, Ending::Reset, awaited),
                _ => self.attempt.set_doubt(Doubt::NotHttp),
            },
        }
    }

    /// Gives the connection this outcome, with the course that a watch would have seen.
    pub fn end(&mut self, outcome: Outcome, ending: Ending, awaited: Awaited) {
        let handshake = &self.attempt.handshake;
        let progress = match awaited {
            Awaited::Handshake if !handshake.chain.is_empty() => Progress::Certificate,
            Awaited::Handshake if handshake.version.is_some() => Progress::ServerHello,
            Awaited::Handshake => Progress::Hello,
            Awaited::Answer | Awaited::Transfer => Progress::Used,
        };
        let course = Course {
            tls: handshake.version,
            progress,
            sent: self.meter.sent.get(),
            received: self.meter.received.get(),
            lasted: micros_since(self.began),
            quiet: micros_since(self.meter.last_activity.get()),
            ending,
            awaited: Some(awaited),
            ..Course::default()
        };
        self.attempt.connection.outcome = outcome;
        self.attempt.connection.course = Some(Box::new(course));
        self.note_direct_hello();
    }

    /// A direct connection that fails after its dial names what it sent, as one in a watch does.
    fn note_direct_hello(&mut self) {
        if self.route.proxy.is_none() && self.has_tls() {
            self.attempt.connection.request = Some(Request::new(Protocol::Tls, None));
        }
    }
}

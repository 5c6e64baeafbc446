//! The steps that keep a connection open: a WebSocket, and a time of quiet.

use std::{
    io::{self, BufRead, ErrorKind, Write},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use proxytrace_core::event::{Awaited, Doubt, Ending, Inspection, Outcome, Reply, Step};
use ring::rand::{SystemRandom, generate};

use super::{
    dial::ANSWER_PATIENCE,
    fetch::{Ask, Session},
    page::Page,
    wire::{is_timeout, micros_since},
};

const SWITCHING_PROTOCOLS: u16 = 101;
/// What a WebSocket's server answers to a request that has lost its `Upgrade` header.
const STATUSES_WITHOUT_UPGRADE: [u16; 3] = [200, 400, 426];
/// An empty ping, with the mask that a client's frames must have (RFC 6455).
const PING: [u8; 6] = [0x89, 0x80, 0x70, 0x69, 0x6e, 0x67];
const CLOSE_FRAME: u8 = 0x88;

pub fn upgrade_request(page: Page) -> Ask {
    let key: [u8; 16] = generate(&SystemRandom::new()).map(|random| random.expose()).unwrap_or_default();
    let headers = vec![
        ("Connection", "Upgrade".to_owned()),
        ("Upgrade", "websocket".to_owned()),
        ("Sec-WebSocket-Version", "13".to_owned()),
        ("Sec-WebSocket-Key", STANDARD.encode(key)),
    ];
    Ask { headers, ..Ask::get(Step::Upgrade, page) }
}

/// Judges the answer to [`upgrade_request`]. A WebSocket must carry a ping, and another after the quiet time.
pub fn try_websocket(session: &mut Session, idle: Option<Duration>) {
    let status = session.attempt.status().unwrap_or_default();
    if status != SWITCHING_PROTOCOLS {
        return explain_refused_upgrade(session, status);
    }
    if let Err(error) = ping(session) {
        return session.fail(&error, Awaited::Answer);
    }
    if let Some(idle) = idle
        && session.attempt.works()
    {
        session.attempt.exchange().steps.push(Step::Idle);
        if stay_quiet(session, idle, true)
            && let Err(error) = ping(session)
        {
            fail_after_quiet(session, &error);
        }
    }
}

fn explain_refused_upgrade(session: &mut Session, status: u16) {
    let is_read_on_the_way = if session.has_tls() {
        matches!(session.attempt.exchange().inspection, Inspection::Seen | Inspection::Likely)
    } else {
        session.is_plain_via_proxy()
    };
    if is_read_on_the_way && STATUSES_WITHOUT_UPGRADE.contains(&status) {
        session.attempt.connection.outcome = Outcome::Denied;
        session.attempt.connection.reply = Some(Reply { status, ..Reply::default() });
    } else {
        session.attempt.set_doubt(Doubt::Declined);
    }
}

fn ping(session: &mut Session) -> io::Result<()> {
    session.meter.allow(ANSWER_PATIENCE);
    session.reader.get_mut().write_all(&PING)?;
    session.reader.get_mut().flush()?;
    match next_byte(session)? {
        Some(CLOSE_FRAME) => session.attempt.set_doubt(Doubt::ClosedInOrder),
        Some(_) => {}
        None => return Err(ErrorKind::UnexpectedEof.into()),
    }
    Ok(())
}

/// Waits for bytes, drops them, and returns the first. `None` is an end in good order.
fn next_byte(session: &mut Session) -> io::Result<Option<u8>> {
    let arrived = session.reader.fill_buf()?;
    let first = arrived.first().copied();
    let length = arrived.len();
    session.reader.consume(length);
    Ok(first)
}

/// After the answer to `ask`, keeps the connection quiet, and then asks again.
pub fn try_idle(session: &mut Session, ask: &Ask, idle: Duration) {
    if session.attempt.answer.as_ref().is_some_and(|answer| answer.head.has("connection", "close")) {
        return session.attempt.set_doubt(Doubt::ClosedInOrder);
    }
    if !stay_quiet(session, idle, false) {
        return;
    }
    match session.send(ask) {
        Ok(_) => {}
        // The server's close may cross the request.
        Err(error) if is_close(&error) => session.attempt.set_doubt(Doubt::ClosedInOrder),
        Err(error) => fail_after_quiet(session, &error),
    }
}

/// Many servers close a connection that has no request without TLS's closing alert.
fn is_close(error: &io::Error) -> bool {
    error.kind() == ErrorKind::UnexpectedEof
}

/// Whether the connection is still open after so much quiet.
fn stay_quiet(session: &mut Session, idle: Duration, is_websocket: bool) -> bool {
    let began = Instant::now();
    loop {
        let quiet_since = Instant::now();
        session.meter.allow(idle);
        let arrived = next_byte(session);
        session.attempt.exchange().quiet = micros_since(quiet_since);
        match arrived {
            Err(error) if is_timeout(&error) => return true,
            Err(error) if is_close(&error) && !is_websocket => session.attempt.set_doubt(Doubt::ClosedInOrder),
            Err(error) => session.fail(&error, Awaited::Answer),
            Ok(Some(byte)) if is_websocket && byte != CLOSE_FRAME => {
                if began.elapsed() < idle {
                    continue;
                }
                session.attempt.set_doubt(Doubt::NeverQuiet);
            }
            Ok(None) if is_websocket => session.end(Outcome::Cut, Ending::Closed, Awaited::Answer),
            Ok(_) => session.attempt.set_doubt(Doubt::ClosedInOrder),
        }
        return false;
    }
}

/// A firewall that has forgotten a quiet connection drops its packets, or resets it when it is next used.
fn fail_after_quiet(session: &mut Session, error: &io::Error) {
    if is_timeout(error) {
        session.end(Outcome::Cut, Ending::TimedOut, Awaited::Answer);
    } else {
        session.fail(error, Awaited::Answer);
    }
    let quiet = session.attempt.exchange().quiet;
    if let Some(course) = &mut session.attempt.connection.course {
        course.quiet = quiet;
    }
}

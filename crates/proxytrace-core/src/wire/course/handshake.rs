//! How far a TLS handshake came, from the types and lengths of its records.

use super::observed::{Content, Extent, Observed, PADDING, Record, Side};
use crate::event::{Progress, TlsVersion};

/// No certificate and its signature take less.
const LEAST_CERTIFICATE: u32 = 400;
/// TLS 1.3's Finished, with SHA-256 and with SHA-384.
const FINISHED: [u32; 2] = [36, 52];
/// A client's certificate and its signature may come before its Finished.
const RECORDS_UP_TO_FINISHED: usize = 3;
pub const CLOSE_NOTIFY: u8 = 0;
const USER_CANCELED: u8 = 90;

pub struct Handshake {
    pub progress: Progress,
    /// The server has sent all that the client needs to go on.
    pub is_answered: bool,
    /// The index of the first record after the client's Finished.
    pub end: usize,
    /// The client ended it with an alert that says that it gave up, and not that it found fault.
    pub is_cancelled: bool,
}

impl Handshake {
    pub fn of(observed: &Observed) -> Self {
        let unknown = Self { progress: Progress::Used, is_answered: true, end: 0, is_cancelled: false };
        if observed.sent == 0 {
            return Self { progress: Progress::Opened, ..unknown };
        }
        if !observed.carries_tls || observed.extent != Extent::Whole {
            return unknown;
        }
        let Some(version) = observed.version() else {
            return if has_gone_on(observed) { unknown } else { Self::without_server_hello(observed) };
        };
        let finished = match version {
            TlsVersion::V1_2 => finished_under_1_2(observed),
            TlsVersion::V1_3 => finished_under_1_3(observed),
        };
        match finished {
            Some(index) => Self::finished(observed, version, index + 1),
            None => Self::unfinished(observed, version),
        }
    }

    fn without_server_hello(observed: &Observed) -> Self {
        Self { progress: Progress::Hello, is_answered: false, end: observed.records.len(), is_cancelled: false }
    }

    fn finished(observed: &Observed, version: TlsVersion, end: usize) -> Self {
        let is_used = observed.sent_by(Side::Client).any(|(index, record)| index >= end && !observed.is_alert(record));
        let has_server_finished = version == TlsVersion::V1_3
            || observed
                .sent_by(Side::Server)
                .any(|(_, record)| record.is_change_of_cipher() || record.content == Content::Unframed);
        Self {
            progress: if is_used { Progress::Used } else { Progress::Finished },
            is_answered: is_used || has_server_finished,
            end,
            is_cancelled: false,
        }
    }

    fn unfinished(observed: &Observed, version: TlsVersion) -> Self {
        // TLS 1.3's hello alone can be longer than a certificate.
        let may_hold_certificate =
            |record: &Record| version == TlsVersion::V1_2 || record.content != Content::Handshake;
        let server_records = observed.sent_by(Side::Server).map(|(_, record)| record);
        let flight: u32 =
            server_records.filter(|record| may_hold_certificate(record)).map(|record| record.length).sum();
        let has_certificate = flight >= LEAST_CERTIFICATE;
        let is_answered = has_certificate && !observed.is_mid_record;

        let alerts: Vec<&Record> = observed
            .sent_by(Side::Client)
            .map(|(_, record)| record)
            .filter(|record| observed.is_alert(record))
            .collect();
        // GnuTLS checks the certificate before it reads the rest, and apt then says no more than goodbye.
        let has_read_certificate = flight.saturating_sub(observed.unread) >= LEAST_CERTIFICATE;
        let is_cancelled = match alerts[..] {
            [] => false,
            [_] if observed.client_alert == Some(CLOSE_NOTIFY) => !has_read_certificate,
            [_] => observed.client_alert == Some(USER_CANCELED),
            // Nothing follows a fatal alert.
            _ => true,
        };
        let has_read_it = if alerts.is_empty() { is_answered && has_read_certificate } else { has_certificate };
        Self {
            progress: if has_read_it { Progress::Certificate } else { Progress::ServerHello },
            is_answered,
            end: observed.records.len(),
            is_cancelled,
        }
    }
}

/// Whether the two sides understood each other, though the server's hello was not read.
fn has_gone_on(observed: &Observed) -> bool {
    observed.sent_by(Side::Server).any(|(_, record)| matches!(record.content, Content::Handshake | Content::Data))
        && !observed.is_mid_record
}

fn finished_under_1_2(observed: &Observed) -> Option<usize> {
    let mut records = observed.sent_by(Side::Client).skip_while(|(_, record)| !record.is_change_of_cipher());
    let (index, record) = records.nth(1)?;
    (record.content == Content::Handshake).then_some(index)
}

fn finished_under_1_3(observed: &Observed) -> Option<usize> {
    let (server_start, _) = observed.sent_by(Side::Server).next()?;
    let encrypted = observed.sent_by(Side::Client).filter(|(index, record)| {
        *index > server_start && record.content == Content::Data && !observed.is_alert(record)
    });
    let candidates: Vec<(usize, &Record)> = encrypted.take(RECORDS_UP_TO_FINISHED).collect();
    let is_finished = |record: &Record| {
        let length = observed.contents(record).unwrap_or(0);
        FINISHED.iter().any(|finished| length == *finished || length == finished + PADDING)
    };
    // Some clients put their certificate and their Finished in one record.
    let (index, _) = candidates.iter().find(|(_, record)| is_finished(record)).or(candidates.first())?;
    Some(*index)
}

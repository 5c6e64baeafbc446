//! What can be seen of a tunnel or a TLS connection without opening it.

use crate::{
    event::{Ending, Micros, TlsVersion},
    wire::tls::Cipher,
};

/// An alert has a level and a number.
const ALERT: u32 = 2;
/// Java adds this much to each record that it encrypts under TLS 1.3.
pub(super) const PADDING: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// A packet in which no TLS record was found.
    Unframed,
    Alert,
    /// A ChangeCipherSpec counts as one, and has the length 1.
    Handshake,
    /// Under TLS 1.3, anything that is encrypted.
    Data,
}

/// The header of a TLS record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub sender: Side,
    pub content: Content,
    /// Long records all count as 8,191 bytes.
    pub length: u32,
}

impl Record {
    pub(super) fn is_change_of_cipher(&self) -> bool {
        self.content == Content::Handshake && self.length == 1
    }
}

/// How much of a connection its records stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Extent {
    /// They begin with the client's first bytes.
    #[default]
    Whole,
    /// They are only the latest.
    Latest,
    /// One is missing among them, so their order proves nothing.
    Flawed,
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The oldest comes first.
    pub records: Vec<Record>,
    pub extent: Extent,
    /// The client began with a TLS hello.
    pub carries_tls: bool,
    pub cipher: Option<Cipher>,
    pub client_alert: Option<u8>,
    pub server_alert: Option<u8>,
    pub sent: u64,
    pub received: u64,
    pub lasted: Micros,
    /// The time from the last bytes to the end.
    pub silence: Micros,
    /// The length of the last pause before those bytes.
    pub pause: Micros,
    pub records_since_pause: usize,
    /// How the TCP connection ended.
    pub ending: Ending,
    /// How many bytes had arrived that the client had not read.
    pub unread: u32,
    /// The server's last record had not arrived whole.
    pub is_mid_record: bool,
}

impl Observed {
    pub(super) fn version(&self) -> Option<TlsVersion> {
        self.cipher.map(|cipher| cipher.version)
    }

    /// The records of one side, with their indexes.
    pub(super) fn sent_by(&self, side: Side) -> impl DoubleEndedIterator<Item = (usize, &Record)> {
        self.records.iter().enumerate().filter(move |(_, record)| record.sender == side)
    }

    /// The length of an encrypted record's contents.
    pub(super) fn contents(&self, record: &Record) -> Option<u32> {
        if record.content != Content::Data {
            return None;
        }
        record.length.checked_sub(self.cipher?.overhead.into())
    }

    /// TLS 1.3 hides an alert's type, so there its length has to tell.
    pub(super) fn is_alert(&self, record: &Record) -> bool {
        if self.version() == Some(TlsVersion::V1_3) && record.content == Content::Data {
            return self.contents(record).is_some_and(|length| length == ALERT || length == ALERT + PADDING);
        }
        record.content == Content::Alert
    }
}

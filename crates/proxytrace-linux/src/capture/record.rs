//! The ring buffer's records as Rust values. Only this file decodes the fields of a [`Head`].

use std::net::{Ipv6Addr, SocketAddr};

use proxytrace_core::event::Ending;
use zerocopy::FromBytes;

use super::abi::{
    CourseRecord, CourseState, Flow, FlowRecord, Head, ProcessRecord, Queues, StreamPosition, TaskKey, VariableRecord,
    closed, ended, kind, side,
};

/// One record of the ring buffer, borrowed from it.
pub enum Record<'a> {
    Variable { thread: u32, index: u64, bytes: &'a [u8] },
    Process(Box<ProcessRecord>),
    Flow { flow: Flow, event: FlowEvent<'a> },
    Hello(HelloBytes<'a>),
    Course(CourseEnd),
    FailedExit { pid: u32 },
}

/// Some bytes of the client's hello, or of the server's answer to it.
#[derive(Clone, Copy)]
pub struct HelloBytes<'a> {
    /// That of the [`Flow`].
    pub id: u64,
    pub direction: Direction,
    pub offset: usize,
    pub bytes: &'a [u8],
}

/// What the kernel has of a course at its end, or at the end of the watch.
pub struct CourseEnd {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
    pub ending: Ending,
    pub state: CourseState,
    /// `None` for a connection that is still open.
    pub queues: Option<Queues>,
}

/// What happened on a socket.
#[derive(Clone, Copy)]
pub enum FlowEvent<'a> {
    /// A route look-up failed, for a dial or for a DNS question.
    RouteMiss {
        is_dns: bool,
    },
    Dial,
    SynRepeated,
    Established,
    DialFailed(DialFailure),
    Segment(Segment<'a>),
    /// A request for a proxy stays in its network namespace, and goes to this port.
    Redirected {
        port: u16,
    },
    /// The ending is [`Ending::Open`] for a connection that has nothing more to show.
    Closed(Ending),
    DnsQuestion(&'a [u8]),
    DnsAnswer(&'a [u8]),
}

#[derive(Clone, Copy)]
pub enum DialFailure {
    /// No SYN left the node.
    WithoutSyn,
    /// `errno` is 0 if the socket had no error.
    AfterSyn { errno: u32 },
}

/// Some bytes of a client's turn, or of the reply to it.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub direction: Direction,
    /// One of the constants in [`super::abi::turn`].
    pub turn: u8,
    pub turn_number: u16,
    /// From the start of the turn, or of the reply.
    pub offset: usize,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Sent,
    Received,
}

impl<'a> Record<'a> {
    /// The record and its time.
    pub fn parse(bytes: &'a [u8]) -> Option<(u64, Self)> {
        let (head, _) = Head::read_from_prefix(bytes).ok()?;
        let length = usize::from(head.length);
        let record = match head.kind {
            kind::PROCESS => Self::Process(Box::new(ProcessRecord::read_from_prefix(bytes).ok()?.0)),
            kind::VARIABLE => {
                let (record, rest) = VariableRecord::read_from_prefix(bytes).ok()?;
                Self::Variable { thread: head.value, index: record.index, bytes: rest.get(..length)? }
            }
            kind::HELLO => {
                let (record, rest) = FlowRecord::read_from_prefix(bytes).ok()?;
                let direction = if head.detail == side::CLIENT { Direction::Sent } else { Direction::Received };
                let offset = head.value as usize;
                Self::Hello(HelloBytes { id: record.flow.id, direction, offset, bytes: rest.get(..length)? })
            }
            kind::COURSE => {
                let (CourseRecord { state, queues, .. }, _) = CourseRecord::read_from_prefix(bytes).ok()?;
                Self::Course(CourseEnd { time: head.time, ending: ending(head.detail), state, queues: Some(queues) })
            }
            kind::FAILED_EXIT => Self::FailedExit { pid: head.value },
            _ => {
                let (record, rest) = FlowRecord::read_from_prefix(bytes).ok()?;
                Self::Flow { flow: record.flow, event: FlowEvent::parse(head, rest.get(..length)?)? }
            }
        };
        Some((head.time, record))
    }
}

impl<'a> FlowEvent<'a> {
    fn parse(head: Head, bytes: &'a [u8]) -> Option<Self> {
        let segment = |direction| {
            let StreamPosition { turn_number, offset } = StreamPosition::unpack(head.value);
            Self::Segment(Segment { direction, turn: head.detail, turn_number, offset: offset as usize, bytes })
        };
        Some(match (head.kind, head.detail) {
            (kind::ROUTE_MISS, is_dns) => Self::RouteMiss { is_dns: is_dns != 0 },
            (kind::DIAL, _) => Self::Dial,
            (kind::SYN_REPEATED, _) => Self::SynRepeated,
            (kind::DIAL_ENDED, ended::ESTABLISHED) => Self::Established,
            (kind::DIAL_ENDED, ended::WITHOUT_SYN) => Self::DialFailed(DialFailure::WithoutSyn),
            (kind::DIAL_ENDED, _) => Self::DialFailed(DialFailure::AfterSyn { errno: head.value }),
            (kind::SENT, _) => segment(Direction::Sent),
            (kind::RECEIVED, _) => segment(Direction::Received),
            (kind::REDIRECTED, _) => Self::Redirected { port: head.value as u16 },
            (kind::CLOSED, how) => Self::Closed(ending(how)),
            (kind::DNS_QUESTION, _) => Self::DnsQuestion(bytes),
            (kind::DNS_ANSWER, _) => Self::DnsAnswer(bytes),
            _ => return None,
        })
    }
}

fn ending(how: u8) -> Ending {
    match how {
        closed::BY_CLIENT => Ending::ByClient,
        closed::BY_PEER => Ending::Closed,
        closed::RESET => Ending::Reset,
        closed::TIMED_OUT => Ending::TimedOut,
        _ => Ending::Open,
    }
}

impl ProcessRecord {
    /// The thread whose [`Record::Variable`]s belong to this process.
    pub fn scanning_thread(&self) -> u32 {
        self.head.value
    }

    pub fn chunks_sent(&self) -> u64 {
        self.head.length.into()
    }

    /// One of the constants in [`super::abi::scan`].
    pub fn scan_status(&self) -> u8 {
        self.head.detail
    }

    /// Whether the process was met at its `execve`, and not at a dial.
    pub fn is_exec(&self) -> bool {
        self.path[0] != 0
    }
}

impl Flow {
    /// The address and port that were dialled.
    pub fn peer(&self) -> SocketAddr {
        let octets: [u8; 16] = std::array::from_fn(|index| self.address[index / 4].to_ne_bytes()[index % 4]);
        SocketAddr::new(Ipv6Addr::from(octets).to_canonical(), self.port as u16)
    }
}

impl TaskKey {
    /// The start time as `/proc/PID/stat` gives it.
    pub fn start_ticks(&self) -> u64 {
        self.start / (1_000_000_000 / procfs::ticks_per_second())
    }
}

/// A NUL-terminated field.
pub fn text(field: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(field.split(|byte| *byte == 0).next().unwrap_or_default())
}

//! A socket whose reads end at a deadline, and that counts what passes.

use std::{
    cell::Cell,
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    rc::Rc,
    time::{Duration, Instant},
};

use proxytrace_core::event::Micros;

pub trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

/// The state of a socket that lies below layers of TLS.
pub struct Meter {
    deadline: Cell<Instant>,
    pub last_activity: Cell<Instant>,
    pub sent: Cell<u64>,
    pub received: Cell<u64>,
}

impl Meter {
    /// Reads from now on all end after this long, however slowly the peer sends.
    pub fn allow(&self, patience: Duration) {
        self.deadline.set(Instant::now() + patience);
    }

    fn count(&self, total: &Cell<u64>, bytes: usize) -> usize {
        if bytes > 0 {
            total.set(total.get() + bytes as u64);
            self.last_activity.set(Instant::now());
        }
        bytes
    }
}

struct MeteredSocket {
    socket: TcpStream,
    meter: Rc<Meter>,
}

pub fn metered(socket: TcpStream, patience: Duration) -> (Stream, Rc<Meter>) {
    let now = Instant::now();
    let meter = Rc::new(Meter {
        deadline: Cell::new(now + patience),
        last_activity: Cell::new(now),
        sent: Cell::new(0),
        received: Cell::new(0),
    });
    (Box::new(MeteredSocket { socket, meter: meter.clone() }), meter)
}

pub fn micros_since(start: Instant) -> Micros {
    start.elapsed().as_micros() as Micros
}

pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock)
}

impl Read for MeteredSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.meter.deadline.get().checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
        self.socket.set_read_timeout(Some(left + Duration::from_millis(20)))?;
        match self.socket.read(buffer) {
            Ok(length) => Ok(self.meter.count(&self.meter.received, length)),
            // rustls takes `WouldBlock` as a reason to try again.
            Err(error) if is_timeout(&error) => Err(ErrorKind::TimedOut.into()),
            Err(error) => Err(error),
        }
    }
}

impl Write for MeteredSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.meter.count(&self.meter.sent, self.socket.write(bytes)?))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush()
    }
}

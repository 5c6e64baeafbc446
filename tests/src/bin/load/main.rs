//! Loopback load from one thread. It prints how much it made, and the CPU nanoseconds for each.

mod tunnel;

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::Command,
    time::Duration,
};

use rustix::time::{ClockId, clock_gettime};
use tunnel::{Settings, Tunnel};

/// The peer tracers are filtered to it.
const PORT: u16 = 7777;
/// Only the fastest counts: a busy neighbour can slow a batch, and never speed one up.
const BATCHES: u32 = 140;
const CONNECT: &[u8] = b"CONNECT bench.example:443 HTTP/1.1\r\nHost: bench.example:443\r\n\r\n";
const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n";

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let (kind, count): (&str, u32) = (&arguments[1], arguments[2].parse().unwrap());
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, PORT)).unwrap();
    // Without a TIME_WAIT for each, ports never run out.
    let open = |address: Ipv4Addr| {
        let client = TcpStream::connect((address, PORT)).unwrap();
        rustix::net::sockopt::set_socket_linger(&client, Some(Duration::ZERO)).unwrap();
        (client, listener.accept().unwrap().0)
    };
    let exchange = |(client, server): &mut (TcpStream, TcpStream), request: &[u8], reply: &[u8]| {
        let mut buffer = [0; 256];
        client.write_all(request).unwrap();
        server.read_exact(&mut buffer[..request.len()]).unwrap();
        server.write_all(reply).unwrap();
        client.read_exact(&mut buffer[..reply.len()]).unwrap();
    };
    let mut kept = matches!(kind, "exchanges" | "bulk").then(|| open(Ipv4Addr::LOCALHOST));
    let mut block = vec![0; 32 << 10];
    let settings = kind.starts_with("tls-").then(Settings::read);
    let open_tunnel = || {
        let mut pair = open(Ipv4Addr::LOCALHOST);
        exchange(&mut pair, CONNECT, b"HTTP/1.1 200 Connection established\r\n\r\n");
        Tunnel::shake_hands(pair, settings.as_ref().unwrap())
    };
    let mut tunnel = matches!(kind, "tls-exchanges" | "tls-bulk").then(open_tunnel);

    // A child's time is not this process's, so processes are timed by the wall clock.
    let clock = if kind == "execs" { ClockId::Monotonic } else { ClockId::ProcessCPUTime };
    let (batch, mut began, mut fastest) = (count.div_ceil(BATCHES), clock_gettime(clock), Duration::MAX);
    for number in 1..=count {
        match (kind, &mut kept) {
            ("connections", _) => exchange(&mut open(Ipv4Addr::LOCALHOST), REQUEST, b"ok"),
            ("targets", _) => {
                let request = format!("CONNECT host{number}.default.svc:443 HTTP/1.1\r\n\r\n");
                exchange(
                    &mut open(Ipv4Addr::LOCALHOST),
                    request.as_bytes(),
                    b"HTTP/1.1 503 Service Unavailable\r\n\r\n",
                );
            }
            ("exchanges", Some(pair)) => exchange(pair, REQUEST, b"ok"),
            ("bulk", Some((client, server))) => {
                client.write_all(&block).and_then(|()| server.read_exact(&mut block)).unwrap()
            }
            ("tls-connections", _) => open_tunnel().exchange(REQUEST, b"ok"),
            ("tls-exchanges", _) => tunnel.as_mut().unwrap().exchange(REQUEST, b"ok"),
            ("tls-bulk", _) => tunnel.as_mut().unwrap().download(&block),
            ("calls", _) => _ = std::hint::black_box(rustix::process::getppid()),
            ("processes", _) => dial_from_a_new_process(),
            ("execs", _) => assert!(Command::new("/bin/true").status().unwrap().success()),
            _ => panic!("unknown load {kind}"),
        }
        if number % batch == 0 {
            let now = clock_gettime(clock);
            fastest = fastest.min(Duration::try_from(now - std::mem::replace(&mut began, now)).unwrap());
        }
    }
    println!("{count} {kind} {}", fastest.as_nanos() as f64 / f64::from(batch));
}

/// A fork and no exec, or two million would take an hour.
#[allow(unsafe_code, reason = "the standard library has no fork")]
fn dial_from_a_new_process() {
    // SAFETY: this program has one thread, so the child may do anything.
    match unsafe { libc::fork() } {
        0 => {
            let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT + 1));
            // SAFETY: it takes no pointer, and does not return.
            unsafe { libc::_exit(0) }
        }
        _ => _ = rustix::process::wait(rustix::process::WaitOptions::empty()).unwrap(),
    }
}

//! Loads the kernel programs, attaches them by links, and drains their ring buffer.

#[allow(dead_code, reason = "the kernel programs use the rest")]
pub mod abi;
mod btf;
#[allow(unsafe_code, reason = "no crate in use wraps open_by_handle_at")]
pub mod cgroup_id;
pub mod record;

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::MetadataExt,
    },
};

use abi::Offsets;
use anyhow::{Context, Result, anyhow, ensure};
use aya::{
    Btf, Ebpf, EbpfLoader, Endianness,
    maps::{CgroupArray, MapData, PerCpuArray, RingBuf},
    programs::{BtfTracePoint, CgroupAttachMode, CgroupSkb, CgroupSkbAttachType, SockOps},
};
use aya_log::EbpfLogger;
use record::Record;
use tokio::io::{Interest, unix::AsyncFd};
use zerocopy::IntoBytes;

/// Where the kernel describes its own types.
pub const BTF: &str = "/sys/kernel/btf/vmlinux";
static OBJECT: &[u8] = aya::include_bytes_aligned!("programs.o");

pub struct Capture {
    /// Dropping it closes the links, and so does the death of this process.
    programs: Option<Ebpf>,
    ring: RingBuf<MapData>,
    lost: PerCpuArray<MapData, u64>,
    log: Option<EbpfLogger<LineLog>>,
    pub sees_ipv6_routes: bool,
}

/// Failed writes since the start.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Losses {
    pub dials: u64,
    pub other: u64,
}

impl Capture {
    /// Attaches to this cgroup directory. Check the kernel first: an old one would attach without links.
    /// `print` gets each line of the programs' debug output.
    pub fn start(cgroup: &File, verbosity: u8, print: fn(&str)) -> Result<Self> {
        Self::load(cgroup, verbosity, print).map_err(|error| match verbosity {
            0 => {
                let (what, why) = (error.to_string(), error.root_cause().to_string());
                let cause =
                    if what == why { what } else { format!("{what}: {}", why.lines().next().unwrap_or_default()) };
                anyhow!(
                    "{}\nhelp: -v shows the details; `proxytrace audit` needs no eBPF",
                    cause.lines().next().unwrap_or_default()
                )
            }
            _ => error,
        })
    }

    fn load(cgroup: &File, verbosity: u8, print: fn(&str)) -> Result<Self> {
        let logs = verbosity >= 2;
        let namespace = fs::metadata("/proc/self/ns/pid")?.ino() as u32;
        // Each of these three steps holds the kernel's types, so they take turns.
        let offsets = offsets()?;
        let mut programs = EbpfLoader::new()
            .btf(None)
            .override_global("OFFSETS", offsets.as_bytes(), true)
            .override_global("PID_NAMESPACE", &namespace, true)
            .override_global(aya_log::LEVEL, &if logs { u8::MAX } else { 0 }, true)
            .load(OBJECT)
            .context("the kernel refused proxytrace's maps")?;
        let types = Btf::parse_file(BTF, Endianness::default())?;

        CgroupArray::try_from(programs.map_mut("SCOPE").context("no SCOPE map")?)?.set(0, cgroup.as_raw_fd(), 0)?;
        let mut trace = |name: &str, tracepoint: &str| {
            let program: &mut BtfTracePoint = program(&mut programs, name)?;
            program.load(tracepoint, &types).with_context(|| format!("the kernel refused the {tracepoint} program"))?;
            program.attach().with_context(|| format!("cannot attach to {tracepoint}"))
        };
        trace("on_exec", "sched_process_exec")?;
        trace("on_state", "inet_sock_set_state")?;
        trace("on_route4", "fib_table_lookup")?;
        let sees_ipv6_routes = trace("on_route6", "fib6_table_lookup").is_ok();
        drop(types);

        for (name, direction) in
            [("on_ingress", CgroupSkbAttachType::Ingress), ("on_egress", CgroupSkbAttachType::Egress)]
        {
            let program: &mut CgroupSkb = program(&mut programs, name)?;
            program.load().context("the kernel refused the cgroup_skb program")?;
            program.attach(cgroup, direction, CgroupAttachMode::Single).context(EXCLUSIVE)?;
        }
        // Last, so that no socket is marked before the hooks that follow it are live.
        let program: &mut SockOps = program(&mut programs, "on_connect")?;
        program.load().context("the kernel refused the sockops program")?;
        program.attach(cgroup, CgroupAttachMode::Single).context(EXCLUSIVE)?;

        Ok(Self {
            log: logs.then(|| EbpfLogger::init_with_logger(&mut programs, LineLog(print))).transpose()?,
            ring: programs.take_map("EVENTS").context("no EVENTS map")?.try_into()?,
            lost: programs.take_map("LOST").context("no LOST map")?.try_into()?,
            programs: Some(programs),
            sees_ipv6_routes,
        })
    }

    /// Hands over at most `limit` records with their times. Returns whether the ring is empty.
    pub fn drain(&mut self, limit: usize, mut handle: impl FnMut(u64, Record)) -> bool {
        self.log.iter_mut().for_each(EbpfLogger::flush);
        for _ in 0..limit {
            let Some(item) = self.ring.next() else { return true };
            if let Some((time, record)) = Record::parse(&item) {
                handle(time, record);
            }
        }
        false
    }

    /// What is in the ring can still be drained.
    pub fn detach(&mut self) {
        self.programs = None;
    }

    /// Becomes readable when records arrive.
    #[allow(unsafe_code, reason = "tokio cannot know that the descriptor stays open")]
    pub fn readiness(&self) -> Result<AsyncFd<OwnedFd>> {
        let descriptor = self.ring.as_fd().try_clone_to_owned()?;
        // SAFETY: the descriptor is owned, so it lives as long as its registration.
        Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }.map_err(std::io::Error::from)?)
    }

    pub fn losses(&self) -> Losses {
        let sum = |counter| self.lost.get(&counter, 0).map_or(0, |per_cpu| per_cpu.iter().sum());
        Losses { dials: sum(abi::lost::DIALS), other: sum(abi::lost::OTHER) }
    }

    /// Dials loopback and waits for the record; other records go to `handle`.
    /// Returns this process's outermost PID, or `None` where loopback cannot be dialled.
    pub fn prove(&mut self, mut handle: impl FnMut(u64, Record)) -> Result<Option<u32>> {
        let dial = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| {
            TcpStream::connect_timeout(&listener.local_addr()?, std::time::Duration::from_secs(1))
        });
        if dial.is_err() {
            return Ok(None);
        }
        let mut own = None;
        self.drain(1 << 17, |time, record| match record {
            Record::Flow { flow, .. } if flow.pid == std::process::id() => own = Some(flow.task.tgid as u32),
            record => handle(time, record),
        });
        ensure!(
            own.is_some() || self.losses().dials > 0,
            "the hooks are attached, but did not see a test connection\nhelp: another program may override this cgroup's hooks; `proxytrace audit` needs no eBPF"
        );
        Ok(own)
    }
}

const EXCLUSIVE: &str = "cannot share the cgroup's hooks, which another program may hold exclusively";

fn program<'a, P>(programs: &'a mut Ebpf, name: &str) -> Result<&'a mut P>
where
    &'a mut P: TryFrom<&'a mut aya::programs::Program, Error = aya::programs::ProgramError>,
{
    Ok(programs.program_mut(name).with_context(|| format!("no {name} program"))?.try_into()?)
}

fn offsets() -> Result<Offsets> {
    let bytes = fs::read(BTF).context("cannot read the kernel's BTF")?;
    let layout = btf::Layout::parse(&bytes).context("the kernel's BTF is in an unknown format")?;
    Offsets::resolve(|path| {
        // Without IPv6 these are absent, and the program that reads them is not attached.
        let optional = path.starts_with("fib6").then_some(0);
        layout.offset(path).or(optional).with_context(|| format!("this kernel has no {path}"))
    })
}

struct LineLog(fn(&str));

impl log::Log for LineLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0(&format!("kernel: {}\n", record.args()));
    }

    fn flush(&self) {}
}

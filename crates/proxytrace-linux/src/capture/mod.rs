//! Loads the kernel programs, attaches them by links, and drains their ring buffer.

#[allow(dead_code, reason = "the kernel programs use the rest")]
pub(crate) mod abi;
mod btf;
#[allow(unsafe_code, reason = "no crate in use wraps open_by_handle_at")]
pub mod cgroup_id;
pub mod features;
mod hooks;
#[allow(unsafe_code, reason = "aya's own call goes by the kernel's version number")]
mod link;
mod memlock;
mod offsets;
pub(crate) mod record;
mod states;
mod sweep;
mod wanted_names;

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    path::Path,
    time::{Duration, Instant},
};

use abi::Settings;
use anyhow::{Context, Result, anyhow, bail, ensure};
use aya::{
    Btf, Ebpf, EbpfLoader, Endianness,
    maps::{CgroupArray, MapData, PerCpuArray, RingBuf},
    programs::{BtfTracePoint, CgroupSkb, ProgramFd, SockOps},
};
use aya_log::EbpfLogger;
pub use btf::BTF;
use hooks::{Hooks, WatchedCgroup};
use link::Hook;
use record::Record;
use states::{OpenCourses, States};
use sweep::Sweeper;
use tokio::io::{Interest, unix::AsyncFd};
use zerocopy::IntoBytes;

static OBJECT: &[u8] = aya::include_bytes_aligned!("programs.o");
/// What a watch says when sockets belong to no cgroup.
pub const BLIND: &str = "a watch of this cgroup is blind: net_cls or net_prio is in use, and so this kernel counts every socket to the root cgroup
help: watch the whole machine, or give --cgroup a version 1 directory such as /sys/fs/cgroup/systemd/system.slice";
/// What a watch says when its hooks are gone.
pub const DETACHED: &str = "the hooks are no longer attached, so this watch sees no more traffic: its cgroup was removed, or another program detached them
help: start the watch again; give --cgroup one that outlives a restart of the unit, such as system.slice";
/// Asking about the hooks takes several system calls.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// What is to be watched.
pub struct Target<'a> {
    /// A cgroup2 directory.
    pub directory: &'a File,
    /// `directory` is the top of the machine's hierarchy.
    pub is_root: bool,
    /// This process is known to be among the watched.
    pub has_loader: bool,
    /// The version 1 hierarchy whose ids the records should have too.
    pub legacy_hierarchy: Option<u32>,
    /// The cgroup of that hierarchy outside which nothing is watched.
    pub legacy_scope: Option<u64>,
}

pub struct Capture {
    hooks: Option<Hooks>,
    next_check: Instant,
    states: States,
    sweeper: Sweeper,
    open_courses: OpenCourses,
    /// What the programs' own counters leave out.
    losses: Losses,
    skipped_execs: u64,
    ring: RingBuf<MapData>,
    lost: PerCpuArray<MapData, u64>,
    log: Option<EbpfLogger<LineLog>>,
    has_loader: bool,
    /// `net_cls` can take sockets out of the watched cgroup.
    may_be_blind: bool,
    pub sees_ipv6_routes: bool,
}

/// What was missed since the start.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Losses {
    pub dials: u64,
    pub other: u64,
    /// Tunnels and TLS connections that were not followed to their end.
    pub courses: u64,
    /// Dials that no hook saw, because their sockets belong to no cgroup.
    pub without_cgroup: u64,
    /// Changes of a socket's state for which the kernel skipped the program. Most are of sockets that nobody follows.
    pub skipped_states: u64,
    /// The hooks were detached before the watch ended.
    pub is_detached: bool,
}

impl Capture {
    /// `print` gets each line of the programs' debug output.
    pub fn start(target: &Target, verbosity: u8, print: fn(&str)) -> Result<Self> {
        let _limit = memlock::RaisedLimit::new();
        let has_typed_task = target.legacy_hierarchy.is_none() && features::has_typed_task();
        // A vendor's kernel may have the helper, and lay out a member so that its verifier refuses the typed read.
        if has_typed_task && let Ok(capture) = Self::load(target, true, verbosity, print) {
            return Ok(capture);
        }
        Self::load(target, false, verbosity, print)
            .map_err(|error| if verbosity == 0 { explain(&error) } else { error })
    }

    fn load(target: &Target, has_typed_task: bool, verbosity: u8, print: fn(&str)) -> Result<Self> {
        let logs = verbosity >= 2;
        // Three steps each hold the kernel's types in memory, so each frees them before the next starts.
        let kernel = Kernel::read()?;
        let may_be_blind = kernel.class_displaces_cgroup && !target.is_root;
        let settings = Settings {
            legacy_scope: target.legacy_scope.unwrap_or(0),
            legacy_hierarchy: target.legacy_hierarchy.unwrap_or(0),
            pid_namespace: fs::metadata("/proc/self/ns/pid")?.ino() as u32,
            loader_pid: std::process::id(),
            sockets_may_lack_cgroup: may_be_blind.into(),
            has_typed_task: has_typed_task.into(),
            padding: 0,
        };
        let wanted_names = wanted_names::all();
        let mut programs = EbpfLoader::new()
            .btf(None)
            .override_global("OFFSETS", kernel.offsets.as_bytes(), true)
            .override_global("SETTINGS", settings.as_bytes(), true)
            .override_global("WANTED_NAMES", wanted_names.as_bytes(), true)
            .override_global(aya_log::LEVEL, &if logs { u8::MAX } else { 0 }, true)
            .load(OBJECT)
            .context("the kernel refused proxytrace's maps")?;
        let types = Btf::parse_file(BTF, Endianness::default())?;

        let mut scope = CgroupArray::try_from(programs.map_mut("SCOPE").context("no SCOPE map")?)?;
        scope.set(0, target.directory.as_raw_fd(), 0)?;
        let mut trace = |name: &str, tracepoint: &str| {
            let program: &mut BtfTracePoint = program(&mut programs, name)?;
            program.load(tracepoint, &types).with_context(|| format!("the kernel refused the {tracepoint} program"))?;
            program.attach().with_context(|| format!("cannot attach to {tracepoint}"))
        };
        trace("on_exec", "sched_process_exec")?;
        trace("on_exit", "sched_process_exit")?;
        trace("on_state", "inet_sock_set_state")?;
        trace("on_route4", "fib_table_lookup")?;
        let sees_ipv6_routes = kernel.has_ipv6_routes && trace("on_route6", "fib6_table_lookup").is_ok();
        drop(types);
        let links = attach_to_cgroup(&mut programs, target.directory)?;
        let log = if logs { Some(EbpfLogger::init_with_logger(&mut programs, LineLog(print))?) } else { None };

        Ok(Self {
            log,
            ring: programs.take_map("EVENTS").context("no EVENTS map")?.try_into()?,
            lost: programs.take_map("LOST").context("no LOST map")?.try_into()?,
            states: programs.take_map("SOCKETS").context("no SOCKETS map")?.try_into()?,
            sweeper: Sweeper::new(programs.take_map("COURSES").context("no COURSES map")?.try_into()?),
            open_courses: OpenCourses::default(),
            hooks: Some(Hooks { programs, links, cgroup: None }),
            next_check: Instant::now(),
            losses: Losses::default(),
            skipped_execs: 0,
            has_loader: target.has_loader,
            may_be_blind,
            sees_ipv6_routes,
        })
    }

    /// Hands over at most `limit` records with their times. Returns whether the ring is empty.
    pub fn drain(&mut self, limit: usize, mut handle: impl FnMut(u64, Record)) -> bool {
        if let Some(log) = &mut self.log {
            log.flush();
        }
        for _ in 0..limit {
            let Some(item) = self.ring.next() else {
                let Some(course) = self.open_courses.next(&self.states) else { return true };
                handle(course.time, Record::Course(course));
                continue;
            };
            match Record::parse(&item) {
                Some((time, record)) => handle(time, record),
                None => self.losses.other += 1,
            }
        }
        false
    }

    /// From now on, the removal of this cgroup counts as the loss of the hooks.
    pub fn depend_on(&mut self, cgroup: &Path) -> Result<()> {
        if let Some(hooks) = &mut self.hooks {
            hooks.cgroup = Some(WatchedCgroup::at(cgroup)?);
        }
        Ok(())
    }

    fn check_hooks(&mut self) {
        let Some(hooks) = &self.hooks else { return };
        self.next_check = Instant::now() + CHECK_INTERVAL;
        self.losses.is_detached |= !hooks.are_attached();
        self.losses.skipped_states = hooks.skips_of("on_state");
        self.skipped_execs = hooks.skips_of("on_exec");
        if self.losses.skipped_states > 0 {
            self.sweeper.sweep_if_due(&mut self.states);
        }
    }

    /// What is in the ring can still be drained, and after it the courses that are open.
    pub fn detach(&mut self) {
        self.check_hooks();
        self.hooks = None;
        self.open_courses = OpenCourses::list(&self.states);
    }

    /// Becomes readable when records arrive.
    #[allow(unsafe_code, reason = "tokio cannot know that the descriptor stays open")]
    pub fn readiness(&self) -> Result<AsyncFd<OwnedFd>> {
        let descriptor = self.ring.as_fd().try_clone_to_owned()?;
        // SAFETY: the descriptor is owned, so it lives as long as its registration.
        Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }.map_err(std::io::Error::from)?)
    }

    pub fn losses(&mut self) -> Losses {
        if Instant::now() >= self.next_check {
            self.check_hooks();
        }
        // A counter that cannot be read may hide a loss.
        let sum = |counter| self.lost.get(&counter, 0).map_or(1, |per_cpu| per_cpu.iter().sum());
        Losses {
            dials: sum(abi::lost::DIALS),
            other: sum(abi::lost::OTHER) + self.losses.other + self.sweeper.lost_connections + self.skipped_execs,
            courses: sum(abi::lost::COURSES) + self.sweeper.lost_courses,
            without_cgroup: sum(abi::lost::WITHOUT_CGROUP),
            ..self.losses
        }
    }

    /// Dials loopback and waits for the record; other records go to `handle`.
    /// Returns this process's outermost PID, or `None` where it is not watched or loopback cannot be dialled.
    pub fn self_test(&mut self, mut handle: impl FnMut(u64, Record)) -> Result<Option<u32>> {
        if !self.has_loader && !self.may_be_blind {
            return Ok(None);
        }
        let dial = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| TcpStream::connect_timeout(&listener.local_addr()?, Duration::from_secs(1)));
        if self.losses().without_cgroup > 0 {
            bail!(BLIND);
        }
        if dial.is_err() || !self.has_loader {
            return Ok(None);
        }
        let mut own_pid = None;
        self.drain(1 << 17, |time, record| match record {
            Record::Flow { flow, .. } if flow.pid == std::process::id() => own_pid = Some(flow.task.tgid as u32),
            record => handle(time, record),
        });
        ensure!(
            own_pid.is_some() || self.losses().dials > 0,
            "the hooks are attached, but did not see a test connection\nhelp: another program may override this cgroup's hooks; `proxytrace audit` needs no eBPF"
        );
        Ok(own_pid)
    }
}

/// Two lines for a failure to load. A feature that the kernel lacks says more than its error does.
fn explain(error: &anyhow::Error) -> anyhow::Error {
    if let Some(need) = features::all().into_iter().find(|need| !need.is_met && need.loss.is_none()) {
        return anyhow!(
            "this kernel lacks {}\nhelp: `proxytrace doctor` lists what tracing needs; `proxytrace audit` needs no eBPF",
            need.what
        );
    }
    let what = error.to_string();
    let why = error.root_cause().to_string();
    let cause = if what == why { what } else { format!("{what}: {why}") };
    anyhow!(
        "{}\nhelp: -v shows the details; `proxytrace audit` needs no eBPF",
        cause.lines().next().unwrap_or_default()
    )
}

fn attach_to_cgroup(programs: &mut Ebpf, cgroup: &File) -> Result<Vec<OwnedFd>> {
    let attach = |program: &ProgramFd, hook| {
        link::attach(program.as_fd(), cgroup.as_fd(), hook)
            .context("cannot share the cgroup's hooks, which another program may hold exclusively")
    };
    let mut links = Vec::new();
    for (name, hook) in [("on_ingress", Hook::Ingress), ("on_egress", Hook::Egress)] {
        let program: &mut CgroupSkb = program(programs, name)?;
        program.load().context("the kernel refused the cgroup_skb program")?;
        links.push(attach(program.fd()?, hook)?);
    }
    // Last, so that no socket gets a state before the hooks that follow it are live.
    let program: &mut SockOps = program(programs, "on_connect")?;
    program.load().context("the kernel refused the sockops program")?;
    links.push(attach(program.fd()?, Hook::SockOps)?);
    Ok(links)
}

fn program<'a, P>(programs: &'a mut Ebpf, name: &str) -> Result<&'a mut P>
where
    &'a mut P: TryFrom<&'a mut aya::programs::Program, Error = aya::programs::ProgramError>,
{
    Ok(programs.program_mut(name).with_context(|| format!("no {name} program"))?.try_into()?)
}

/// What the running kernel's BTF says about it.
struct Kernel {
    offsets: abi::Offsets,
    has_ipv6_routes: bool,
    class_displaces_cgroup: bool,
}

impl Kernel {
    fn read() -> Result<Self> {
        let bytes = fs::read(BTF).context("cannot read the kernel's BTF")?;
        let layout = btf::Layout::parse(&bytes).context("the kernel's BTF is in an unknown format")?;
        Ok(Self {
            offsets: offsets::resolve(&layout).map_err(|path| anyhow!("this kernel has no {path}"))?,
            has_ipv6_routes: offsets::has_ipv6_routes(&layout),
            class_displaces_cgroup: offsets::class_displaces_cgroup(&layout),
        })
    }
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

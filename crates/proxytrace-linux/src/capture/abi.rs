//! What the kernel programs and the loader agree on. Both crates compile this file.
//!
//! Every struct is plain integers with no implicit padding.

/// What a ring buffer record is. Each kind says what [`Head::detail`] and [`Head::value`] hold; otherwise they are 0.
pub mod kind {
    /// `detail` is a [`super::scan`], and `value` the scanning thread.
    pub const PROCESS: u8 = 1;
    /// `value` is the scanning thread.
    pub const VARIABLE: u8 = 2;
    pub const DIAL: u8 = 3;
    pub const SYN_REPEATED: u8 = 4;
    /// `detail` is an [`super::ended`], and `value` the errno.
    pub const DIAL_ENDED: u8 = 5;
    /// `detail` is 1 for a DNS question.
    pub const ROUTE_MISS: u8 = 6;
    /// `detail` is a [`super::turn`], and `value` a [`super::StreamPosition`].
    pub const SENT: u8 = 7;
    /// The fields are those of [`SENT`].
    pub const RECEIVED: u8 = 8;
    /// `detail` is a [`super::closed`].
    pub const CLOSED: u8 = 9;
    pub const DNS_QUESTION: u8 = 10;
    pub const DNS_ANSWER: u8 = 11;
    /// A request for a proxy stays in its network namespace. `value` is the port that it goes to.
    pub const REDIRECTED: u8 = 12;
    /// Bytes of a hello, in a record whose flow has only its id. `detail` is a [`super::side`], and `value` the offset.
    pub const HELLO: u8 = 13;
    /// A [`super::CourseRecord`]. `detail` is a [`super::closed`].
    pub const COURSE: u8 = 14;
    /// A process exited with an error. `value` is its PID, and the record is only a head.
    pub const FAILED_EXIT: u8 = 15;
}

/// What the client's current turn on a connection looks like.
pub mod turn {
    pub const UNDECIDED: u8 = 0;
    pub const CONNECT: u8 = 1;
    pub const ABSOLUTE_URI: u8 = 2;
    pub const BODY: u8 = 3;
    pub const SOCKS_GREETING: u8 = 4;
    pub const SOCKS_LOGIN: u8 = 5;
    pub const SOCKS_REQUEST: u8 = 6;
    pub const TLS_HELLO: u8 = 7;
    pub const TUNNEL_HELLO: u8 = 8;
    /// Anything but TLS, after a request for a tunnel.
    pub const TUNNEL_DATA: u8 = 9;
    pub const IGNORED: u8 = 10;
}

/// How a scan of a process's environment ended.
pub mod scan {
    pub const COMPLETE: u8 = 1;
    pub const CUT: u8 = 2;
    pub const UNREADABLE: u8 = 3;
    pub const WIPED: u8 = 4;
}

/// How a dial ended.
pub mod ended {
    pub const ESTABLISHED: u8 = 0;
    pub const AFTER_SYN: u8 = 1;
    pub const WITHOUT_SYN: u8 = 2;
}

/// Why no more records of a connection follow.
pub mod closed {
    pub const BY_CLIENT: u8 = 0;
    /// The peer sent a FIN.
    pub const BY_PEER: u8 = 1;
    /// The connection is still open, and has nothing more to show.
    pub const NOT_FOLLOWED: u8 = 2;
    pub const RESET: u8 = 3;
    pub const TIMED_OUT: u8 = 4;
}

/// What a socket's state holds.
pub mod phase {
    pub const DIALLING: u8 = 0;
    /// The client's turns are being read.
    pub const TURNS: u8 = 1;
    /// The state is a [`super::CourseState`].
    pub const COURSE: u8 = 2;
}

/// Who sent some bytes. It is also an index of [`CourseState::sides`].
pub mod side {
    pub const CLIENT: u8 = 0;
    pub const SERVER: u8 = 1;
}

/// What a [`RecordSummary`] stands for.
pub mod content {
    /// A packet in which no TLS record was found.
    pub const UNFRAMED: u8 = 0;
    pub const ALERT: u8 = 1;
    /// A ChangeCipherSpec counts as one, and has the length 1.
    pub const HANDSHAKE: u8 = 2;
    pub const DATA: u8 = 3;
}

/// Indexes of the counters of courses. The difference is how many have a state.
pub mod courses {
    /// The kernel adds one as a course begins, and takes it away at its end.
    pub const OPEN: u32 = 0;
    /// The loader adds those whose states it has removed.
    pub const SWEPT: u32 = 1;
    pub const COUNTERS: u32 = 2;
}

/// Indexes of the counters of what was missed.
pub mod lost {
    pub const DIALS: u32 = 0;
    pub const OTHER: u32 = 1;
    /// Dials on sockets that the kernel counts to no cgroup, so that no hook ran.
    pub const WITHOUT_CGROUP: u32 = 2;
    /// Tunnels and TLS connections that were not followed to their end.
    pub const COURSES: u32 = 3;
    pub const COUNTERS: u32 = 4;
}

pub const RING_BYTES: u32 = 8 << 20;
/// How many sockets may be dialling, silent, speaking to a proxy or followed to their end at once.
pub const MAX_SOCKETS: u32 = 1 << 16;
/// How many of those may be followed to their end. The rest is left for dials.
pub const MAX_COURSES: u32 = 53_248;
/// How many of a course's latest TLS records are summed up.
pub const SUMMARIES: usize = 32;
/// A shorter silence is no pause. In ticks.
pub const LEAST_PAUSE: u32 = 200;
/// A tick is the time in nanoseconds, shifted by this much: about a millisecond.
pub const TICK_BITS: u32 = 20;
pub const MAX_WANTED_NAMES: usize = 32;
pub const VARIABLE_CHUNK: usize = 512;
pub const REQUEST_BYTES: u32 = 2048;
pub const REPLY_BYTES: u32 = 1024;
pub const ANCESTORS: usize = 10;

/// What the loader tells the programs.
#[repr(C)]
#[derive(zerocopy::IntoBytes, zerocopy::Immutable, Clone, Copy)]
pub struct Settings {
    /// The id of the version 1 cgroup outside which nothing is watched, or 0.
    pub legacy_scope: u64,
    /// The number of the version 1 hierarchy that tells pods and units apart, or 0.
    pub legacy_hierarchy: u32,
    /// The inode of the loader's PID namespace.
    pub pid_namespace: u32,
    pub loader_pid: u32,
    /// 1 where `net_cls` can take sockets out of the watched cgroup.
    pub sockets_may_lack_cgroup: u32,
    /// 1 where `sockops` may have the current task as a typed pointer, and no version 1 hierarchy is in use.
    pub has_typed_task: u32,
    pub padding: u32,
}

impl Settings {
    pub const ZERO: Self = Self {
        legacy_scope: 0,
        legacy_hierarchy: 0,
        pid_namespace: 0,
        loader_pid: 0,
        sockets_may_lack_cgroup: 0,
        has_typed_task: 0,
        padding: 0,
    };
}

/// `NAME=`, in a form that is compared a word at a time.
#[repr(C)]
#[derive(zerocopy::IntoBytes, zerocopy::Immutable, Clone, Copy)]
pub struct VariableName {
    /// The bits of a variable's first bytes that count.
    pub mask: [u64; 4],
    /// What those bits must be.
    pub masked: [u64; 4],
}

impl VariableName {
    /// Ends a list that is shorter than [`MAX_WANTED_NAMES`].
    pub const END: Self = Self { mask: [0; 4], masked: [0; 4] };
}

/// The ids of a task's cgroups; 0 for one that is not known.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy, Default, PartialEq)]
pub struct Cgroups {
    pub unified: u64,
    pub legacy: u64,
}

/// The start of every record.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct Head {
    pub kind: u8,
    /// See [`kind`].
    pub detail: u8,
    /// How many of the bytes after the record's struct are valid.
    pub length: u16,
    /// See [`kind`].
    pub value: u32,
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
}

/// Where some bytes belong in a connection.
pub struct StreamPosition {
    pub turn_number: u16,
    /// From the start of the turn, or of the reply to it. It fits in 16 bits.
    pub offset: u32,
}

impl StreamPosition {
    #[inline(always)]
    pub fn pack(self) -> u32 {
        u32::from(self.turn_number) << 16 | self.offset
    }

    pub fn unpack(value: u32) -> Self {
        Self { turn_number: (value >> 16) as u16, offset: value & 0xffff }
    }
}

/// A process. The start time tells it from a later one with the same number.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TaskKey {
    /// `CLOCK_BOOTTIME`, in nanoseconds.
    pub start: u64,
    /// In the outermost PID namespace.
    pub tgid: u64,
}

/// Repeated in every record of a socket, so that each can be read after others were lost.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy, Default)]
pub struct Flow {
    pub id: u64,
    pub task: TaskKey,
    pub cgroups: Cgroups,
    /// IPv6 or v4-mapped, in network order.
    pub address: [u32; 4],
    /// In the loader's PID namespace; 0 when it has no number there.
    pub pid: u32,
    pub port: u32,
}

#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct FlowRecord {
    pub head: Head,
    pub flow: Flow,
}

/// The start of a socket's state in every phase, so that a packet that meets a change of phase has no more copied.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy, Default)]
pub struct Common {
    /// How many bytes of the client's turn may be copied.
    pub request_limit: u16,
    /// How many bytes of the reply may be copied.
    pub reply_limit: u16,
    pub local_port: u16,
    pub phase: u8,
    pub turn: u8,
}

/// Who sent a TLS record, its [`content`] and its length. It is never 0.
#[repr(transparent)]
#[derive(zerocopy::FromBytes, Clone, Copy, Default, PartialEq)]
pub struct RecordSummary(u16);

impl RecordSummary {
    /// Longer records count as this long.
    pub const MAX_LENGTH: u32 = 0x1fff;

    #[inline(always)]
    pub fn new(side: u8, content: u8, length: u32) -> Self {
        Self(u16::from(side) << 15 | u16::from(content) << 13 | length.min(Self::MAX_LENGTH) as u16)
    }

    pub fn side(self) -> u8 {
        (self.0 >> 15) as u8
    }

    pub fn content(self) -> u8 {
        (self.0 >> 13 & 3) as u8
    }

    pub fn length(self) -> u32 {
        u32::from(self.0) & Self::MAX_LENGTH
    }
}

/// One direction of a course.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy, Default)]
pub struct SideState {
    pub bytes: u64,
    /// The sequence number after the last byte.
    pub end: u32,
    /// The start of a record's header that the last packet ended in.
    pub header: u32,
    /// How many bytes of the current record have yet to come.
    pub remaining: u16,
    pub header_length: u8,
    /// 1 while it is known where the next record starts.
    pub is_framed: u8,
    /// The number of the first alert that was not encrypted, if `has_alert` is 1.
    pub alert: u8,
    pub has_alert: u8,
    /// How many summaries this side has added, modulo 256.
    pub count: u8,
    pub padding: u8,
}

/// What is kept of a tunnel or a TLS connection until it ends. It holds none of its contents.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct CourseState {
    pub common: Common,
    /// That of the [`Flow`].
    pub id: u64,
    pub sides: [SideState; 2],
    /// A ring, whose next slot is `count` modulo its size.
    pub summaries: [RecordSummary; SUMMARIES],
    /// When the last new bytes passed, in ticks.
    pub last_bytes: u32,
    /// The length of the last pause, in ticks.
    pub pause: u32,
    /// How many summaries were added since that pause, up to 255.
    pub since_pause: u8,
    /// The sum of the sides' counts, unless both sides added a summary at the same instant and one was lost.
    pub count: u8,
    pub padding: [u8; 6],
}

/// The end of a course.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct CourseRecord {
    pub head: Head,
    pub state: CourseState,
    pub queues: Queues,
}

/// The sequence numbers that tell what a socket's queues held at its end.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct Queues {
    /// After the last byte that the client wrote.
    pub written: u32,
    /// After the last byte that arrived with no gap before it.
    pub arrived: u32,
    /// After the last byte that the client read.
    pub read: u32,
    pub padding: u32,
}

/// Followed by one piece of a `NAME=value` string.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct VariableRecord {
    pub head: Head,
    pub index: u64,
}

#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct Ancestor {
    pub tgid: u32,
    pub comm: [u8; 16],
}

/// Ends the scan of a process's environment. `head.length` is the number of chunks that the scan sent.
#[repr(C)]
#[derive(zerocopy::FromBytes, Clone, Copy)]
pub struct ProcessRecord {
    pub head: Head,
    pub task: TaskKey,
    pub cgroups: Cgroups,
    pub environment_address: u64,
    pub executable_inode: u64,
    pub pid: u32,
    pub uid: u32,
    pub network_namespace: u32,
    pub mount_namespace: u32,
    pub ancestors: [Ancestor; ANCESTORS],
    pub comm: [u8; 16],
    pub executable: [u8; 64],
    /// The path given to `execve`; empty for a process met at a dial.
    pub path: [u8; 256],
}

macro_rules! offsets {
    ($($field:ident = $path:literal,)*) => {
        /// Byte offsets in the running kernel's structs. Rust emits no CO-RE relocations.
        #[repr(C)]
        #[derive(zerocopy::IntoBytes, zerocopy::Immutable)]
        #[derive(Clone, Copy)]
        pub struct Offsets {
            $(pub $field: u32,)*
        }

        impl Offsets {
            pub const ZERO: Self = Self { $($field: 0,)* };

            /// Asks `find` for each `struct.member.member`. A `|` separates the names that kernels have for one.
            pub fn resolve<E>(mut find: impl FnMut(&str) -> Result<u32, E>) -> Result<Self, E> {
                Ok(Self { $($field: find($path)?,)* })
            }
        }
    };
}

offsets! {
    task_flags = "task_struct.flags",
    task_exit_code = "task_struct.exit_code",
    task_tid = "task_struct.pid",
    task_tgid = "task_struct.tgid",
    task_leader = "task_struct.group_leader",
    task_parent = "task_struct.real_parent",
    task_start = "task_struct.start_boottime|task_struct.real_start_time",
    task_comm = "task_struct.comm",
    task_mm = "task_struct.mm",
    task_cgroups = "task_struct.cgroups",
    task_pid = "task_struct.thread_pid",
    task_cred = "task_struct.real_cred",
    task_nsproxy = "task_struct.nsproxy",
    cred_uid = "cred.uid",
    css_set_cgroup = "css_set.dfl_cgrp",
    css_set_links = "css_set.cgrp_links",
    link_entry = "cgrp_cset_link.cgrp_link",
    link_cgroup = "cgrp_cset_link.cgrp",
    cgroup_node = "cgroup.kn",
    cgroup_parent = "cgroup.self.parent",
    cgroup_root = "cgroup.root",
    root_hierarchy = "cgroup_root.hierarchy_id",
    node_id = "kernfs_node.id",
    pid_level = "pid.level",
    pid_numbers = "pid.numbers",
    pid_namespace_inode = "pid_namespace.ns.inum",
    nsproxy_net = "nsproxy.net_ns",
    nsproxy_mount = "nsproxy.mnt_ns",
    net_inode = "net.ns.inum",
    mount_inode = "mnt_namespace.ns.inum",
    mm_env_start = "mm_struct.env_start",
    mm_env_end = "mm_struct.env_end",
    mm_executable = "mm_struct.exe_file",
    file_dentry = "file.f_path.dentry",
    file_inode = "file.f_inode",
    inode_number = "inode.i_ino",
    dentry_name = "dentry.d_name.name",
    binprm_filename = "linux_binprm.filename",
    sock_state = "sock.__sk_common.skc_state",
    sock_cookie = "sock.__sk_common.skc_cookie",
    sock_cgroup_word = "sock.sk_cgrp_data",
    sock_error = "sock.sk_err",
    sock_soft_error = "sock.sk_err_soft",
    sock_error_queue = "sock.sk_error_queue",
    sock_socket = "sock.sk_socket",
    tcp_written = "tcp_sock.write_seq",
    tcp_arrived = "tcp_sock.rcv_nxt",
    tcp_read = "tcp_sock.copied_seq",
    socket_sock = "socket.sk",
    skb_control = "sk_buff.cb",
    extended_errno = "sock_exterr_skb.ee.ee_errno",
    inet_flow = "inet_sock.cork.fl",
    flow_protocol = "flowi_common.flowic_proto",
    flow4_address = "flowi4.daddr",
    flow4_port = "flowi4.uli.ports.dport",
    flow6_address = "flowi6.daddr",
    flow6_port = "flowi6.uli.ports.dport",
    flow6_source_port = "flowi6.uli.ports.sport",
    fib6_table_id = "fib6_table.tb6_id",
    fib6_result_flags = "fib6_result.fib6_flags",
}

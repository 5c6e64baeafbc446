//! Starts the node and its outside, runs scripts there, and removes both.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use crate::{go_client, proxytrace};

const PATH: &str = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Node {
    inside: Namespaces,
    outside: Namespaces,
    cgroup: PathBuf,
}

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Their PID 1 ends when its input closes, also if the test is killed, and takes the rest along.
struct Namespaces {
    child: Child,
    output: BufReader<ChildStdout>,
    /// Of their PID 1, as seen from here.
    pid: String,
}

impl Namespaces {
    fn start(mut command: Command) -> Self {
        let mut child =
            command.env_clear().env("PATH", PATH).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut namespaces = Self { output: BufReader::new(child.stdout.take().unwrap()), child, pid: String::new() };
        namespaces.pid = namespaces.line();
        namespaces
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the lab did not start: `cargo xtask test` installs what it needs");
        line.trim().to_owned()
    }
}

impl Node {
    pub fn start() -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        assert!(rustix::process::geteuid().is_root(), "the lab needs root: run the tests with `cargo xtask test`");
        let cgroup = own_cgroup().join(format!(
            "proxytrace-lab-{}-{}",
            std::process::id(),
            STARTED.fetch_add(1, Ordering::Relaxed)
        ));
        remove_abandoned_cgroups();
        fs::create_dir(&cgroup).unwrap();
        let unshare = ["unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--kill-child"];

        let mut outside = Command::new(unshare[0]);
        outside.args(&unshare[1..]).args(["bash", "-c", include_str!("../lab/outside.sh"), "outside"]).arg(go_client());
        let mut inside = in_cgroup(&cgroup);
        inside
            .args(unshare)
            .args(["--cgroup", "bash", "-c", include_str!("../lab/node.sh"), "node"])
            .arg(proxytrace())
            .arg(go_client());
        let mut node = Self { outside: Namespaces::start(outside), inside: Namespaces::start(inside), cgroup };

        let link = ["ip", "link", "add", "gateway", "type", "veth", "peer", "name", "eth0", "netns", &node.inside.pid];
        assert!(
            Command::new("nsenter")
                .args(["--net", "--target", &node.outside.pid])
                .args(link)
                .env("PATH", PATH)
                .status()
                .unwrap()
                .success()
        );
        for side in [&mut node.outside, &mut node.inside] {
            writeln!(side.child.stdin.as_mut().unwrap()).unwrap();
        }
        assert_eq!([node.outside.line(), node.inside.line()], ["ready"; 2]);
        node.write("/run/odd_clients.py", include_str!("../lab/odd_clients.py"));
        node.write("/run/tunnel_clients.py", include_str!("../lab/tunnel_clients.py"));
        node
    }

    /// A bash on the node, with an environment of its own.
    pub fn command(&self, script: &str) -> Command {
        let mut command = in_cgroup(&self.cgroup.join("user.slice"));
        command.args([
            "nsenter",
            "--net",
            "--pid",
            "--mount",
            "--uts",
            "--cgroup",
            "--target",
            &self.inside.pid,
            "bash",
            "--norc",
            "-c",
        ]);
        command.arg(format!("cd /tmp\n{}\n{script}", include_str!("../lab/prelude.sh")));
        command.env_clear().envs([("PATH", PATH), ("HOME", "/root"), ("LANG", "C.UTF-8")]).stdin(Stdio::null());
        command
    }

    pub fn run(&self, script: &str) -> Output {
        capture(self.command(script))
    }

    /// Runs a script in which every command must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.run(&format!("set -e\n{script}"));
        assert_eq!(output.status, 0, "{script}\n{}{}", output.stdout, output.stderr);
        output.stdout
    }

    /// Runs a script beside the proxy, and returns its output.
    #[track_caller]
    pub fn outside(&self, script: &str) -> String {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--pid", "--mount", "--target", &self.outside.pid, "bash", "--norc", "-ec", script]);
        command.env_clear().env("PATH", PATH).stdin(Stdio::null());
        let output = capture(command);
        assert_eq!(output.status, 0, "{script}\n{}", output.stderr);
        output.stdout
    }

    /// Where a file of the node is, as seen from here.
    pub fn path(&self, path: &str) -> PathBuf {
        let is_private = [
            "/etc/",
            "/var/",
            "/run/",
            "/tmp/",
            "/home/",
            "/root/",
            "/opt/",
            "/usr/local/bin/",
            "/usr/local/share/ca-certificates/",
        ]
        .iter()
        .any(|own| path.starts_with(own));
        assert!(is_private, "the node shares {path} with this machine");
        format!("/proc/{}/root{path}", self.inside.pid).into()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    /// Puts a program of this machine on the node's `PATH`.
    pub fn install(&self, program: impl AsRef<Path>) {
        let name = program.as_ref().file_name().unwrap().display();
        // Another process copies it: a file that this one had open for writing could not be run.
        assert!(
            Command::new("cp")
                .arg(program.as_ref())
                .arg(self.path(&format!("/usr/local/bin/{name}")))
                .status()
                .unwrap()
                .success()
        );
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}")))
            .into_owned()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        for side in [&mut self.inside, &mut self.outside] {
            let _ = side.child.wait();
        }
        for _ in 0..100 {
            if remove_cgroup(&self.cgroup).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Through files, so that a daemon that the script leaves behind does not hold a pipe open.
fn capture(mut command: Command) -> Output {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let append = |file: &tempfile::NamedTempFile| fs::File::options().append(true).open(file).unwrap();
    let status = command.stdout(append(&stdout)).stderr(append(&stderr)).status().unwrap();
    let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    // As a shell would give it.
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
    Output { status, stdout: text(&stdout), stderr: text(&stderr) }
}

fn in_cgroup(cgroup: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", r#"echo $$ >"$0/cgroup.procs"; exec "$@""#]).arg(cgroup);
    command
}

fn own_cgroup() -> PathBuf {
    let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
    let mount = mounts
        .into_iter()
        .find(|mount| mount.join("cgroup.controllers").exists())
        .expect("the lab needs a cgroup2 mount");
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = mount.join(cgroups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default());
    if own.exists() { own } else { mount.to_owned() }
}

/// A test that was killed leaves its empty cgroup behind.
fn remove_abandoned_cgroups() {
    for entry in fs::read_dir(own_cgroup()).unwrap().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let owner = name.strip_prefix("proxytrace-lab-").and_then(|rest| rest.split('-').next());
        if owner.is_some_and(|pid| !Path::new("/proc").join(pid).exists()) {
            let _ = remove_cgroup(&entry.path());
        }
    }
}

fn remove_cgroup(path: &Path) -> std::io::Result<()> {
    for child in fs::read_dir(path)?.flatten().filter(|child| child.path().is_dir()) {
        remove_cgroup(&child.path())?;
    }
    fs::remove_dir(path)
}

//! A node that is known only from a bundle: its files, what sos has saved of its commands, and what is lacking.

use std::{collections::BTreeSet, net::IpAddr, path::Path};

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use proxytrace_core::{
    catalog::{self, Role, kubernetes, sos},
    event::{ConsumerKind, End, Event, Mode, Node, Options, Overrides, Problem, Route, Settings, Stage},
    text::{distinct, file_name},
};

use super::{bundle::Bundle, network::Tables, obfuscation, root::Root, survey::Survey};

/// Each pass finds the files that those of the one before name.
const MAX_PASSES: usize = 6;
/// The columns of `ps aux` before the command.
const COLUMNS: usize = 10;
const UNITS: &str = "/etc/systemd";
const PROFILES: &str = "/etc/profile.d";

pub struct Offline {
    pub survey: Survey,
    /// The programs that root ran, if the bundle lists them.
    running: Option<Vec<String>>,
    /// Why that list was not read.
    problems: Vec<Problem>,
    /// The name that its collector gave it.
    name: String,
}

/// Something that a bundle lacks.
struct Lack {
    what: &'static str,
    consequence: String,
    may_hide_fault: bool,
}

impl Offline {
    pub fn open(path: &Path) -> Result<Self> {
        let mut wanted = BTreeSet::new();
        let mut passes = 0;
        loop {
            let bundle = Bundle::open(path, wanted.clone()).map_err(|error| {
                anyhow!("cannot use {}: {error:#}\nhelp: give --root a folder or a tar archive (plain, gzip or xz) of one node's files", path.display())
            })?;
            let offline = Self::new(path, bundle);
            offline.survey.read_everything();
            let missed = offline.survey.root.store::<Bundle>().map(Bundle::missed).unwrap_or_default();
            passes += 1;
            // A pipe can be read only once.
            if missed.is_subset(&wanted) || passes == MAX_PASSES || !path.is_file() {
                return Ok(offline);
            }
            wanted.extend(missed);
        }
    }

    fn new(path: &Path, bundle: Bundle) -> Self {
        let name = format!("{}/{}", path.file_name().unwrap_or_default().display(), bundle.top());
        let root = Root::new(bundle, "");
        let mut problems = Vec::new();
        let listing = first_of(&root, &sos::PROCESSES, &mut problems);
        let mut survey = Survey::of_root(root, tables);
        survey.notice_enabled_units();
        let mut running = Vec::new();
        for command in listing.iter().flat_map(|listing| listing.lines()).filter_map(command_of_root) {
            let name = file_name(&command[0]).to_owned();
            let program = catalog::program(&name);
            if program.is_daemon() || program.describes_cluster() {
                survey.notice_command(&name, command, "/".to_owned());
                running.push(name);
            }
        }
        Self { survey, running: listing.map(|_| distinct(running)), problems, name }
    }

    /// An audit's events, and what the bundle lacks without harm.
    pub fn events(&self, overrides: Overrides) -> (Vec<Event>, Vec<String>) {
        let mut reading = self.survey.read();
        reading.settings.retain(|settings| !self.is_idle_runtime(settings));
        let mut notices = vec![
            "a bundle has no process's variables, so a daemon may run with other values than its files have".to_owned(),
        ];
        reading.node.problems.extend_from_slice(&self.problems);
        for lack in self.lacks(&reading.node, &reading.settings) {
            if lack.may_hide_fault {
                reading.node.problems.push(lack.problem());
            } else {
                notices.push(lack.problem().to_string());
            }
        }
        obfuscation::mark(&self.name, &mut reading.node, &mut reading.settings);
        let uname = sos::KERNEL.iter().find_map(|path| self.survey.root.label_text(path));
        let kernel = uname.and_then(|uname| Some(uname.split(' ').nth(2)?.to_owned()));
        let newest = reading.settings.iter().flat_map(|settings| &settings.assignments).map(|line| line.modified).max();
        let header =
            self.survey.header(proxytrace_core::text::shorten(&kernel.unwrap_or_default(), 64), newest.unwrap_or(0));
        let mut events =
            vec![Event::Header(header), Event::Options(Options { mode: Mode::Audit, overrides, ..Options::default() })];
        events.extend(reading.settings.into_iter().map(Event::Settings));
        events.extend([Event::Node(reading.node), Event::End(End::default())]);
        (events, notices)
    }

    /// Every setting, as `audit --list` takes them.
    pub fn inventory(&self) -> Vec<Event> {
        let mut reading = self.survey.read_everything();
        let lacks = self.lacks(&reading.node, &reading.settings).into_iter().filter(|lack| !lack.what.contains('`'));
        reading.node.problems.extend(lacks.map(|lack| lack.problem()));
        reading.settings.into_iter().map(Event::Settings).chain([Event::Node(reading.node)]).collect()
    }

    fn runs(&self, role: Role) -> Option<&String> {
        self.running.iter().flatten().find(|name| catalog::program(name).role == role)
    }

    /// Whether it is installed beside another runtime, which ran.
    fn is_idle_runtime(&self, settings: &Settings) -> bool {
        let Some(unit) = catalog::unit(&settings.consumer.name).filter(|unit| catalog::is_runtime(unit.program)) else {
            return false;
        };
        self.runs(Role::Runtime).is_some() && !self.running.iter().flatten().any(|name| name == unit.program)
    }

    fn lacks(&self, node: &Node, all: &[Settings]) -> Vec<Lack> {
        let root = &self.survey.root;
        let mut lacks = Vec::new();
        if let Some(damage) = root.store::<Bundle>().and_then(Bundle::damage) {
            lacks.push(Lack { what: "the archive's end", consequence: damage.to_owned(), may_hide_fault: true });
        }
        let mut add = |what, may_hide_fault, consequence: &str| {
            lacks.push(Lack { what, consequence: format!("the bundle lacks it, {consequence}"), may_hide_fault });
        };
        if node.addresses.is_empty() {
            let has_endpoint = node.peers.iter().any(|peer| peer.is_api_endpoint);
            add("the output of `ip address`", !has_endpoint, "so the node's own addresses are unknown");
        }
        if self.running.is_none() {
            add("the output of `ps`", false, "so what is installed is taken to run");
        }
        if !root.exists(UNITS) {
            add(UNITS, true, "so the settings of the runtime and the kubelet are unknown");
        }
        let has_files = |name: &str| {
            all.iter().any(|settings| catalog::unit(&settings.consumer.name).is_some_and(|unit| unit.program == name))
        };
        if let Some(runtime) =
            self.runs(Role::Runtime).filter(|name| !has_files(name) && self.runs(Role::Supervisor).is_none())
        {
            add("the runtime's unit", true, &format!("though {runtime} ran"));
        }
        let has_manifests = all.iter().any(|settings| settings.consumer.kind == ConsumerKind::StaticPod);
        if let Some(component) =
            self.runs(Role::ControlPlane).filter(|_| !has_manifests && self.runs(Role::Supervisor).is_none())
        {
            add(kubernetes::MANIFESTS, true, &format!("though {component} ran"));
        }
        if !root.exists(PROFILES) {
            let has_login_proxy = all
                .iter()
                .any(|settings| settings.consumer.kind == ConsumerKind::Shell && settings.variables().has_proxy());
            let is_unbuilt = node.stage == Stage::NotStarted && !has_manifests && self.runs(Role::NodeAgent).is_none();
            add(PROFILES, is_unbuilt && !has_login_proxy, "so a login may have other values");
        }
        lacks
    }
}

impl Lack {
    fn problem(&self) -> Problem {
        Problem::new(self.what, &self.consequence)
    }
}

fn first_of(root: &Root, paths: &[&str], problems: &mut Vec<Problem>) -> Option<String> {
    paths.iter().filter_map(|path| root.text(path, problems)).find(|text| !text.trim().is_empty())
}

/// Anyone else can give a process any name and any flags.
fn command_of_root(line: &str) -> Option<Vec<String>> {
    let mut words = line.split_whitespace();
    words.next().filter(|user| *user == "root")?;
    let command = words.skip(COLUMNS - 1).skip_while(|word| ["|", "\\_"].contains(word));
    Some(command.map(str::to_owned).collect::<Vec<_>>()).filter(|command| !command.is_empty())
}

fn tables(root: &Root) -> Tables {
    let mut problems = Vec::new();
    let name = first_of(root, &sos::HOST_NAME, &mut problems)
        .and_then(|text| Some(text.lines().find(|line| !line.starts_with('#'))?.to_owned()));
    let mut tables =
        Tables::from_proc(name, |table| root.text(&format!("/proc/net/{table}"), &mut problems).unwrap_or_default());
    if let Some(text) = first_of(root, &sos::ADDRESSES, &mut problems) {
        tables.addresses = text.lines().filter_map(address).collect();
    }
    let routes = [&sos::IPV4_ROUTES[..], &sos::IPV6_ROUTES];
    let routes = routes.map(|paths| first_of(root, paths, &mut problems).unwrap_or_default()).join("\n");
    if !routes.trim().is_empty() {
        tables.routes = routes.lines().filter_map(route).collect();
    }
    Tables { problems, ..tables }
}

fn word_after<'a>(line: &'a str, keys: &[&str]) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| !keys.contains(word)).nth(1)
}

/// A line of `ip address`.
fn address(line: &str) -> Option<IpAddr> {
    let address: IpAddr = word_after(line, &["inet", "inet6"])?.split('/').next()?.parse().ok()?;
    (address.is_ipv4() || !proxytrace_core::target::is_link_local(address)).then_some(address)
}

/// A line of `ip route`, and whether it has no gateway.
fn route(line: &str) -> Option<(Route, bool)> {
    let network = match line.split_whitespace().next()? {
        "default" => IpNet::default(),
        first => first.parse().or_else(|_| first.parse::<IpAddr>().map(IpNet::from)).ok()?,
    };
    let device = word_after(line, &["dev"]).filter(|device| *device != "lo")?;
    let is_main = word_after(line, &["table"]).is_none_or(|table| table == "main");
    let is_link_local = network.addr().is_ipv6() && proxytrace_core::target::is_link_local(network.addr());
    let route = Route { network, device: proxytrace_core::text::shorten(device, 16) };
    (is_main && !is_link_local).then_some((route, word_after(line, &["via"]).is_none()))
}

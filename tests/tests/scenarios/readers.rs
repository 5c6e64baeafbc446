//! Seeded files, odd characters included, are read by proxytrace and by their real readers.

use std::collections::BTreeMap;

use fastrand::Rng;
use proxytrace_core::{
    event::{Problem, Settings},
    proxy::{Variable, Variables},
};
use proxytrace_lab::Node;
use proxytrace_sources::settings::{File, Files, Listing, profile, systemd};
use serde_json::Value;

const NAMES: [&str; 3] = ["NO_PROXY", "no_proxy", "No_Proxy"];
const ODD: [&str; 30] = [
    " ", "\t", "\r", "\"", "'", "\\", "\\\\", "\\\n", "\\n", "\\x41", "\\101", "\\ ", "#", " #", ";", "$", "$A",
    "${A}", "%%", "%", "=", "é", "\u{a0}", "“", "\"\"", "''", "*", "{", "~", "//",
];

fn cases(default: u64) -> impl Iterator<Item = Rng> {
    let count = std::env::var("CASES").map_or(default, |count| count.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

fn odd_value(random: &mut Rng) -> String {
    let piece = |_| if random.u8(..4) == 0 { random.choice(ODD) } else { random.choice(["a", ".svc", ",", "10.1"]) };
    (0..4).filter_map(piece).collect()
}

/// Some of these lines, each `N` a name and each `V` a value.
fn draw(random: &mut Rng, templates: &[&str], names: &[&str], start: &str) -> String {
    let ending = random.choice(["\n", "\n", "\n", "\r\n"]).unwrap();
    let mut text = String::new();
    for _ in 0..random.usize(1..4) {
        for (index, part) in random.choice(templates).unwrap().split(['<', '>']).enumerate() {
            match part {
                "N" if index % 2 == 1 => text += random.choice(names).unwrap(),
                "V" if index % 2 == 1 => text += &format!("{start}{}", odd_value(random)),
                _ => text += part,
            }
        }
        text += ending;
    }
    if random.u8(..12) == 0 {
        text.pop();
    }
    text
}

struct OfNode<'a>(&'a Node);

impl Files for OfNode<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        if !path.starts_with("/etc/") {
            return Ok(None);
        }
        Ok(std::fs::read(self.0.path(path)).ok().map(|bytes| File::new(path, bytes, 0)))
    }

    fn list(&self, directory: &str) -> Listing {
        let mut names = Vec::new();
        if directory.starts_with("/etc/") {
            let entries = std::fs::read_dir(self.0.path(directory)).into_iter().flatten();
            names.extend(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        }
        Listing::new(names, None)
    }
}

/// Counts the values that were claimed to be known, and keeps the files for which one was wrong.
#[derive(Default)]
struct Score {
    known: usize,
    unknown: usize,
    wrong: Vec<String>,
}

impl Score {
    fn add<T: PartialEq + std::fmt::Debug>(&mut self, text: &str, read: Option<T>, real: T) {
        let Some(read) = read else { return self.unknown += 1 };
        self.known += 1;
        if read != real {
            self.wrong.push(format!("{text:?}\n  read {read:?}\n  real {real:?}"));
        }
    }

    /// `real` is as `env -0` prints it.
    fn add_variables(&mut self, text: &str, settings: &Settings, real: &str) {
        let real = Variables::from_block(real.as_bytes());
        for name in NAMES {
            let line = settings.effective().find(|line| line.variable.name() == name);
            let is_known = settings.problems.is_empty() && line.is_none_or(|line| !line.uncertain);
            if line.is_some() || real.get(name).is_some() {
                self.add(
                    text,
                    is_known.then_some(line.map(|line| line.variable.value())),
                    real.get(name).map(Variable::value),
                );
            }
        }
    }

    #[track_caller]
    fn assert_right(&self) {
        println!("{} known, {} unknown", self.known, self.unknown);
        assert!(
            self.wrong.is_empty(),
            "{} wrong:\n{}",
            self.wrong.len(),
            self.wrong[..self.wrong.len().min(25)].join("\n")
        );
        assert!(self.known > self.unknown, "calling everything unknown is no reading");
    }
}

/// Has real systemd start each unit `case*.service` once.
fn run_units(node: &Node) {
    node.sh(r#"cd /etc/systemd/system; all=$(echo case*.service)
        printf '%s\n' '[Unit]' DefaultDependencies=no "Wants=$all" "After=$all" SuccessAction=exit-force \
            '[Service]' Type=oneshot ExecStart=/bin/true >last.service
        while umount /usr/lib/systemd || umount /lib/systemd; do :; done 2>/dev/null
        mkdir -p /run/systemd/system /run/user/0
        in_unit manager env -i XDG_RUNTIME_DIR=/run/user/0 SYSTEMD_UNIT_PATH=/etc/systemd/system \
            timeout 600 /lib/systemd/systemd --user --unit=last.service"#);
}

#[test]
fn systemd_with_odd_bytes() {
    let cases: [(&[u8], &[u8]); 12] = [
        (b"[Service]\nEnvironment=NO_PROXY=a\nEnvironment=A=caf\xe9 no_proxy=b\nEnvironment=No_Proxy=c\n", b""),
        (b"[Unit]\nDescription=caf\xe9\n[Service]\nEnvironment=NO_PROXY=a\n", b""),
        (b"[Service]\n# caf\xe9\nEnvironment=NO_PROXY=a\n", b""),
        (b"[Service]\nEnvironment=A=\xef\xbf\xbd NO_PROXY=a\n", b""),
        (b"[Service]\nEnvironment=NO_PROXY=a\n[Service\nEnvironment=no_proxy=b\n", b""),
        (b"[Service] # proxy\nEnvironment=NO_PROXY=a\n", b""),
        (b"[Service]\nEnvironment=NO_PROXY=a\0b\nEnvironment=no_proxy=c\n", b""),
        (b"[Service]\nEnvironment=\"NO_PROXY=a\"\xc2\xa0\"no_proxy=b\" No_Proxy=c\n", b""),
        (b"[Service]\nEnvironment=\"A=a\"\xc2\xa0\"no_proxy=b\"\n", b""),
        (b"", b"NO_PROXY=a\nA=caf\xe9\n"),
        (b"", b"NO_PROXY=a\n# caf\xe9\n"),
        (b"", b"NO_PROXY=a\nA=b\0\n"),
    ];
    let node = Node::start();
    for (index, (drop_in, file)) in cases.iter().enumerate() {
        let unit = format!(
            "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=/usr/bin/env -0\n\
             StandardOutput=file:/tmp/real{index}\nEnvironmentFile=-/etc/default/case{index}\n"
        );
        node.write(&format!("/etc/systemd/system/case{index}.service"), unit);
        node.write(&format!("/etc/systemd/system/case{index}.service.d/a.conf"), drop_in);
        node.write(&format!("/etc/default/case{index}"), file);
    }
    run_units(&node);
    for index in 0..cases.len() {
        let read = systemd::read(&OfNode(&node), &format!("case{index}.service"), None).settings.variables();
        let real = Variables::from_block(node.read(&format!("/tmp/real{index}")).as_bytes());
        assert_eq!(NAMES.map(|name| read.get(name)), NAMES.map(|name| real.get(name)), "case {index}");
    }
}

#[test]
fn systemd() {
    let in_unit = [
        "Environment=<N>=<V>",
        "Environment=\"<N>=<V>\" <N>=<V>",
        " Environment = '<N>=<V>'",
        "Environment=<N>=\"<V>\"",
        "Environment=<N>=<V> \\\n# aside\n  <N>=<V>",
        "Environment=",
        "UnsetEnvironment=<N>",
        "Environment=<N>=a\nUnsetEnvironment=<N>=a",
        "; aside <V>",
    ];
    let in_file = ["<N>=<V>", "<N>=\"<V>\"", " <N> = '<V>' <V>", "export <N>=<V>", "# aside <V>"];
    let node = Node::start();
    let mut texts = Vec::new();
    for (index, mut random) in cases(300).enumerate() {
        let unit = draw(&mut random, &in_unit, &NAMES, "");
        let file = if random.bool() { draw(&mut random, &in_file, &NAMES, "") } else { String::new() };
        let head = format!(
            "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=/usr/bin/env -0\n\
             StandardOutput=file:/tmp/real{index}\nEnvironmentFile=/etc/default/case{index}\n"
        );
        node.write(&format!("/etc/systemd/system/case{index}.service"), head + &unit);
        node.write(&format!("/etc/default/case{index}"), &file);
        texts.push(format!("{unit}|{file}"));
    }
    run_units(&node);
    let mut score = Score::default();
    for (index, text) in texts.iter().enumerate() {
        let read = systemd::read(&OfNode(&node), &format!("case{index}.service"), None).settings;
        score.add_variables(text, &read, &node.read(&format!("/tmp/real{index}")));
    }
    score.assert_right();
}

#[test]
fn pam_env() {
    let lines =
        ["<N>=<V>", "<N>=\"<V>\"", "export <N>='<V>'", "  <N>=<V>", "<N> = <V>", "<N>=<V>\\\n <V>", "# <V>", "<N>"];
    let node = Node::start();
    node.write("/etc/pam.d/lab", "session required pam_env.so\n");
    let mut score = Score::default();
    for mut random in cases(200) {
        let text = draw(&mut random, &lines, &NAMES, "");
        node.write("/etc/environment", &text);
        score.add_variables(&text, &profile::read(&OfNode(&node), "/root"), &node.sh("odd pam_environment"));
    }
    score.assert_right();
}

#[test]
fn bash() {
    let lines = [
        "export <N>=<V>",
        "export <N>=\"<V>\" <N>='<V>'",
        "<N>=<V>; export <N>",
        "<N>=\"<V>\"",
        "A=<V>\nexport <N>=$A,\"$<N>\"",
        "declare -x <N>=a; <N>+=<V>",
        "unset <N>",
        "export -n <N>",
        "f() { export <N>=<V>; }",
        "f() {\n local <N>=b\n export <N>=\"$1\"\n}\nf <V>",
        "for v in <N> <N>; do export $v=<V>; done",
        "if [ -e /nothing ]; then export <N>=<V>; fi",
        "[ -e / ] && return",
        "return",
        "(export <N>=<V>)",
        "set -a; <N>=<V>; set +a",
        "export <N>=${<N>:-b}",
        "# <V>",
    ];
    let node = Node::start();
    let mut score = Score::default();
    for mut random in cases(400) {
        let text = draw(&mut random, &lines, &NAMES, "");
        node.write("/etc/profile", &text);
        let real =
            node.run("env -i PATH=/nothing HOME=/root /bin/bash --norc -c '. /etc/profile\n/usr/bin/env -0'").stdout;
        score.add_variables(&text, &profile::read(&OfNode(&node), "/root"), &real);
    }
    score.assert_right();
}

/// The keys that name a proxy and take effect, or `Some(None)` for a file that is called broken.
fn listed(node: &Node) -> Option<Option<BTreeMap<String, String>>> {
    let list: Value = serde_json::from_str(&node.sh("proxytrace audit --list --format json")).unwrap();
    if let Some(problem) = list["unread_files"].get(0) {
        return problem["reason"].as_str().unwrap().contains("will not run").then_some(None);
    }
    let mut keys = BTreeMap::new();
    for row in list["settings"].as_array().unwrap().iter().filter(|row| row["path"].is_string()) {
        match row["remark"].as_str() {
            Some(remark) if remark.starts_with("no effect") => {}
            Some(_) => return None,
            None => {
                keys.extend(row["settings"].as_array().unwrap().iter().map(|name| {
                    (name.as_str().unwrap().to_ascii_lowercase(), row["proxy"].as_str().unwrap().to_owned())
                }))
            }
        }
    }
    Some(Some(keys))
}

/// `command` prints each key as `NAME`, a line break, its value and a NUL.
fn compare_keys(path: &str, lines: &[&str], names: &[&str], command: &str) {
    let node = Node::start();
    let mut score = Score::default();
    for mut random in cases(150) {
        let text = draw(&mut random, lines, names, "http://p");
        node.write(path, &text);
        let output = node.run(command);
        let pairs = output.stdout.split('\0').filter_map(|pair| pair.split_once('\n'));
        let masked = |value| Variable::new("http_proxy", value).unwrap().value().to_owned();
        let mut real: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_ascii_lowercase(), masked(value))).collect();
        real.retain(|name, value| name.contains("http") && name.contains("proxy") && !value.is_empty());
        score.add(&text, listed(&node), (output.status == 0).then_some(real));
    }
    score.assert_right();
}

#[test]
fn apt_config() {
    let lines = [
        "Acquire::<N> \"<V>\";",
        "Acquire::<N> \"<V>\"; // <V>",
        "acquire {\n  <N> \"<V>\";\n};",
        "Acquire::<N>\n\"<V>\";",
        "Acquire { http { Proxy \"<V>\" } }",
        "/* Acquire::<N> \"<V>\"; */",
        "# Acquire::<N> \"<V>\";",
        "Acquire::<N> \"<V>\"",
        "Acquire::<N> <V>;",
        "#clear Acquire::http;",
    ];
    let names = ["http::Proxy", "https::proxy", "http::Proxy::a.example"];
    let command = r#"apt-config dump >/dev/null &&
        for name in http::Proxy https::Proxy http::Proxy::a.example; do
            value=; eval "$(apt-config shell value Acquire::$name)"; printf 'Acquire::%s\n%s\0' $name "$value"
        done"#;
    compare_keys("/etc/apt/apt.conf.d/90proxy", &lines, &names, command);
}

#[test]
fn git_config() {
    let lines = [
        "[<N>]\n\tproxy = <V>",
        "[<N>]\nProxy=\"<V>\"",
        "[<N>] proxy = <V> ; aside",
        "[<N>]\n proxy = <V>\\\n  <V>",
        "[<N>]\n# proxy = <V>",
        "[user]\n name = <V>",
        "[<N>]\nproxy =",
    ];
    let names = ["http", "HTTP", "http \"https://a.example\""];
    compare_keys("/etc/gitconfig", &lines, &names, "git config --list -z");
}

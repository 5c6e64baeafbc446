//! A sample of each kind of file, and what happens when one is damaged.

use std::collections::BTreeMap;

use proxytrace_core::event::{Problem, Settings};

use super::{File, Files, Listing, cron, docker, manifest, profile, systemd, tools};

/// Each sets the proxy `http://old.example:3128`.
pub const SAMPLES: [(&str, &str); 19] = [
    (
        "/etc/systemd/system/docker.service.d/proxy.conf",
        "[Service]\nEnvironment=\"HTTPS_PROXY=http://old.example:3128\" A=b\n",
    ),
    ("/etc/systemd/system.conf", "[Manager]\nDefaultEnvironment=HTTP_PROXY=http://old.example:3128\n"),
    ("/etc/default/kubelet", "# Proxy\nHTTPS_PROXY='http://old.example:3128'\n"),
    ("/etc/environment", "PATH=/bin\nhttps_proxy=\"http://old.example:3128\"\n"),
    ("/etc/profile.d/proxy.sh", "f() { export http_proxy=http://old.example:3128; }\nf # now\n"),
    ("/etc/sysconfig/proxy", "PROXY_ENABLED=\"yes\"\nHTTP_PROXY=\"http://old.example:3128\"\n"),
    ("/etc/docker/daemon.json", "{\n  \"proxies\": {\"https-proxy\": \"http://old.example:3128\"}\n}\n"),
    ("/root/.docker/config.json", "{\"proxies\": {\"default\": {\"httpProxy\": \"http://old.example:3128\"}}}"),
    (
        "/pods/a.yaml",
        "spec:\n  containers:\n  - name: a\n    env:\n    - name: HTTPS_PROXY\n      value: http://old.example:3128\n",
    ),
    ("/etc/cron.d/jobs", "https_proxy=http://old.example:3128\n* * * * * root A=b curl x\n"),
    ("/etc/apt/apt.conf.d/95proxy", "Acquire { http::Proxy \"http://old.example:3128\"; }; // cache\n"),
    ("/etc/dnf/dnf.conf", "[main]\nproxy=http://old.example:3128\n"),
    ("/etc/gitconfig", "[http]\n\tproxy = http://old.example:3128 ; office\n"),
    ("/etc/pip.conf", "[global]\nproxy = http://old.example:3128\n"),
    ("/root/.npmrc", "https-proxy=http://old.example:3128\n"),
    ("/root/.curlrc", "proxy = \"http://old.example:3128\"\n"),
    ("/etc/wgetrc", "https_proxy = http://old.example:3128\n"),
    (
        "/root/.kube/config",
        "clusters:\n- cluster: {server: \"https://api:6443\", proxy-url: \"http://old.example:3128\"}\n",
    ),
    ("/var/lib/snapd/state.json", r#"{"data": {"config": {"core": {"proxy": {"http": "http://old.example:3128"}}}}}"#),
];

/// Files in memory, by their paths.
#[derive(Clone, Default)]
pub struct Texts(pub BTreeMap<String, String>);

impl Texts {
    pub fn of(path: &str, text: &str) -> Self {
        Self([(path.to_owned(), text.to_owned())].into())
    }
}

impl Files for Texts {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        Ok(self.0.get(path).map(|text| File::new(path, text, 0)))
    }

    fn list(&self, directory: &str) -> Listing {
        let below = self.0.keys().filter_map(|path| path.strip_prefix(directory)?.strip_prefix('/'));
        Listing::new(below.filter_map(|rest| rest.split('/').next()).map(str::to_owned).collect(), None)
    }
}

/// What every reader makes of these files.
pub fn read_all(files: &dyn Files) -> Vec<Settings> {
    let mut all = vec![profile::read(files, "/root"), docker::read_client(files, 0, "/root")];
    all.extend(["docker.service", "kubelet.service"].map(|unit| systemd::read(files, unit, None).settings));
    all.extend(manifest::read_all(files, "/pods", None).into_iter().flatten().map(|manifest| manifest.settings));
    all.extend(cron::read_all(files));
    all.extend(tools::all().map(|tool| tools::read(files, tool, 0, "/root")));
    all
}

/// The text with a few odd pieces put in, and a few characters taken out.
pub fn damaged(text: &str, random: &mut fastrand::Rng) -> String {
    let pieces = [
        "\"", "'", "\\", "\n", "\r", "\r\n", " ", "\t", "#", ";", "=", "[", "]", "{", "}", "é", "\u{feff}", "\0", "$",
        "%", ":", "@",
    ];
    let mut characters: Vec<String> = text.chars().map(String::from).collect();
    for _ in 0..random.usize(1..5) {
        let index = random.usize(..characters.len());
        if random.u8(..4) == 0 {
            characters[index].clear();
        } else {
            characters[index].insert_str(0, pieces[random.usize(..pieces.len())]);
        }
    }
    characters.concat()
}

#[test]
fn each_sample_is_read_and_no_damage_breaks_a_reader() {
    let mut random = fastrand::Rng::with_seed(1);
    for (path, text) in SAMPLES {
        let lines = |text: &str| read_all(&Texts::of(path, text)).into_iter().flat_map(|settings| settings.assignments);
        assert!(lines(text).any(|line| line.variable.value() == "http://old.example:3128"), "{path}");
        for _ in 0..300 {
            let text = damaged(text, &mut random);
            assert!(lines(&text).all(|line| line.line >= 1 && line.column >= 1), "{text:?}");
        }
    }
}

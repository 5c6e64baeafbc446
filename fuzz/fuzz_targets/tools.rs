//! The files in which programs keep a proxy of their own. The input's first line names the program.
#![no_main]

use proxytrace_core::catalog::SNAPD_STATE;
use proxytrace_fuzz::{OneFile, PASSWORD, check_settings, has_password, plant, planted_url};
use proxytrace_sources::settings::{docker, java, tools};

const HOME: &str = "/root";
/// Each program, its file, and a setting in which `URL` stands for the planted URL.
const PROGRAMS: [(&str, &str, &str); 11] = [
    ("apt", "/etc/apt/apt.conf.d/proxy", "Acquire::https::Proxy \"URL\";"),
    ("curl", "/root/.curlrc", "proxy = URL"),
    ("dnf", "/etc/dnf/dnf.conf", "proxy=URL"),
    ("docker", "/root/.docker/config.json", "\"httpsProxy\": \"URL\""),
    ("git", "/root/.gitconfig", "proxy = URL"),
    ("kubeconfig", "/root/.kube/config", "    proxy-url: URL"),
    ("npm", "/root/.npmrc", "https-proxy=URL"),
    ("pip", "/etc/pip.conf", "proxy = URL"),
    ("snapd", SNAPD_STATE, "\"https\": \"URL\""),
    ("wget", "/etc/wgetrc", "https_proxy = URL"),
    ("zypper", "/etc/sysconfig/proxy", "HTTPS_PROXY=\"URL\""),
];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((program, text)) = input.split_once('\n') else { return };
    if has_password(text.as_bytes()) {
        return;
    }
    if program == "java" {
        return check_java_options(text);
    }
    let Some((_, path, setting)) = PROGRAMS.iter().find(|(name, ..)| *name == program) else { return };
    let text = plant(text, &setting.replace("URL", &planted_url()));
    let files = OneFile { path, text: &text };
    let mut all: Vec<_> = tools::all().map(|tool| tools::read(&files, tool, 0, HOME)).collect();
    all.push(docker::read_client(&files, 0, HOME));
    check_settings(all);
});

fn check_java_options(text: &str) {
    let options = plant(text, &format!("-Dhttps.proxyHost=alice:{PASSWORD}@proxy.corp.example"));
    for key in java::keys_in(&options).iter() {
        assert!(!has_password(key.value().as_bytes()), "{} has the password", key.name());
    }
}

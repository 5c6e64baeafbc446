//! Each file is read as its real consumer reads it.

use proxytrace_core::event::{Problem, Settings};
use proxytrace_sources::settings::{File, Files, Listing, profile, systemd};

pub struct Memory<'a>(pub &'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        Ok(self.0.iter().find(|(known, _)| *known == path).map(|(_, text)| File::new(path, text, 0)))
    }

    fn list(&self, directory: &str) -> Listing {
        let names = self.0.iter().filter_map(|(path, _)| path.strip_prefix(directory)?.strip_prefix('/'));
        Listing::new(names.map(str::to_owned).collect(), None)
    }
}

fn effective(settings: &Settings) -> String {
    let lines = settings
        .effective()
        .map(|line| format!("{}={} {}:{}", line.variable.name(), line.variable.value(), line.line, line.column));
    lines.collect::<Vec<_>>().join("; ")
}

const DROP_IN: &str = "/etc/systemd/system/a.service.d/proxy.conf";

#[test]
fn a_unit_file() {
    for (text, expected) in [
        ("[Service]\nEnvironment=NO_PROXY=a,b", "NO_PROXY=a,b 2:22"),
        (
            "\u{feff}[Service]\r\n Environment = \"NO_PROXY=a, b\" 'no_proxy=c'\r\n",
            "NO_PROXY=a, b 2:26; no_proxy=c 2:42",
        ),
        ("[Service]\nEnvironment=NO_PROXY=a, b", "NO_PROXY=a, 2:22"),
        ("[Service]\nEnvironment=\"NO_PROXY=a,\\\n# aside\nb\"", "NO_PROXY=a, b 2:23"),
        ("[Service]\nEnvironment=NO_PROXY=a\nEnvironment=\nEnvironment=no_proxy=b", "no_proxy=b 4:22"),
        ("[Service]\nEnvironment=NO_PROXY=a\nUnsetEnvironment=NO_PROXY", ""),
        ("[Service]\nEnvironment=HTTP_PROXY=http://u:a%%40b@p:1", "HTTP_PROXY=http://***@p:1 2:24"),
        ("[Service]\nEnvironment=HTTP_PROXY=http://u:a%zb@p:1", ""),
        ("[Service]\n;Environment=NO_PROXY=a\nNO_PROXY=b", ""),
        ("[Unit]\nEnvironment=NO_PROXY=a", ""),
    ] {
        assert_eq!(
            effective(&systemd::read(&Memory(&[(DROP_IN, text)]), "a.service", None).settings),
            expected,
            "{text:?}"
        );
    }
}

#[test]
fn an_environment_file_beats_a_drop_in_which_beats_the_default() {
    let files = [
        (
            "/etc/systemd/system.conf",
            "[Manager]\nDefaultEnvironment=NO_PROXY=default no_proxy=default all_proxy=default:1",
        ),
        ("/usr/lib/systemd/system/a.service", "[Service]\nEnvironmentFile=-/etc/default/%N"),
        ("/usr/lib/systemd/system/a.service.d/proxy.conf", "[Service]\nEnvironment=http_proxy=hidden:1"),
        (DROP_IN, "[Service]\nEnvironment=NO_PROXY=unit no_proxy=unit"),
        ("/etc/default/a", "# aside\r\nNO_PROXY='file'\r\nexport no_proxy=file\r\n"),
    ];
    let variables = systemd::read(&Memory(&files), "a.service", None).settings.variables();
    assert_eq!(variables.iter().map(|variable| variable.value()).collect::<Vec<_>>(), ["default:1", "unit", "file"]);
}

#[test]
fn a_profile() {
    for (text, expected) in [
        ("export NO_PROXY=\"a,b\" # aside\nexport no_proxy=$NO_PROXY,c", "NO_PROXY=a,b 1:17; no_proxy=a,b,c 2:17"),
        ("L=a\nNO_PROXY=${L},b; export NO_PROXY", "NO_PROXY=a,b 2:10"),
        ("NO_PROXY=a", ""),
        ("NO_PROXY=a curl x", ""),
        ("export NO_PROXY=a\r\n", "NO_PROXY=a\r 1:17"),
        ("export NO_PROXY=a\nunset NO_PROXY", ""),
        ("on() {\n export NO_PROXY=a\n}", ""),
        ("export {no_proxy,NO_PROXY}=a", "no_proxy=a 1:28; NO_PROXY=a 1:28"),
    ] {
        assert_eq!(effective(&profile::read(&Memory(&[("/etc/profile.d/a.sh", text)]), "/root")), expected, "{text:?}");
    }
}

#[test]
fn etc_environment_expands_nothing() {
    let settings =
        profile::read(&Memory(&[("/etc/environment", "export NO_PROXY=\"a\"\nno_proxy=$NO_PROXY\n")]), "/root");
    assert_eq!(settings.variables().iter().map(|variable| variable.value()).collect::<Vec<_>>(), ["a", "$NO_PROXY"]);
}

#[test]
fn a_file_is_sourced_for_certain_only_if_the_condition_asks_for_no_more_than_it() {
    for (text, is_certain) in [
        ("if [ -f /etc/a ]; then . /etc/a; fi", true),
        ("[[ -r \"/etc/a\" ]] && source /etc/a", true),
        ("test ! -e /etc/a || . /etc/a", true),
        ("[ -f /etc/a ] || return\n. /etc/a", true),
        ("if [ -n \"$BASH_VERSION\" -a -s /etc/a ]; then . /etc/a; fi", true),
        ("if [ \"${PS1-}\" ]; then if [ \"${BASH-}\" ] && [ \"$BASH\" != \"/bin/sh\" ]; then . /etc/a; fi; fi", true),
        ("if [ -f /etc/a ] && ip link show tun0; then . /etc/a; fi", false),
        ("ping -c1 gw && [ -f /etc/a ] && . /etc/a", false),
        ("if grep -q on /etc/a; then . /etc/a; fi", false),
        ("if [ -f /etc/a.enabled ]; then . /etc/a; fi", false),
        ("[ -f /etc/a ] || . /etc/a", false),
        ("[ -f /etc/a ] && return\n. /etc/a", false),
        ("[ ! -f /etc/a ] || return\n. /etc/a", false),
        ("[ -z \"$BASH\" ] && . /etc/a", false),
        ("if [ \"$BASH\" ] && on_vpn; then . /etc/a; fi", false),
    ] {
        let settings = profile::read(&Memory(&[("/etc/profile", text), ("/etc/a", "export NO_PROXY=a")]), "/root");
        assert_eq!(!settings.assignments[0].uncertain, is_certain, "{text}");
    }
}

#[test]
fn an_instance_has_its_templates_files() {
    let files = [
        ("/lib/systemd/system/a@.service", "[Service]\nEnvironmentFile=/etc/default/%p-%i"),
        ("/etc/systemd/system/a@.service.d/proxy.conf", "[Service]\nEnvironment=no_proxy=b"),
        ("/etc/default/a-edge", "NO_PROXY=a"),
    ];
    let settings = systemd::read(&Memory(&files), "a@edge.service", None).settings;
    assert_eq!(effective(&settings), "no_proxy=b 2:22; NO_PROXY=a 1:10");
}

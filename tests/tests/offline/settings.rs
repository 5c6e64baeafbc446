//! Each file is read as its real consumer reads it.

use proxytrace::{
    event::{Problem, Settings},
    settings::{File, Files, profile, systemd},
};

pub struct Memory<'a>(pub &'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        Ok(self.0.iter().find(|(known, _)| *known == path).map(|(_, text)| File {
            path: path.to_owned(),
            text: (*text).to_owned(),
            modified: 0,
        }))
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let mut names: Vec<_> = self
            .0
            .iter()
            .filter_map(|(path, _)| Some(path.strip_prefix(directory)?.strip_prefix('/')?.to_owned()))
            .collect();
        names.sort();
        names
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

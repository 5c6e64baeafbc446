//! `proxies` in Docker's two files. The daemon's overrides its environment, and the client's goes to new containers.

use proxytrace_core::event::{Consumer, ConsumerKind, Settings, Syntax};

use super::{
    File, Files, Found, Reader,
    json::{self, Object},
    mention,
};

const DAEMON_KEYS: [(&str, &str); 3] =
    [("http-proxy", "HTTP_PROXY"), ("https-proxy", "HTTPS_PROXY"), ("no-proxy", "NO_PROXY")];
const CLIENT_KEYS: [(&str, &str); 4] =
    [("httpProxy", "HTTP_PROXY"), ("httpsProxy", "HTTPS_PROXY"), ("allProxy", "ALL_PROXY"), ("noProxy", "NO_PROXY")];

pub(super) fn read(reader: &mut Reader, path: &str) {
    let Some(file) = reader.read_structured(path) else { return };
    let Some(config) = Object::of(reader, &file, "the daemon will not start") else { return };
    report_other_proxies(reader, &file, &["proxies"], &DAEMON_KEYS);
    if let Some(proxies) = config.at(&["proxies"]) {
        add(reader, &file, Syntax::DockerJson, &proxies, &DAEMON_KEYS);
    }
}

/// What this user's client gives to the containers that it starts.
pub fn read_client(files: &dyn Files, uid: u32, home: &str) -> Settings {
    let mut reader = Reader::new(files);
    if let Some(file) = reader.read_structured(&format!("{home}/.docker/config.json"))
        && let Some(config) = Object::of(&mut reader, &file, "the client ignores the file")
    {
        report_other_proxies(&mut reader, &file, &["proxies", "default"], &CLIENT_KEYS);
        if let Some(proxies) = config.at(&["proxies", "default"]) {
            add(&mut reader, &file, Syntax::DockerClient, &proxies, &CLIENT_KEYS);
        }
    }
    reader.finish(Consumer::of_user(ConsumerKind::Container, "docker", uid))
}

/// Names each proxy in the file that is not under one of these keys of the object at `place`.
fn report_other_proxies(reader: &mut Reader, file: &File, place: &[&str], keys: &[(&str, &str)]) {
    for leaf in json::leaves(&file.text) {
        let Some((key, parents)) = leaf.keys.split_last() else { continue };
        let is_known = keys.iter().any(|(known, _)| known == key);
        if parents == place && is_known && leaf.is_string {
            continue;
        }
        // Below `proxies`, a key such as `https` says enough.
        let name = if parents.first().is_some_and(|parent| parent == "proxies") && !key.to_lowercase().contains("prox")
        {
            format!("proxies.{key}")
        } else {
            key.clone()
        };
        let found = Found { name, value: leaf.value, line: leaf.line, ..Found::default() };
        // An item of a list, such as a runtime's arguments or a variable, may be a setting by itself.
        if !leaf.is_string && mention::is_in(&found.value) {
            reader.add(file, Syntax::DockerJson, [Found { name: String::new(), ..found }]);
        } else {
            reader.add_other_key(file, &found);
        }
    }
}

/// One key sets both spellings.
fn add(reader: &mut Reader, file: &File, syntax: Syntax, proxies: &Object, keys: &[(&str, &str)]) {
    for (key, name) in keys {
        let Some(upper) = proxies.found(key, name) else { continue };
        let lower = Found { name: name.to_ascii_lowercase(), value: upper.value.clone(), derived: true, ..upper };
        reader.add(file, syntax, [upper, lower]);
    }
}

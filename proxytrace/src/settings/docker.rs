//! `proxies` in Docker's two files. The daemon's overrides its environment, and the client's goes to new containers.

use super::{File, Files, Found, Reader, json::Object};
use crate::event::{Consumer, ConsumerKind, Settings, Syntax};

const DAEMON_KEYS: [(&str, &str); 3] =
    [("http-proxy", "HTTP_PROXY"), ("https-proxy", "HTTPS_PROXY"), ("no-proxy", "NO_PROXY")];
const CLIENT_KEYS: [(&str, &str); 4] =
    [("httpProxy", "HTTP_PROXY"), ("httpsProxy", "HTTPS_PROXY"), ("allProxy", "ALL_PROXY"), ("noProxy", "NO_PROXY")];

pub(super) fn read(reader: &mut Reader, path: &str) {
    let Some(file) = reader.read(path) else { return };
    let Some(config) = Object::of(reader, &file, "the daemon will not start") else { return };
    if let Some(proxies) = config.at(&["proxies"]) {
        add(reader, &file, Syntax::DockerJson, &proxies, &DAEMON_KEYS);
    }
}

/// What this user's client gives to the containers that it starts.
pub fn read_client(files: &dyn Files, uid: u32, home: &str) -> Settings {
    let mut reader = Reader::new(files, Settings::new(Consumer::of_user(ConsumerKind::Container, "docker", uid)));
    let Some(file) = reader.read(&format!("{home}/.docker/config.json")) else { return reader.settings };
    let config = Object::of(&mut reader, &file, "the client ignores the file");
    if let Some(proxies) = config.and_then(|config| config.at(&["proxies", "default"])) {
        add(&mut reader, &file, Syntax::DockerClient, &proxies, &CLIENT_KEYS);
    }
    reader.settings
}

/// One key sets both spellings.
fn add(reader: &mut Reader, file: &File, syntax: Syntax, proxies: &Object, keys: &[(&str, &str)]) {
    for (key, name) in keys {
        let Some(upper) = proxies.found(key, name) else { continue };
        let lower = Found { name: name.to_ascii_lowercase(), value: upper.value.clone(), derived: true, ..upper };
        reader.add(file, syntax, [upper, lower]);
    }
}

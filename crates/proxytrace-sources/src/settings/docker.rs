//! Parses `proxies` in `daemon.json` as dockerd does, and in `~/.docker/config.json` as Docker's client does.
//!
//! The daemon's keys override its environment, and the client's go to new containers. The two files look like this:
//!
//! ```text
//! {"proxies": {"https-proxy": "http://proxy.example:3128"}}
//! {"proxies": {"default": {"httpsProxy": "http://proxy.example:3128"}}}
//! ```

use proxytrace_core::{
    event::{Consumer, ConsumerKind, Problem, Settings, Syntax},
    proxy::spelling,
};

use super::{
    File, Files, RawAssignment, SettingsBuilder,
    json::{self, Object},
    mention,
};

/// Where one of the two files keeps its proxies.
struct Layout {
    syntax: Syntax,
    /// The keys that lead to the object with the proxies.
    parents: &'static [&'static str],
    /// Each key of that object, and the variable that it sets.
    keys: &'static [(&'static str, &'static str)],
    /// What comes of a file that is not valid JSON.
    if_broken: &'static str,
    /// What comes of a key that the reader does not know.
    if_unknown: &'static str,
}

const DAEMON: Layout = Layout {
    syntax: Syntax::DockerJson,
    parents: &["proxies"],
    keys: &[("http-proxy", "HTTP_PROXY"), ("https-proxy", "HTTPS_PROXY"), ("no-proxy", "NO_PROXY")],
    if_broken: "the daemon will not start",
    if_unknown: "dockerd will not start with it",
};
const CLIENT: Layout = Layout {
    syntax: Syntax::DockerClient,
    parents: &["proxies", "default"],
    keys: &[
        ("httpProxy", "HTTP_PROXY"),
        ("httpsProxy", "HTTPS_PROXY"),
        ("allProxy", "ALL_PROXY"),
        ("noProxy", "NO_PROXY"),
    ],
    if_broken: "the client ignores the file",
    if_unknown: "containers do not get it",
};

pub(super) fn read_daemon(builder: &mut SettingsBuilder, path: &str) {
    read_file(builder, path, &DAEMON);
}

/// What this user's client gives to the containers that it starts.
pub fn read_client(files: &dyn Files, uid: u32, home: &str) -> Settings {
    let mut builder = SettingsBuilder::new(files);
    read_file(&mut builder, &format!("{home}/.docker/config.json"), &CLIENT);
    builder.finish(Consumer::of_user(ConsumerKind::Container, "docker", uid))
}

fn read_file(builder: &mut SettingsBuilder, path: &str, layout: &Layout) {
    let Some(file) = builder.read_structured(path) else { return };
    let Some(config) = Object::of(builder, &file, layout.if_broken) else { return };
    report_other_proxies(builder, &file, layout);
    let Some(proxies) = config.at(layout.parents) else { return };
    for (key, name) in layout.keys {
        let Some(upper) = proxies.found(key, name) else { continue };
        // One key sets both spellings.
        let lower =
            RawAssignment { name: name.to_ascii_lowercase(), value: upper.value.clone(), derived: true, ..upper };
        builder.add(&file, layout.syntax, [upper, lower]);
    }
}

/// Reports each proxy in the file that is not under one of the layout's keys.
fn report_other_proxies(builder: &mut SettingsBuilder, file: &File, layout: &Layout) {
    for leaf in json::leaves(&file.text) {
        let Some((key, parents)) = leaf.keys.split_last() else { continue };
        let is_known = layout.keys.iter().any(|(known, _)| known == key);
        if parents == layout.parents && is_known && leaf.is_string {
            continue;
        }
        if let Some(problem) = misspelt_key(file, layout, &leaf.keys) {
            builder.report(problem.at(leaf.line));
            continue;
        }
        // Below `proxies`, a key such as `https` says enough.
        let is_below_proxies = parents.first().is_some_and(|parent| parent == "proxies");
        let name = if is_below_proxies && !key.to_lowercase().contains("prox") {
            format!("proxies.{key}")
        } else {
            key.clone()
        };
        let found = RawAssignment { name, value: leaf.value, line: leaf.line, ..RawAssignment::default() };
        // An item of a list, such as a runtime's arguments or a variable, may be a setting by itself.
        if !leaf.is_string && mention::is_in(&found.value) {
            builder.add(file, Syntax::DockerJson, [RawAssignment { name: String::new(), ..found }]);
        } else {
            builder.add_other_key(file, &found);
        }
    }
}

/// The problem with a key that is nearly one of the layout's.
fn misspelt_key(file: &File, layout: &Layout, keys: &[String]) -> Option<Problem> {
    let (key, parents) = keys.split_last()?;
    let known: Vec<&str> = layout.keys.iter().map(|(known, _)| *known).collect();
    let meant = spelling::meant(key, &known)?;
    // The client reads its keys in any case.
    if layout.syntax == Syntax::DockerClient && meant.eq_ignore_ascii_case(key) {
        return None;
    }
    // The client's file may have an object for each daemon beside `default`.
    let is_in_place = parents.len() == layout.parents.len() && parents.first().is_some_and(|first| first == "proxies");
    let place = if is_in_place { String::new() } else { format!(", directly in {}", layout.parents.join(".")) };
    Some(Problem::new(&file.path, format!("{}{place}; {}", spelling::misspelling(key, meant), layout.if_unknown)))
}

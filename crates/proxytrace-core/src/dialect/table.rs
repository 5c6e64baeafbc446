//! Reads the files in `clients/`, which are compiled in.
//!
//! A dialect has the sections of the one that its file names in `like`, then those at the top of its file, then its
//! own. A later key replaces an earlier one.

use std::sync::LazyLock;

use foldhash::HashMap;
use toml::{Table, Value};

use super::{facts::Facts, rules::Dialect};
use crate::text::list_all;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/clients.rs"));
const RULE_SECTIONS: [&str; 4] = ["variables", "list", "proxy_url", "keys"];

/// Every library with its dialects, in the order of the files' names.
pub(super) static LIBRARIES: LazyLock<Vec<(Facts, Vec<Dialect>)>> = LazyLock::new(|| {
    // The files are a part of the program, and its tests read every one.
    read(FILES).unwrap_or_else(|problem| panic!("a file in clients/ is broken: {problem}"))
});

/// A dialect before it has inherited anything from another file.
#[derive(Clone)]
struct Draft {
    like: Option<String>,
    table: Table,
}

fn read(files: &[(&str, &str)]) -> Result<Vec<(Facts, Vec<Dialect>)>, String> {
    let mut libraries = Vec::new();
    for (file, text) in files {
        libraries.push(split(text).map_err(|problem| format!("{file}: {problem}"))?);
    }
    let drafts = libraries.iter().flat_map(|(_, drafts)| drafts);
    let by_name: HashMap<String, Draft> = drafts
        .filter_map(|draft| Some((draft.table.get("names")?.get(0)?.as_str()?.to_owned(), draft.clone())))
        .collect();
    let finish = |(library, drafts): (Facts, Vec<Draft>)| {
        let dialects =
            drafts.iter().map(|draft| inherit(draft, &by_name)?.try_into().map_err(|error| format!("{error}")));
        match dialects.collect::<Result<_, String>>() {
            Ok(dialects) => Ok((library, dialects)),
            Err(problem) => Err(format!("{}: {problem}", library.name)),
        }
    };
    libraries.into_iter().map(finish).collect()
}

fn split(text: &str) -> Result<(Facts, Vec<Draft>), toml::de::Error> {
    let mut file: Table = text.parse()?;
    let like: Option<String> = file.remove("like").map(Value::try_into).transpose()?;
    let own: Vec<Table> = file.remove("dialects").map(Value::try_into).transpose()?.unwrap_or_default();
    let shared: Table = RULE_SECTIONS.iter().filter_map(|name| file.remove_entry(*name)).collect();
    let drafts = own.into_iter().map(|own| Draft { like: like.clone(), table: overlay(shared.clone(), own) });
    Ok((file.try_into()?, drafts.collect()))
}

fn inherit(draft: &Draft, by_name: &HashMap<String, Draft>) -> Result<Table, String> {
    let Some(name) = &draft.like else { return Ok(draft.table.clone()) };
    let mut inherited = inherit(by_name.get(name).ok_or_else(|| format!("no dialect is called {name}"))?, by_name)?;
    inherited.retain(|key, _| RULE_SECTIONS.contains(&key));
    Ok(overlay(inherited, draft.table.clone()))
}

fn overlay(mut base: Table, top: Table) -> Table {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(section)), Value::Table(changes)) => section.extend(changes),
            (_, value) => _ = base.insert(key, value),
        }
    }
    base
}

impl Dialect {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        LIBRARIES.iter().flat_map(|(_, dialects)| dialects)
    }

    /// The dialect that has this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|dialect| dialect.names.iter().any(|own| own == name))
    }

    /// Like [`Self::named`], for a name that a user has typed.
    pub fn chosen(name: &str) -> Result<&'static Self, String> {
        let known = || list_all(Self::all().map(|dialect| &dialect.names[0]));
        Self::named(name).ok_or_else(|| format!("no client is called {name}\nhelp: the clients are {}", known()))
    }
}

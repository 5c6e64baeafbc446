//! The settings that may choose a trust store in a way that proxytrace does not follow, such as another file of keys.
//!
//! A program that has one gets the answer `unknown`. Their values may hold secrets, so only their names are kept.

use crate::runtime::Runtime::{self, Apt, Curl, Git, Npm, Pip, Wget};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingKind {
    Variable,
    /// An option that takes a value.
    Option,
    /// A key of the program's own files.
    Key,
}

/// Which values of a setting may change the store. An empty one never does.
#[derive(Clone, Copy, Debug)]
enum Values {
    All,
    /// Those that hold one of these texts, in any case.
    Holding(&'static [&'static str]),
    NotEndingIn(&'static str),
}

#[derive(Debug)]
pub struct Redirect {
    pub name: &'static str,
    pub kind: SettingKind,
    pub runtimes: &'static [Runtime],
    values: Values,
}

const fn row(kind: SettingKind, name: &'static str, runtimes: &'static [Runtime]) -> Redirect {
    Redirect { name, kind, runtimes, values: Values::All }
}

const fn variable(name: &'static str, runtimes: &'static [Runtime]) -> Redirect {
    row(SettingKind::Variable, name, runtimes)
}

const fn option(name: &'static str, runtimes: &'static [Runtime]) -> Redirect {
    row(SettingKind::Option, name, runtimes)
}

const GIT_KEYS: Values = Values::Holding(&["sslca", "sslverify", "include"]);

/// It stands for a `cert` in the section of one of pip's commands that differs from the one in `[global]`.
pub const PIP_COMMAND_CERT: &str = "cert in the section of one command";

/// Sources: git-config(1), pip's `configuration.py`, npm's `config` manual, curl(1), wget(1) and apt.conf(5).
pub const REDIRECTS: &[Redirect] = &[
    // git hands the values of `-c` to its helpers in this variable.
    Redirect { values: GIT_KEYS, ..variable("GIT_CONFIG_PARAMETERS", &[Git]) },
    Redirect { values: GIT_KEYS, ..option("-c", &[Git]) },
    variable("GIT_CONFIG_COUNT", &[Git]),
    variable("GIT_CONFIG_GLOBAL", &[Git]),
    variable("GIT_CONFIG_SYSTEM", &[Git]),
    variable("GIT_CONFIG_NOSYSTEM", &[Git]),
    variable("PIP_CONFIG_FILE", &[Pip]),
    row(SettingKind::Key, PIP_COMMAND_CERT, &[Pip]),
    variable("NPM_CONFIG_USERCONFIG", &[Npm]),
    variable("npm_config_userconfig", &[Npm]),
    variable("NPM_CONFIG_GLOBALCONFIG", &[Npm]),
    variable("npm_config_globalconfig", &[Npm]),
    variable("NPM_CONFIG_CA", &[Npm]),
    variable("npm_config_ca", &[Npm]),
    option("--userconfig", &[Npm]),
    option("--globalconfig", &[Npm]),
    option("--ca", &[Npm]),
    Redirect { values: Values::NotEndingIn("null"), ..row(SettingKind::Key, "ca", &[Npm]) },
    variable("CURL_HOME", &[Curl]),
    option("-K", &[Curl]),
    option("--config", &[Curl, Wget]),
    variable("WGETRC", &[Wget]),
    variable("SYSTEM_WGETRC", &[Wget]),
    variable("APT_CONFIG", &[Apt]),
    Redirect { values: Values::NotEndingIn("/.config"), ..variable("XDG_CONFIG_HOME", &[Git, Pip, Curl]) },
];

impl Redirect {
    pub fn named(name: &str) -> Option<&'static Self> {
        REDIRECTS.iter().find(|redirect| redirect.name == name)
    }

    pub fn of(runtime: Runtime) -> impl Iterator<Item = &'static Self> {
        REDIRECTS.iter().filter(move |redirect| redirect.runtimes.contains(&runtime))
    }

    /// Whether this value may change the store.
    pub fn counts(&self, value: &str) -> bool {
        match self.values {
            _ if value.is_empty() => false,
            Values::All => true,
            Values::Holding(texts) => texts.iter().any(|text| value.to_ascii_lowercase().contains(text)),
            Values::NotEndingIn(ending) => !value.ends_with(ending),
        }
    }
}

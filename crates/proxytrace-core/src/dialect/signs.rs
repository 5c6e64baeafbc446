//! Recognises a client by the signs that its file in `clients/` lists.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{client::Client, facts::PackageKind, table::LIBRARIES, version::Version};

/// A library that a process has, beside the client of its runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Library {
    pub client: Client,
    /// The library's release, if its package names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// It is installed for every program of the machine, so this one may well not use it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

impl Library {
    pub fn new(client: Client, version: Option<Version>) -> Self {
        Self { client: client.of_version(version), version, is_shared: false }
    }

    /// The libraries that this package holds.
    pub fn in_package(kind: PackageKind, name: &str, version: Option<Version>) -> impl Iterator<Item = Self> {
        let has_sign = move |client: &Client| {
            let found_by = &client.facts().found_by;
            let is_in_range = found_by.below.is_none_or(|below| version.is_some_and(|version| version < below));
            is_in_range && found_by.packages.get(&kind).is_some_and(|signs| signs.iter().any(|sign| sign == name))
        };
        Client::all().filter(has_sign).map(move |client| Self::new(client, version))
    }

    /// The libraries that a runtime turns on with one of these options, or with a variable that is `1`.
    pub fn turned_on(runtime: Client, options: &[String], is_on: impl Fn(&str) -> bool) -> Vec<Self> {
        let has_sign = |client: &Client| {
            let found_by = &client.facts().found_by;
            found_by.options.iter().any(|option| options.contains(option))
                || found_by.variables.iter().any(|name| is_on(name))
        };
        Client::all()
            .filter(|client| client.runs_on(runtime))
            .filter(has_sign)
            .map(|client| Self::new(client, None))
            .collect()
    }
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.version {
            Some(version) => write!(formatter, "{} {version}", self.client.library_name()),
            None => formatter.write_str(self.client.library_name()),
        }
    }
}

impl PackageKind {
    /// The names of the packages of this kind that hold a known library.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let names = Client::all().filter_map(move |client| client.facts().found_by.packages.get(&self));
        names.flatten().map(String::as_str)
    }
}

impl Client {
    /// The client in a file. `name` is what the program was started as, and `executable` is the file that this led to.
    pub fn from_executable(name: &str, executable: &str) -> Option<Self> {
        let is_sign = |sign: &String| match sign.split_once(' ') {
            Some((file, started_as)) => file == executable && started_as == name,
            None => matches(sign, executable),
        };
        let (facts, _) = LIBRARIES.iter().find(|(facts, _)| facts.found_by.executables.iter().any(is_sign))?;
        Self::named(&facts.name)
    }

    /// The client that sends this User-Agent, if it is a known one.
    pub fn from_user_agent(agent: &str) -> Option<Self> {
        let mut products = agent.split(' ');
        Self::from_first_product(products.next()?).or_else(|| Self::from_second_product(products.next()?))
    }

    fn from_second_product(product: &str) -> Option<Self> {
        let (name, version) = product.split_once('/')?;
        let client =
            Self::all().find(|client| client.facts().found_by.second_products.iter().any(|own| own == name))?;
        Some(client.of_version(version.parse().ok()))
    }

    fn from_first_product(product: &str) -> Option<Self> {
        let (name, version) = product.split_once('/').unwrap_or((product, ""));
        let is_sign = |sign: &String| match sign.split_once('/') {
            Some((own_name, own_version)) => own_name == name && matches(own_version, version),
            None => matches(sign, name),
        };
        let client = Self::all().find(|client| client.facts().found_by.user_agents.iter().any(is_sign))?;
        // Every release of gRPC's C core calls itself 0.0.
        Some(client.of_version(version.parse().ok().filter(|_| version != "0.0")))
    }

    /// Whether this is a library for the programs of that runtime.
    pub fn runs_on(self, runtime: Self) -> bool {
        self.facts().runs_on.as_ref() == Some(&runtime.facts().name)
    }

    /// Whether this client is a part of the runtime, which an option turns on.
    pub fn is_turned_on_in(self, runtime: Self) -> bool {
        self.runs_on(runtime) && !self.facts().found_by.options.is_empty()
    }

    /// The text in the client's executable that its version follows.
    pub fn banner(self) -> Option<&'static str> {
        self.facts().found_by.banner.as_deref()
    }
}

fn matches(sign: &str, text: &str) -> bool {
    match sign.strip_suffix('*') {
        Some(start) => text.starts_with(start),
        None => text == sign,
    }
}

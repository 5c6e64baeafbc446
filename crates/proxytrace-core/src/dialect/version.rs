//! The release of a library.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Up to three numbers. Whatever else a package calls its version is not kept, because a workload chooses that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct Version([u16; 3]);

impl Version {
    /// Comes after every release.
    pub const LATEST: Self = Self([u16::MAX; 3]);
}

impl FromStr for Version {
    type Err = &'static str;

    /// Reads the numbers at the start of `v1.67.0-dev` or `4.12.0.jar`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let mut numbers = text[..end].split('.').map_while(|number| number.parse().ok());
        let major = numbers.next().ok_or("expected a version such as 1.6")?;
        Ok(Self([major, numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)]))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self([major, minor, patch]) = self;
        write!(formatter, "{major}.{minor}.{patch}")
    }
}

impl TryFrom<String> for Version {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

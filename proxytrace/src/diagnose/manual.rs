//! The manual page of each code and cause, and the errors that list the codes.

use std::str::FromStr;

use crate::{
    analysis::{
        faults::{Allowance, BadAllowance},
        verdict::Code,
    },
    text::list,
};

macro_rules! pages {
    ($($name:literal,)*) => {
        /// Each code, then each cause that is no code too.
        const PAGES: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../manual/", $name, ".md"))),)*];
    };
}

pages! {
    "internal-via-proxy",
    "external-direct",
    "proxy-unreachable",
    "proxy-refused",
    "proxy-auth",
    "proxy-scheme",
    "tls-rejected",
    "not-the-proxy",
    "malformed-setting",
    "stale-setting",
    "unknown-setting",
    "missing-setting",
    "shadowed-setting",
    "client-quirk",
}

/// The page of the code or cause with this name, in Markdown.
pub fn page(name: &str) -> Option<&'static str> {
    PAGES.iter().find(|(own, _)| *own == name).map(|(_, text)| *text)
}

/// The names of all codes and causes.
pub fn page_names() -> impl Iterator<Item = &'static str> {
    PAGES.iter().map(|(name, _)| *name)
}

impl Code {
    /// The code's manual page, in Markdown.
    pub fn manual(self) -> &'static str {
        page(self.name()).unwrap_or_default()
    }

    /// The code with this name, or a sentence that lists the codes.
    pub fn named(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(all_codes)
    }
}

fn all_codes() -> String {
    format!("the codes are {}", list(Code::ALL.iter().map(|code| code.name()), Code::ALL.len()))
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).map_err(|problem| match problem {
            BadAllowance::UnknownCode => all_codes(),
            BadAllowance::Target => "after the colon, give one host, HOST:PORT, .DOMAIN or CIDR".to_owned(),
            BadAllowance::NoTargets(code) => {
                format!("{} has no target: leave out the colon and what follows", code.name())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_has_its_page() {
        for code in Code::ALL {
            assert!(code.manual().starts_with(&format!("# {}\n", code.name())), "{code:?}");
        }
    }
}

//! The manual page of each code and cause, and the check of a value of `--allow`.

use proxytrace_core::text::list;
use strum::VariantNames;

use crate::analysis::{
    faults::{AllowError, AllowedCode},
    gaps::Gap,
    outcome::GapAllowance,
    verdict::Code,
};

macro_rules! pages {
    ($($name:literal,)*) => {
        /// Each code, then each cause that is not also a code, then the one page of all gaps.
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
    "client-defect",
    "tls-rejected",
    "tunnel-cut",
    "not-the-proxy",
    "unexplained-failure",
    "malformed-setting",
    "stale-setting",
    "unexpected-proxy",
    "unknown-setting",
    "untrusted-authority",
    "missing-setting",
    "shadowed-setting",
    "client-quirk",
    "gaps",
}

/// The page of the code, cause or gap with this name, in Markdown.
pub fn page(name: &str) -> Option<&'static str> {
    if let Some((_, text)) = PAGES.iter().find(|(title, _)| *title == name) {
        return Some(text);
    }
    if Gap::VARIANTS.contains(&name) { page("gaps") } else { None }
}

/// The names of all codes and causes.
pub fn page_names() -> impl Iterator<Item = &'static str> {
    PAGES.iter().map(|(name, _)| *name)
}

fn all_codes() -> String {
    format!("the codes are {}", list(Code::ALL.iter().map(|code| code.name()), Code::ALL.len()))
}

fn takes_no_target(name: &str) -> String {
    format!("{name} has no target: leave out the colon and what follows")
}

/// Checks a value of `--allow`, and returns it in the form that a trace stores.
pub fn parse_allowance(text: &str) -> Result<String, String> {
    if let Some(allowance) = GapAllowance::parse(text) {
        return match text.split_once(':') {
            Some((name, _)) if !Gap::has_subject(name) => Err(takes_no_target(name)),
            Some((_, "")) => Err("after the colon, give what the gap names".to_owned()),
            _ => Ok(allowance.to_safe_string()),
        };
    }
    match AllowedCode::parse(text) {
        Ok(allowance) => Ok(allowance.to_safe_string()),
        Err(AllowError::UnknownCode) => {
            Err(format!("{}; the gaps are {}", all_codes(), list(Gap::VARIANTS, Gap::VARIANTS.len())))
        }
        Err(AllowError::InvalidTarget) => Err("after the colon, give one host, HOST:PORT, .DOMAIN or CIDR".to_owned()),
        Err(AllowError::NoTargets(code)) => Err(takes_no_target(code.name())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gap_is_explained() {
        for name in Gap::VARIANTS {
            assert!(page(name).is_some());
            assert!(page("gaps").unwrap().contains(&format!("| `{name}` |")), "add {name} to manual/gaps.md");
        }
    }

    #[test]
    fn every_code_has_its_page() {
        for code in Code::ALL {
            assert!(page(code.name()).unwrap().starts_with(&format!("# {}\n", code.name())), "{code:?}");
        }
    }
}

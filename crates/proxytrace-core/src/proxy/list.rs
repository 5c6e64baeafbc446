//! `NO_PROXY` as its writer meant it. How each client reads it is in `dialect`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::login;
pub use super::login::MASK;
use crate::{
    target::{Host, Target, is_within},
    text::distinct,
};

/// The text before a comment, another assignment or the next line, which an unclosed quote or
/// a reader without comments takes into a value.
pub(super) fn before_overrun(raw: &str) -> &str {
    let starts_overrun = |(index, c): &(usize, char)| {
        let rest = &raw[index + c.len_utf8()..];
        let name =
            rest.bytes().take(256).take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count();
        let is_assignment = name > 0 && rest[name..].starts_with('=');
        // A list folded after a comma goes on; after anything else, the next line is not the list.
        let is_new_line = *c == '\n' && !rest.is_empty() && !raw[..*index].ends_with(',');
        is_new_line || (c.is_whitespace() || *c == ';') && (is_assignment || rest.starts_with('#'))
    };
    &raw[..raw.char_indices().find(starts_overrun).map_or(raw.len(), |(index, _)| index)]
}

/// Masks what cannot be a list: credentials and paths of URLs, assignments, comments.
pub(super) fn mask(raw: &str) -> String {
    let raw = &*login::mask_in_list(raw);
    let kept = before_overrun(raw);
    let (kept, is_cut) = kept.split_once('#').map_or((kept, kept.len() < raw.len()), |(before, _)| (before, true));
    let mask_entry = |entry: &str| {
        let (scheme, rest) = entry.split_once("://").filter(|(scheme, _)| !scheme.contains(':')).unwrap_or(("", entry));
        let prefix = &entry[..entry.len() - rest.len()];
        let (credentials, rest) = rest.rsplit_once('@').map_or(("", rest), |(_, after)| ("***@", after));
        let is_stop = |(index, c): &(usize, char)| match c {
            '/' => !scheme.is_empty() || !ends_range(&rest[..*index], &rest[index + 1..]),
            _ => matches!(c, '=' | '?'),
        };
        let stop = rest.char_indices().find(is_stop).map(|(index, _)| index);
        let is_cut_url =
            !scheme.is_empty() && Target::from_authority(rest[..stop.unwrap_or(rest.len())].trim()).is_none();
        match stop.filter(|stop| stop + 1 < rest.len()) {
            _ if is_cut_url => format!("{prefix}{MASK}"),
            Some(stop) => format!("{prefix}{credentials}{}{MASK}", &rest[..=stop]),
            None => format!("{prefix}{credentials}{rest}"),
        }
    };
    let text = kept.split(',').map(mask_entry).collect::<Vec<_>>().join(",");
    if is_cut { text + " ***" } else { text }
}

/// Whether the slash between these two starts a prefix length or a netmask, and not a path.
fn ends_range(before: &str, after: &str) -> bool {
    let word = after.split(|c: char| is_separator(c) || ":]".contains(c)).next().unwrap_or_default();
    let is_length = word.len() <= 3 && word.chars().all(|c| c.is_ascii_digit());
    let is_netmask = word.starts_with("255.") && word.parse::<IpAddr>().is_ok();
    let is_expanded_later = word.starts_with('$') && before.ends_with(|c: char| c.is_ascii_digit() || "})".contains(c));
    let rest = after[word.len()..].split(is_separator).next().unwrap_or_default();
    let has_only_port = rest.len() <= 6 && rest.chars().all(|c| c.is_ascii_digit() || ":]".contains(c));
    (is_length || is_netmask || is_expanded_later) && has_only_port
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;|\"'“”\\".contains(c)
}

/// What is wrong with the way a list is written, if anything.
pub fn problem(list: &str) -> Option<&'static str> {
    let entries = || list.split(',').map(str::trim);
    let is_bad_range = |entry: &str| entry.contains('/') && entry.parse::<IpNet>().is_err();
    let checks = [
        (list.starts_with("['") || list.starts_with("[\""), "is a printed list, not names and commas"),
        (list.contains(['"', '\'', '“', '”']), "has quotes inside its value"),
        (list.contains('\r'), "has a carriage return in it"),
        (list.contains('$'), "holds a $ that nothing expanded"),
        (list.contains("://"), "has a URL where a host should be"),
        (list.contains([';', '|']), "is not separated by commas"),
        (list.contains("/***"), "has a path after a host, which no client matches"),
        (list.contains(MASK), "runs on into a comment or another setting"),
        (entries().any(|entry| entry.contains(' ')), "is separated by spaces, not commas"),
        (
            entries().any(|entry| address_pattern(entry).is_some()),
            "has an address pattern, which no client understands",
        ),
        (
            entries().any(|entry| entry.len() > 1 && entry.starts_with('*') && !entry.starts_with("*.")),
            "has a wildcard that no client understands",
        ),
        (entries().any(is_bad_range), "has a range that is not valid CIDR"),
    ];
    checks.into_iter().find_map(|(present, problem)| present.then_some(problem))
}

/// A problem after which nobody can tell what the list was meant to cover.
pub fn hides_entries(list: &str) -> Option<&'static str> {
    let is_hidden = list.starts_with("['") || list.starts_with("[\"") || list.contains('$');
    if is_hidden { problem(list) } else { None }
}

/// The entries that the writer meant, each in a form that is safe to suggest.
pub fn intended(list: &str) -> Vec<String> {
    distinct(repaired_words(list).into_iter().map(|(repaired, _)| repaired))
}

/// Each word of the list that can be made an entry: that entry, and the word as it is written.
fn repaired_words(list: &str) -> Vec<(String, String)> {
    if let Some(joined) = unprint(list) {
        return repaired_words(&joined);
    }
    list.split(is_separator).filter_map(|word| Some((repair(word)?, word.to_owned()))).collect()
}

/// The words that are meant for something, and cannot be made an entry.
pub fn not_understood(list: &str) -> Vec<&str> {
    let is_own_name = |word: &str| word.trim_matches(['$', '{', '}']).eq_ignore_ascii_case("no_proxy");
    let words = list.split(is_separator).filter(|word| word.contains(char::is_alphanumeric));
    distinct(words.filter(|word| repair(word).is_none() && !is_own_name(word)))
}

/// The text behind a printed list of its characters, `['a', 'b']`.
pub fn unprint(list: &str) -> Option<String> {
    let quoted: Vec<&str> = list.strip_prefix("['")?.split('\'').step_by(2).collect();
    let quoted = &quoted[..quoted.len() - usize::from(quoted.last() == Some(&""))];
    (quoted.iter().all(|item| item.len() == 1) && quoted.first() != Some(&"[")).then(|| quoted.concat())
}

fn repair(word: &str) -> Option<String> {
    if let Some((_, rest)) = word.split_once("://") {
        let host = Target::from_authority(rest.split('/').next()?)?.host;
        return host.is_plain().then(|| repair(&host.to_string()))?;
    }
    if let Some(range) = address_pattern(word) {
        return Some(range.to_string());
    }
    if let Some((address, mask)) = word.split_once('/')
        && let (Ok(address), Ok(mask)) = (address.parse(), mask.parse())
    {
        return IpNet::with_netmask(address, mask).ok().map(|range| range.to_string());
    }
    let bare = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
    let bare = bare.or(word.strip_prefix('*').filter(|rest| !rest.is_empty() && !rest.starts_with('.')));
    if let Some(bare) = bare {
        return (!bare.starts_with(['[', '*'])).then(|| repair(bare))?;
    }
    let is_entry = word.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:/[]*".contains(c))
        && (word == "*" || word.contains(|c: char| c.is_ascii_alphanumeric()))
        && !word.contains(MASK)
        && (!word.contains('/') || word.parse::<IpNet>().is_ok());
    is_entry.then(|| word.to_owned())
}

/// The range meant by `10.*`, `192.168.*.*` or `10.96.`.
fn address_pattern(entry: &str) -> Option<IpNet> {
    let fixed = entry.trim_end_matches(['*', '.']);
    let octets: Vec<u8> = fixed.split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    if fixed.len() == entry.len() || octets.len() > 3 {
        return None;
    }
    let mut address = [0; 4];
    address[..octets.len()].copy_from_slice(&octets);
    IpNet::new(IpAddr::from(address), octets.len() as u8 * 8).ok()
}

/// An entry, and what someone who wrote it would expect it to cover.
#[derive(Clone, Debug)]
pub struct Entry {
    pub text: String,
    meaning: Meaning,
    /// Set where `text` is a repair of what the list has.
    written: Option<String>,
}

#[derive(Clone, Debug)]
enum Meaning {
    Range(IpNet),
    Domain(String),
    Everything,
    Nothing,
}

impl Entry {
    /// Reads one well-formed entry.
    pub fn new(text: &str) -> Self {
        let host = || Some(Target::from_authority(text.trim_start_matches(['*', '.']))?.host);
        let meaning = match (text.parse(), host()) {
            (Ok(range), _) => Meaning::Range(range),
            (_, Some(Host::Address(address))) => Meaning::Range(address.into()),
            (_, Some(host)) => Meaning::Domain(host.name().unwrap_or_default().to_owned()),
            _ if text == "*" => Meaning::Everything,
            _ => Meaning::Nothing,
        };
        Self { text: text.to_owned(), meaning, written: None }
    }

    /// The entries that the writer of `list` meant, each once.
    pub fn all(list: &str) -> Vec<Self> {
        let mut seen = foldhash::HashSet::default();
        let mut entries = Vec::new();
        for (repaired, written) in repaired_words(list) {
            let written = Some(written).filter(|written| *written != repaired);
            if seen.insert(repaired.clone()) {
                entries.push(Self { written, ..Self::new(&repaired) });
            }
        }
        entries
    }

    /// The entry as its list has it, which is what a message must quote.
    pub fn written(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.text)
    }

    /// Whether it is meant to exempt this host, on any port.
    pub fn covers(&self, host: &Host) -> bool {
        match &self.meaning {
            Meaning::Range(range) => host.address().is_some_and(|address| range.contains(&address)),
            Meaning::Domain(domain) => host.name().is_some_and(|name| is_within(name, domain)),
            Meaning::Everything => true,
            Meaning::Nothing => false,
        }
    }

    /// The one port that it is limited to.
    pub fn port(&self) -> Option<u16> {
        Target::from_authority(&self.text)?.port
    }

    /// Whether it is meant to exempt this host on this port.
    pub fn covers_target(&self, target: &Target) -> bool {
        self.covers(&target.host) && self.port().zip(target.port).is_none_or(|(listed, port)| listed == port)
    }

    /// Its network, if it is one.
    pub fn range(&self) -> Option<IpNet> {
        if let Meaning::Range(range) = self.meaning { Some(range) } else { None }
    }

    /// A target that it is meant to cover.
    pub fn example(&self) -> Option<Target> {
        let host = match &self.meaning {
            Meaning::Range(range) => Host::Address(range.hosts().next()?),
            Meaning::Domain(domain) if self.text.starts_with(['*', '.']) => Host::new(&format!("any.{domain}")),
            Meaning::Domain(domain) => Host::new(domain),
            Meaning::Everything | Meaning::Nothing => return None,
        };
        Some(Target { host, port: self.port() })
    }
}

/// The first entry of `list` that is meant to cover `target`.
pub fn meant_for(list: &str, target: &Target) -> Option<String> {
    intended(list).into_iter().find(|text| Entry::new(text).covers_target(target))
}

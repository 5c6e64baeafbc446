//! Values that cannot be what their writer meant, and that only a person can correct.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    list::before_overrun,
    login::{self, MASK},
    url::{ProxyScheme, ProxyUrl},
};

/// What templates and scripts print for a value that is not set.
const WORDS: [&str; 10] = ["none", "null", "nil", "undefined", "false", "true", "off", "no", "yes", "direct"];
/// A list that was copied from Windows or a browser has these, and they are no placeholders.
const BROWSER_ENTRIES: [&str; 2] = ["<local>", "<-loopback>"];

/// How a value is garbled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Garble {
    OtherLines,
    OtherSetting,
    Placeholder,
    DollarInPassword,
    Script,
    Scheme,
    Path,
    Address,
    Word,
}

impl Garble {
    /// Judges a list before it is masked.
    pub(super) fn of_list(raw: &str) -> Option<Self> {
        let raw = login::mask_in_list(raw);
        let kept = before_overrun(&raw);
        if is_placeholder(kept) || is_secret_reference(kept) {
            return Some(Self::Placeholder);
        }
        Self::of_overrun(&raw[kept.len()..])
    }

    /// Judges a URL before it is masked.
    pub(super) fn of_url(raw: &str, masked: &str) -> Option<Self> {
        let kept = before_overrun(raw);
        let overrun = &raw[kept.len()..];
        if login::is_cut(kept, overrun) {
            return None;
        }
        let address = kept.rsplit('@').next().unwrap_or(kept);
        if is_placeholder(address) {
            return Some(Self::Placeholder);
        }
        Self::of_overrun(overrun).or_else(|| Self::of_address(address, masked))
    }

    /// A comment that ran into a value is left to the edit, which keeps it.
    fn of_overrun(overrun: &str) -> Option<Self> {
        if overrun.trim_end().contains('\n') {
            return Some(Self::OtherLines);
        }
        let text = overrun.trim_start_matches(';').trim();
        if text.is_empty() || text.starts_with('#') { None } else { Some(Self::OtherSetting) }
    }

    fn of_address(address: &str, masked: &str) -> Option<Self> {
        let url = ProxyUrl::parse(masked, &[]);
        let target = url.target?;
        let name = target.host.name().unwrap_or_default();
        let path = address.split('?').next().unwrap_or(address).trim_end().to_ascii_lowercase();
        // curl takes the path of a SOCKS proxy for a Unix socket.
        let has_path = masked.ends_with(&format!("/{MASK}")) && !matches!(url.scheme, Some(ProxyScheme::Socks(_)));
        if has_path && (path.ends_with(".pac") || path.ends_with("/wpad.dat")) {
            return Some(Self::Script);
        }
        if has_path && target.port.is_none() {
            return Some(if name.starts_with("htt") && !name.contains('.') { Self::Scheme } else { Self::Path });
        }
        let ends_in_number = name.rsplit_once('.').is_some_and(|(_, last)| last.parse::<u32>().is_ok());
        if ends_in_number {
            return Some(Self::Address);
        }
        if WORDS.iter().any(|word| name.eq_ignore_ascii_case(word)) { Some(Self::Word) } else { None }
    }

    /// Whether a new value would destroy text that has a meaning of its own.
    pub fn holds_other_text(self) -> bool {
        matches!(self, Self::OtherLines | Self::OtherSetting | Self::Placeholder)
    }

    /// Whether the host and port that a client finds in the URL are not those of a proxy.
    pub fn spoils_address(self) -> bool {
        matches!(self, Self::Script | Self::Scheme | Self::Path | Self::Address | Self::Word)
    }

    /// What is wrong, in words that follow the variable's name.
    pub fn problem(self) -> &'static str {
        match self {
            Self::OtherLines => "takes in the lines after it, as a quote that is not closed on its line does",
            Self::OtherSetting => "has another assignment inside its value",
            Self::Placeholder => "holds a placeholder or encrypted text, and the program gets just that text",
            Self::DollarInPassword => "has a $ in its password, which the shell expands",
            Self::Script => "names a PAC script, and clients take its server for the proxy",
            Self::Scheme => "has a misspelt scheme, which clients take for the host",
            Self::Path => "has no port after its host, and clients ignore what follows the slash",
            Self::Address => "has a host that ends in a number and is no address",
            Self::Word => "is a word that clients take for the name of a host",
        }
    }

    /// What a person must do.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::OtherLines => "end the value on its own line, and close its quote there",
            Self::OtherSetting => "give each assignment a line of its own",
            Self::Placeholder => "have the tool that writes it fill in or decrypt the value",
            Self::DollarInPassword => "write each $ in the password as %24",
            Self::Script => "use the HOST:PORT that the script returns, as http://HOST:PORT",
            Self::Scheme | Self::Path | Self::Address => "write it as http://HOST:PORT",
            Self::Word => "give it the proxy's URL, or remove it",
        }
    }
}

/// Whether it has a template's brackets, which no host has. `${NAME}` is left to the file's reader.
fn is_placeholder(text: &str) -> bool {
    let entries = text.split([',', ';', '|']).map(str::trim);
    entries.filter(|entry| !BROWSER_ENTRIES.contains(entry)).any(|entry| {
        let has_brace = entry.match_indices('{').any(|(index, _)| !entry[..index].ends_with('$'));
        let is_token = entry.starts_with("__") && entry.ends_with("__");
        has_brace || is_token || entry.contains('<') || entry.contains("((") || entry.contains("ENC[")
    })
}

/// Whether a list is such as `ref+vault://…` or `op://…`.
fn is_secret_reference(list: &str) -> bool {
    let Some((scheme, _)) = list.split_once("://") else { return false };
    let is_scheme = scheme.chars().all(|c| c.is_ascii_lowercase() || c == '+');
    is_scheme && !["http", "https", "ftp"].contains(&scheme)
}

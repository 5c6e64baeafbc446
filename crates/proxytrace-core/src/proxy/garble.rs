//! Values that cannot be what their writer meant, and that only a person can correct.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    login::{self, MASK, after_login},
    overrun::before_overrun,
    placeholder::{has_secret_store_scheme, has_template_brackets},
    url::{ProxyScheme, ProxyUrl},
};

/// What templates and scripts print for a value that is not set.
const UNSET_WORDS: [&str; 10] = ["none", "null", "nil", "undefined", "false", "true", "off", "no", "yes", "direct"];

/// The way in which a value cannot be what its writer meant.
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
    /// How a list is garbled, if it is. `raw` is the value before masking.
    pub(super) fn of_list(raw: &str) -> Option<Self> {
        let raw = login::mask_in_list(raw);
        let kept = before_overrun(&raw);
        if has_template_brackets(kept) || has_secret_store_scheme(kept) {
            return Some(Self::Placeholder);
        }
        Self::of_overrun(&raw[kept.len()..])
    }

    /// How a proxy's URL is garbled, if it is. `raw` and `masked` are the value before and after masking.
    pub(super) fn of_url(raw: &str, masked: &str) -> Option<Self> {
        let kept = before_overrun(raw);
        let overrun = &raw[kept.len()..];
        if login::is_cut(kept, overrun) {
            return None;
        }
        let address = after_login(kept);
        if has_template_brackets(address) {
            return Some(Self::Placeholder);
        }
        Self::of_overrun(overrun).or_else(|| Self::of_address(address, masked))
    }

    /// A comment that ran into a value does not count, because an edit can keep the comment.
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
        if UNSET_WORDS.iter().any(|word| name.eq_ignore_ascii_case(word)) { Some(Self::Word) } else { None }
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

    /// What a person must do to correct the value.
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

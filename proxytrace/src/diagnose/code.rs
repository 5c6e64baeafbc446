//! The finding codes, each with its manual page.

use serde::Serialize;

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// In Markdown.
            pub fn manual(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("../../manual/", $name, ".md")),)*
                }
            }
        }
    };
}

codes! {
    InternalViaProxy = "internal-via-proxy",
    ExternalDirect = "external-direct",
    ProxyUnreachable = "proxy-unreachable",
    ProxyRefused = "proxy-refused",
    ProxyAuth = "proxy-auth",
    ProxyScheme = "proxy-scheme",
    TlsRejected = "tls-rejected",
    NotTheProxy = "not-the-proxy",
    MalformedSetting = "malformed-setting",
}

impl Code {
    pub fn named(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(|| {
            format!("the codes are {}", crate::text::list(Self::ALL.iter().map(|code| code.name()), Self::ALL.len()))
        })
    }
}

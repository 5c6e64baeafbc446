//! The login schemes that a proxy offers in a 407.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basics::is_default;
use crate::{
    dialect::{Client, LoginSupport},
    text::list,
};

/// The schemes that a 407 names. Nothing else of a challenge is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoginOffer {
    /// Each scheme once, in the proxy's order.
    pub schemes: Vec<LoginScheme>,
    /// The proxy may take other schemes too. The head was cut short or malformed, or it was a later step of a login.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
}

/// A scheme of `Proxy-Authenticate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoginScheme {
    Basic,
    Bearer,
    Digest,
    Kerberos,
    Negotiate,
    Ntlm,
    /// Any other scheme. Its name is not kept, because a peer may put a secret there.
    #[serde(other)]
    Other,
}

impl LoginScheme {
    const KNOWN: [Self; 6] = [Self::Basic, Self::Bearer, Self::Digest, Self::Kerberos, Self::Negotiate, Self::Ntlm];

    pub fn from_name(name: &str) -> Self {
        Self::KNOWN.into_iter().find(|scheme| scheme.name().eq_ignore_ascii_case(name)).unwrap_or(Self::Other)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Basic => "Basic",
            Self::Bearer => "Bearer",
            Self::Digest => "Digest",
            Self::Kerberos => "Kerberos",
            Self::Negotiate => "Negotiate",
            Self::Ntlm => "NTLM",
            Self::Other => "an unknown scheme",
        }
    }
}

impl LoginOffer {
    pub fn has(&self, scheme: LoginScheme) -> bool {
        self.schemes.contains(&scheme)
    }

    /// Whether it is certain that the proxy does not take Basic, the only scheme that every client speaks.
    pub fn lacks_basic(&self) -> bool {
        !self.partial && !self.schemes.is_empty() && !self.has(LoginScheme::Basic)
    }

    /// How the client comes to speak an offered scheme other than Basic. `None` if it speaks none, or is not known.
    pub fn support_in(&self, client: Option<Client>) -> Option<&'static LoginSupport> {
        let spoken = [LoginScheme::Negotiate, LoginScheme::Ntlm, LoginScheme::Digest];
        if spoken.into_iter().any(|scheme| self.has(scheme)) { client?.login_support() } else { None }
    }

    /// Whether a user and a password in the proxy's URL are no cure for this client.
    ///
    /// NTLM and Negotiate take a domain's account or a ticket, which belong in one relay and not in each program's URL.
    pub fn rules_out_password(&self, client: Option<Client>) -> bool {
        let answers_digest = self.has(LoginScheme::Digest) && self.support_in(client) == Some(&LoginSupport::Automatic);
        self.lacks_basic() && !answers_digest
    }

    /// Whether this offer tells nothing that an earlier one does not.
    pub fn is_part_of(&self, earlier: &Self) -> bool {
        self.partial && self.schemes.iter().all(|scheme| earlier.has(*scheme))
    }

    /// Such as `Negotiate and NTLM`.
    pub fn names(&self) -> String {
        list(self.schemes.iter().map(|scheme| scheme.name()), LoginScheme::KNOWN.len())
    }
}

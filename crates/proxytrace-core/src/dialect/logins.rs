//! Which clients can log in to a proxy with another scheme than Basic.

use super::client::Client;

/// What it takes for a client to answer a challenge other than Basic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoginSupport {
    /// It chooses among the offered schemes, once it has a login.
    Automatic,
    /// It must be given this.
    Needs(&'static str),
}

impl Client {
    /// How the client comes to speak Negotiate, NTLM and Digest. `None` if it speaks only Basic.
    pub fn login_support(self) -> Option<LoginSupport> {
        match self {
            // The defaults of git's `http.proxyAuthMethod` and dnf's `proxy_auth_method` allow any scheme.
            Self::Git | Self::Dnf => Some(LoginSupport::Automatic),
            Self::Curl | Self::Curl785 | Self::Curl788 | Self::Curl8 => Some(LoginSupport::Needs("--proxy-anyauth")),
            Self::Java => Some(LoginSupport::Needs("an Authenticator in its code")),
            _ => None,
        }
    }
}

//! The URL of `--proxy`, and its password.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::{
    cli::output::complain,
    diagnose::Severity,
    proxy::{ProxyUrl, Variable},
};

const PASSWORD_VARIABLE: &str = "PROXYTRACE_PASSWORD";
/// What no URL and no file's reader gives a meaning.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const HELP: &str = "help: write it as http://HOST:PORT, or as http://USER@HOST:PORT to be asked for the password";

pub struct NewProxy {
    /// Without the login.
    pub url: ProxyUrl,
    /// Percent-encoded.
    login: Option<String>,
}

impl NewProxy {
    /// A plan that is only shown needs no password.
    pub fn new(text: &str, needs_password: bool) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let plain = format!("{scheme}://{}", address.trim_end_matches('/'));
        // The text is not echoed: it may hold a password.
        let url = Variable::new("https_proxy", &plain).and_then(|variable| variable.url());
        let Some(url) = url.filter(|url| url.tidy(None).is_some_and(|tidy| tidy.eq_ignore_ascii_case(&plain))) else {
            bail!("--proxy is not the URL of a proxy\n{HELP}");
        };
        let port = url.target.as_ref().and_then(|target| target.port).filter(|port| *port > 0);
        ensure!(port.is_some(), "--proxy has no port, and clients differ in the one that they assume\n{HELP}");
        Ok(Self { url, login: login.map(|login| encoded_login(login, needs_password)).transpose()? })
    }

    /// The value with the login, if it is this proxy's URL.
    pub fn with_login(&self, value: &str) -> String {
        match (&self.login, value.split_once("://")) {
            (Some(login), Some((scheme, address))) => format!("{scheme}://{login}@{address}"),
            _ => value.to_owned(),
        }
    }
}

fn encoded_login(login: &str, needs_password: bool) -> Result<String> {
    let (user, given) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
    ensure!(!user.is_empty(), "--proxy has an @ and no user\n{HELP}");
    let password: Vec<u8> = match (given, std::env::var_os(PASSWORD_VARIABLE)) {
        (Some(given), _) => {
            let advice = format!("help: leave it out to be asked, or set {PASSWORD_VARIABLE}");
            complain(Severity::Warning, &format!("every user can see a password on a command line\n{advice}"));
            percent_decode_str(given).collect()
        }
        (None, Some(variable)) => variable.into_encoded_bytes(),
        (None, None) if !needs_password => b"PASSWORD".into(),
        (None, None) => rpassword::prompt_password("the proxy's password: ")
            .ok()
            .with_context(|| format!("there is no terminal to ask for the password\nhelp: set {PASSWORD_VARIABLE}"))?
            .into(),
    };
    ensure!(!password.is_empty(), "the password is empty\nhelp: for a proxy without a login, leave out USER@");
    let user: Vec<u8> = percent_decode_str(user).collect();
    Ok(format!("{}:{}", percent_encode(&user, ENCODED), percent_encode(&password, ENCODED)))
}

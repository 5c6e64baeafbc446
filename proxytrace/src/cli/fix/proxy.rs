//! The URL of `--proxy`, its password, and the proxy that it replaces.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use proxytrace_core::{
    event::Assignment,
    proxy::{
        ProxyUrl, Variable,
        login::{PASSWORD_VARIABLE, split_login},
    },
    target::Target,
    text::{list, printable},
};
use proxytrace_judge::{
    analysis::plan::moves::{is_same_proxy, node_proxies},
    diagnose::Severity,
    model::Model,
};

use crate::cli::{
    args::Fix,
    output::{Stream, print_diagnostic},
};

/// Everything is encoded but the characters that have no special meaning in a URL or in a settings file.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const HELP: &str = "help: write it as http://HOST:PORT, or as http://USER@HOST:PORT to be asked for the password";

pub struct NewProxy {
    /// Without the login.
    pub url: ProxyUrl,
    /// Percent-encoded.
    pub login: Option<String>,
}

impl NewProxy {
    pub fn new(text: &str, args: &Fix) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let (login, address) = split_login(rest);
        let plain = format!("{scheme}://{}", address.trim_end_matches('/'));
        // The text is not echoed: it may hold a password.
        let url = Variable::new("https_proxy", &plain).and_then(|variable| variable.url());
        let Some(url) = url.filter(|url| url.corrected(None).is_some_and(|tidy| tidy.eq_ignore_ascii_case(&plain)))
        else {
            bail!("--proxy is not the URL of a proxy\n{HELP}");
        };
        let port = url.target.as_ref().and_then(|target| target.port).filter(|port| *port > 0);
        ensure!(port.is_some(), "--proxy has no port, and clients differ in the one that they assume\n{HELP}");
        Ok(Self { url, login: login.map(|login| encoded_login(login, args)).transpose()? })
    }
}

/// The proxies whose lines move: those of `--from`, or the node's only one, or those that the user picks.
pub fn old_proxies(args: &Fix, audit: &Model, new: &ProxyUrl) -> Result<Vec<Target>> {
    if !args.from.is_empty() {
        return args.from.iter().map(|text| named_proxy(text, audit)).collect();
    }
    let mut proxies = node_proxies(audit);
    proxies.retain(|(target, _)| !new.target.as_ref().is_some_and(|new| is_same_proxy(new, target)));
    if proxies.len() < 2 {
        return Ok(proxies.into_iter().map(|(target, _)| target).collect());
    }
    ask_which_move(args, &proxies)
}

fn ask_which_move(args: &Fix, proxies: &[(Target, &Assignment)]) -> Result<Vec<Target>> {
    let choices: Vec<String> =
        proxies.iter().map(|(target, line)| format!("{target} at {}", line.location())).collect();
    let (first, _) = &proxies[0];
    ensure!(
        !args.yes && std::io::stdin().is_terminal(),
        "the node has several proxies: {}\nhelp: name each one that is to move, as in --from {first}",
        list(&choices, 8)
    );
    let menu: String =
        choices.iter().zip(1..).map(|(choice, number)| format!("  {number}. {}\n", printable(choice))).collect();
    Stream::Stderr.deliver(&format!("the node has several proxies\n{menu}which are to move? [numbers] "))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    let pick = |word: &str| {
        let number: usize = word.parse().ok()?;
        let (target, _) = proxies.get(number.checked_sub(1)?)?;
        Some(target.clone())
    };
    let picked: Option<Vec<Target>> = answer.replace(',', " ").split_whitespace().map(pick).collect();
    picked
        .filter(|picked| !picked.is_empty())
        .context("that is none of the numbers, so nothing was changed\nhelp: answer as in `1 2`, or use --from")
}

fn named_proxy(text: &str, audit: &Model) -> Result<Target> {
    let target = Variable::new("https_proxy", text).and_then(|variable| variable.url()?.target);
    let target = target.context("--from is not the address of a proxy\nhelp: write it as HOST:PORT")?;
    let lines = audit.settings.values().flat_map(|settings| &settings.assignments);
    let mut named = lines.filter_map(|line| line.variable.url()?.target);
    // A script may run again after the move.
    if !named.any(|other| is_same_proxy(&other, &target)) {
        print_diagnostic(
            Severity::Warning,
            &format!("no line names {target}\nhelp: `proxytrace audit --list` shows them all"),
        );
    }
    Ok(target)
}

fn encoded_login(login: &str, args: &Fix) -> Result<String> {
    let (user, given) = login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
    ensure!(!user.is_empty(), "--proxy has an @ and no user\n{HELP}");
    let password: Vec<u8> = match (given, std::env::var_os(PASSWORD_VARIABLE)) {
        (Some(given), _) => {
            let advice = format!("help: leave it out to be asked, or set {PASSWORD_VARIABLE}");
            print_diagnostic(Severity::Warning, &format!("every user can see a password on a command line\n{advice}"));
            percent_decode_str(given).collect()
        }
        (None, Some(variable)) => variable.into_encoded_bytes(),
        // A plan that is only shown needs no password.
        (None, None) if !args.apply => b"PASSWORD".into(),
        (None, None) => rpassword::prompt_password("the proxy's password: ")
            .ok()
            .with_context(|| format!("there is no terminal to ask for the password\nhelp: set {PASSWORD_VARIABLE}"))?
            .into(),
    };
    ensure!(!password.is_empty(), "the password is empty\nhelp: for a proxy without a login, leave out USER@");
    let user: Vec<u8> = percent_decode_str(user).collect();
    Ok(format!("{}:{}", percent_encode(&user, ENCODED), percent_encode(&password, ENCODED)))
}

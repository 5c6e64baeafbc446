//! The words for the login schemes that a proxy offers.

use proxytrace_core::{
    dialect::LoginSupport,
    event::{LoginOffer, LoginScheme},
};

use super::finding::Detail;
use crate::analysis::attempts::Attempt;

/// Such as `only NTLM`.
pub fn offered(attempt: &Attempt) -> String {
    format!("only {}", attempt.login_offer().map(LoginOffer::names).unwrap_or_default())
}

/// What the proxy offered, where the headline does not say so and Basic alone would be the wrong guess.
pub fn detail(attempt: &Attempt) -> Option<Detail> {
    let offer = attempt.login_offer()?;
    let names = offer.names();
    if offer.partial && !offer.has(LoginScheme::Basic) {
        let text = format!(
            "whether the proxy takes Basic: it offers {names}, but its whole offer was not seen; `proxytrace probe` asks for it"
        );
        return Some(Detail::new("unknown", text));
    }
    if offer.schemes == [LoginScheme::Basic] {
        return None;
    }
    Some(Detail::new("seen", format!("the proxy offers {names}")))
}

/// What to do about a missing or rejected password.
pub fn advice_on_password(attempt: &Attempt) -> &'static [&'static str] {
    const CHECK: &str = "check the user name and password, and percent-encode their special characters";
    if !attempt.sent_credentials && attempt.proxy_setting().is_none() {
        return &["give it a login where it is given its proxy, which may be in its own flags or configuration"];
    }
    match attempt.login_offer() {
        Some(offer) if offer.has(LoginScheme::Basic) || !offer.partial => &[CHECK],
        _ => &[CHECK, "most clients speak only Basic: for NTLM or Kerberos, run a relay on the node"],
    }
}

/// What to do about a proxy that offers no scheme which a password in its URL would satisfy.
pub fn advice_on_scheme(attempt: &Attempt) -> Vec<String> {
    let Some(offer) = attempt.login_offer() else { return Vec::new() };
    let mut advice = Vec::new();
    if attempt.proxy.as_ref().is_some_and(|proxy| proxy.host.is_loopback()) {
        advice.push("if this proxy is a relay already, its own login has failed: read its log".to_owned());
    }
    let example = if offer.has(LoginScheme::Ntlm) {
        ", such as cntlm or px"
    } else if offer.has(LoginScheme::Negotiate) {
        ", such as px"
    } else {
        ""
    };
    let switch = if attempt.actor.process.own_network {
        "let it listen on an address that this container can reach, and name that as the proxy"
    } else {
        "then name it as the proxy, with `proxytrace fix --proxy http://127.0.0.1:PORT`"
    };
    advice.push(format!("run a local relay that logs in for its clients{example}; {switch}"));
    advice.push("or ask the proxy's operator to let this node in without a login".to_owned());
    let name = attempt.actor.name();
    match offer.support_in(attempt.client) {
        Some(LoginSupport::Automatic) => {
            advice.push(format!("{name} itself can do without a relay, if it has a domain's login or a ticket"));
        }
        Some(LoginSupport::Needs(what)) => {
            advice.push(format!("{name} itself can do without a relay, with {what} and a valid login"));
        }
        None => {}
    }
    advice
}

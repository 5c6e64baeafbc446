//! Reads the names of the schemes in a 407's `Proxy-Authenticate` headers (RFC 9110, 11.3 and 11.7.1).

use crate::event::{LoginOffer, LoginScheme};

/// What the head offers, or `None` if it names no scheme. The head may be cut off anywhere, or be followed by a body.
pub(super) fn offer(reply: &[u8]) -> Option<LoginOffer> {
    let (headers, is_whole) = unfolded_headers(&String::from_utf8_lossy(reply));
    let mut offer = LoginOffer { schemes: Vec::new(), partial: !is_whole };
    for header in &headers {
        if let Some((name, value)) = header.split_once(':')
            && name.trim().eq_ignore_ascii_case("proxy-authenticate")
        {
            add_challenges(&mut offer, value);
        }
    }
    if offer.schemes.is_empty() { None } else { Some(offer) }
}

/// Each header on one line, and whether the head's end was reached. Clients read on past a malformed header, and
/// join folded lines, where httparse stops.
fn unfolded_headers(reply: &str) -> (Vec<String>, bool) {
    let mut headers: Vec<String> = Vec::new();
    for line in reply.split_inclusive('\n').skip(1) {
        let line = match line.strip_suffix('\n') {
            Some("" | "\r") => return (headers, true),
            Some(whole) => whole.trim_end(),
            // The word at the cut may be the start of a longer one.
            None => line.trim_end_matches(is_token_character),
        };
        match headers.last_mut() {
            Some(previous) if line.starts_with([' ', '\t']) => previous.push_str(line),
            _ => headers.push(line.to_owned()),
        }
    }
    (headers, false)
}

/// Commas separate both the challenges and their parameters. An element starts a challenge unless it is `name=value`.
fn add_challenges(offer: &mut LoginOffer, value: &str) {
    let Some(value) = without_quoted_text(value) else {
        // What follows an open quote cannot be told from a realm.
        offer.partial = true;
        return add_challenges(offer, value.split('"').next().unwrap_or_default());
    };
    for element in value.split(',').map(str::trim) {
        let (name, rest) = split_token(element);
        if rest.starts_with('=') {
            continue;
        }
        // A token after the name is a later step of a login, in which the proxy names only the chosen scheme.
        offer.partial |= !rest.is_empty() && !is_parameter(rest);
        let scheme = LoginScheme::from_name(name);
        if !name.is_empty() && !offer.has(scheme) {
            offer.schemes.push(scheme);
        }
    }
}

/// The value with every quoted string emptied. `None` if a quote is left open.
fn without_quoted_text(value: &str) -> Option<String> {
    let mut kept = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        if character == '"' {
            is_quoted = !is_quoted;
            kept.push(character);
        } else if !is_quoted {
            kept.push(character);
        } else if character == '\\' {
            characters.next();
        }
    }
    if is_quoted { None } else { Some(kept) }
}

/// Whether the text is `name=value`. A token in Base64 has nothing but padding after its `=`.
fn is_parameter(text: &str) -> bool {
    let (_, rest) = split_token(text);
    rest.starts_with('=') && !rest.trim_start_matches('=').is_empty()
}

/// The first word, and what follows it.
fn split_token(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(is_token_character);
    (&text[..text.len() - rest.len()], rest.trim_start())
}

fn is_token_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(headers: &str) -> String {
        format!("HTTP/1.1 407 Log in\n{}\n\n", headers.replace("PA:", "Proxy-Authenticate:")).replace('\n', "\r\n")
    }

    fn offered(reply: &str) -> String {
        match offer(reply.as_bytes()) {
            Some(offer) if offer.partial => format!("at least {}", offer.names()),
            Some(offer) => offer.names(),
            None => "nothing".to_owned(),
        }
    }

    #[test]
    fn challenges_are_read_as_clients_read_them() {
        for (headers, expected) in [
            ("PA: NTLM", "NTLM"),
            ("PA: Negotiate\nVia: a\nproxy-authenticate:ntlm\nPA: NTLM", "Negotiate and NTLM"),
            ("PA: NEGOTIATE,NTLM , ,BASIC realm=\"a\"", "Negotiate, NTLM and Basic"),
            ("PA: Digest realm=\"a, Basic\", qop=\"auth,auth-int\", stale = false, NTLM", "Digest and NTLM"),
            (r#"PA: Digest realm="a\", Basic b\\", NTLM"#, "Digest and NTLM"),
            ("PA: Digest realm=\"é\", basic=1", "Digest"),
            ("PA: NTLM,\n\tBasic realm=a", "NTLM and Basic"),
            ("PA: NTLM\nnot a header\nPA: Basic", "NTLM and Basic"),
            ("PA: NTLM\nWWW-Authenticate: Basic\nX-PA: Basic\n\nPA: Basic", "NTLM"),
            ("PA: hunter2 realm=\"a\"", "an unknown scheme"),
            ("PA: NTLM TlRMTVNTUAACAAAA/w==", "at least NTLM"),
            ("PA: Negotiate oRQwEqADCgEB==", "at least Negotiate"),
            ("PA: NTLM Basic realm=a", "at least NTLM"),
            ("PA: NTLM, Digest realm=\"a, Basic", "at least NTLM and Digest"),
            ("PA:", "nothing"),
            ("Via: a", "nothing"),
        ] {
            assert_eq!(offered(&head(headers)), expected, "{headers}");
            assert_eq!(offered(&head(headers).replace('\r', "")), expected, "{headers}");
        }
    }

    #[test]
    fn a_head_that_is_cut_anywhere_rules_out_no_scheme_and_invents_none() {
        let head = head("PA: Negotiate, Digest realm=\"a, b\", nonce=c\nPA: NTLM");
        let whole = offer(head.as_bytes()).unwrap();
        assert!(whole.lacks_basic());
        for end in 0..head.len() {
            let Some(cut) = offer(&head.as_bytes()[..end]) else { continue };
            assert!(!cut.lacks_basic() && cut.is_part_of(&whole), "{:?}", &head[..end]);
        }
    }
}

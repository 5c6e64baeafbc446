//! The lines that set a failure beside another actor's success, and the advice that follows from what differs.
//!
//! ```text
//! = works: containerd reached the same proxy
//! = differs: web is in its pod's network, and containerd in the node's
//! ```

use proxytrace_core::{dialect::Client, text::list};

use super::{finding::Detail, phrases};
use crate::analysis::{
    attempts::Attempt,
    context::Context,
    faults::{Difference, Neighbour, Obstacle, Refusal, Symptom, differences},
    mistakes::FaultGroup,
};

pub fn details(context: &Context, group: &FaultGroup) -> Vec<Detail> {
    let fault = group.lead();
    let Some(Neighbour { attempt: success, is_later }) = fault.neighbour else { return Vec::new() };
    let failure = fault.attempt;
    let what = match (fault.symptom, &success.proxy) {
        (Symptom::ProxyUnreachable(_), _) => "got an answer from the same proxy".to_owned(),
        (Symptom::ProxyAuth | Symptom::LoginScheme, _) => "was served by the same proxy".to_owned(),
        (_, None) => format!("reached {} without a proxy", phrases::host(context, success)),
        (_, Some(_)) if success.proxy == failure.proxy => {
            format!("reached {} through the same proxy", phrases::host(context, success))
        }
        (_, Some(proxy)) => format!("reached {} through {proxy}", phrases::host(context, success)),
    };
    let when = if is_later { "" } else { ", before the first failure" };
    let names = names(failure, success);
    let mut details = vec![Detail::new("works", format!("{} {what}{when}", names[1]))];
    let differences = differences(failure, success);
    if differences.is_empty() {
        details.push(Detail::new("unknown", "what differs between the two"));
    }
    let described = differences.into_iter().filter_map(|difference| describe(difference, [failure, success], &names));
    details.extend(described.map(|text| Detail::new("differs", text)));
    details
}

/// The names of the two actors, with their places if the programs are called alike.
fn names(failure: &Attempt, success: &Attempt) -> [String; 2] {
    let [own, other] = [failure, success].map(|attempt| phrases::title(attempt.actor));
    if own != other {
        return [own, other];
    }
    let place = phrases::place(success).filter(|place| Some(place) != phrases::place(failure).as_ref());
    ["this one".to_owned(), place.map_or_else(|| format!("the other {other}"), |place| format!("{other} in {place}"))]
}

/// `None` for the route, which the line before has said.
fn describe(difference: Difference, attempts: [&Attempt; 2], [own_name, other_name]: &[String; 2]) -> Option<String> {
    let [failure, success] = attempts;
    let each = |verb: &str, words: &dyn Fn(&Attempt) -> String| {
        format!("{own_name} {verb} {}, and {other_name} {}", words(failure), words(success))
    };
    Some(match difference {
        Difference::Route => return None,
        Difference::TrustStore => format!("{other_name} reads another trust store"),
        Difference::Login if success.sent_credentials => format!("only {other_name} sent a login"),
        Difference::Login => format!("{other_name} sent no login"),
        Difference::NameAgainstAddress => each("asked for", &|attempt| {
            attempt.target.as_ref().map(|target| target.host.to_string()).unwrap_or_default()
        }),
        Difference::PeerAddress => {
            each("dialled", &|attempt| attempt.peer().map(|peer| peer.ip().to_string()).unwrap_or_default())
        }
        Difference::Network if attempts.iter().all(|attempt| attempt.actor.process.own_network) => {
            "each has a network namespace of its own".to_owned()
        }
        Difference::Network => each("is in", &|attempt| {
            if attempt.actor.process.own_network { "a network namespace of its own" } else { "the node's" }.to_owned()
        }),
        Difference::User => each("runs as", &|attempt| format!("uid {}", attempt.actor.process.uid)),
        Difference::Variables => format!("the two have different values of {}", list(other_values(attempts), 4)),
        Difference::Library => {
            let [own, other] = attempts.map(|attempt| attempt.client.map(Client::library_name).unwrap_or_default());
            format!("the HTTP client is {own} here, and {other} there")
        }
    })
}

fn other_values([own, other]: [&Attempt; 2]) -> Vec<String> {
    let [own, other] = [own, other].map(|attempt| &attempt.actor.variables);
    let changed = own
        .iter()
        .chain(other.iter())
        .filter(|variable| !(own.iter().any(|same| same == *variable) && other.iter().any(|same| same == *variable)));
    proxytrace_core::text::distinct(changed.map(|variable| variable.full_name()))
}

/// Whether the neighbour shows that the symptom's usual causes do not hold: the peer runs, and serves this target.
pub fn contradicts_usual_advice(group: &FaultGroup) -> bool {
    let fault = group.lead();
    let Some(neighbour) = fault.neighbour else { return false };
    let is_about_peer = matches!(
        fault.symptom,
        Symptom::ProxyUnreachable(Obstacle::Name | Obstacle::Network)
            | Symptom::ProxyRefused(Refusal::Policy | Refusal::Upstream | Refusal::HangUp | Refusal::Silence)
    );
    // A proxy may go down at any moment, but its rules seldom change.
    let still_holds = neighbour.is_later || fault.symptom == Symptom::ProxyRefused(Refusal::Policy);
    is_about_peer && still_holds && advice(group).is_some()
}

/// What the likeliest difference suggests, where no setting is to blame.
pub fn advice(group: &FaultGroup) -> Option<String> {
    let fault = group.lead();
    let (failure, success) = (fault.attempt, fault.neighbour?.attempt);
    let is_refusal = matches!(fault.symptom, Symptom::ProxyRefused(_));
    let is_dial = matches!(fault.symptom, Symptom::ProxyUnreachable(_) | Symptom::NotTheProxy);
    if group.cause.reason.cause().is_some() || !(is_refusal || is_dial) {
        return None;
    }
    let other = &names(failure, success)[1];
    let is_lookup = failure.answer().is_some();
    let Some(difference) = differences(failure, success).into_iter().next() else {
        return Some(format!("the peer serves {other}, so look for a rule that tells the two programs apart"));
    };
    Some(match difference {
        Difference::Route => match &success.proxy {
            None if failure.actor.process.own_network == success.actor.process.own_network => {
                "the target can be reached without the proxy, so add it to NO_PROXY".to_owned()
            }
            None => return None,
            Some(proxy) => format!("{proxy} serves this target, so ask whether this program should use that proxy"),
        },
        Difference::Login if success.sent_credentials => {
            format!("the proxy may serve this target only after a login: give it one, as {other} has")
        }
        Difference::Login => "the proxy may have stricter rules for this login: ask its operator".to_owned(),
        Difference::NameAgainstAddress => {
            "the proxy's rules tell a name from its address: have the program ask for the form that works".to_owned()
        }
        Difference::PeerAddress => "compare their /etc/hosts and resolvers: one has another address for the name".to_owned(),
        Difference::Network if is_lookup => "compare the resolvers that the two ask, and their /etc/hosts".to_owned(),
        Difference::Network if is_refusal => {
            "the proxy may judge by the source address: ask its operator to treat both alike, or masquerade pods as the node"
                .to_owned()
        }
        Difference::Network => {
            "the peer itself works: check the network policies, routes and masquerading of this network namespace".to_owned()
        }
        Difference::User => "look for a firewall rule that matches the user, with `nft list ruleset`".to_owned(),
        Difference::Library => {
            "the proxy may judge by the User-Agent, or by the request's form: give its operator both programs' names".to_owned()
        }
        Difference::TrustStore | Difference::Variables => return None,
    })
}

//! Seeded properties of the parsers, of redaction and of the model.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use proxytrace_core::{
    dialect::{Client, ClientRoute, Dialect},
    event::{Event, Protocol},
    proxy::{Variable, Variables, list},
    target::Target,
    text, wire,
};
use proxytrace_judge::{
    diagnose::{Code, Severity, diagnose},
    model::Model,
    trace,
};
use proxytrace_sources::settings::{manifest, profile, systemd};

use crate::{settings::Memory, traces::sample};

fn text_of(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop_oneof![9 => select(pieces).prop_map(str::to_owned), 1 => ".{0,3}"], 0..24)
        .prop_map(|pieces| pieces.concat())
}

const FILE: &[&str] = &[
    "NO_PROXY=",
    "http_proxy=",
    "export ",
    "[Service]\n",
    "Environment=",
    "\n",
    "\r\n",
    "\\\n",
    " ",
    "\"",
    "'",
    "$",
    "${",
    "}",
    "$(",
    ")",
    "#",
    "%",
    "a,b",
    "http://u:p@h:1",
    "\u{feff}",
    "spec: ",
    "containers:",
    "- ",
    "env: [",
    "{name: NO_PROXY, value: ",
    "]",
    "&a ",
    "*a",
    ";",
    "<<E",
];
const LIST: &[&str] =
    &[",", " ", ".", "*", "a", "svc", "10.", "10.96.0.1", "/12", ":443", "::1", "[", "]", "'", "http://", "@", ";"];

fn events() -> Vec<Event> {
    sample().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn verdicts(events: Vec<Event>) -> Vec<(Code, String, u64)> {
    let diagnosis = diagnose(&events.into_iter().collect::<Model>());
    let mut verdicts: Vec<_> = diagnosis
        .findings()
        .filter(|finding| finding.severity == Severity::Error)
        .map(|finding| (finding.code, finding.process.name.clone(), finding.count))
        .collect();
    verdicts.sort();
    verdicts
}

/// The descriptions in their order, and the traffic apart.
fn split() -> (Vec<Event>, Vec<Event>) {
    events().into_iter().partition(|event| !matches!(event, Event::Connection(_) | Event::Lookup(_)))
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_place_that_a_settings_parser_gives_is_in_the_file(text in text_of(FILE)) {
        let paths = ["/etc/profile", "/etc/environment", "/etc/default/k3s", "/etc/systemd/system/k3s.service.d/a.conf", "/etc/docker/daemon.json", "/m/a"];
        let files = paths.map(|path| (path, text.as_str()));
        let manifests = manifest::read_all(&Memory(&files), "/m", None).into_iter().flatten().map(|manifest| manifest.settings);
        let units = ["k3s.service", "docker.service"].map(|unit| systemd::read(&Memory(&files), unit, None).settings);
        for settings in manifests.chain(units).chain([profile::read(&Memory(&files), "/root")]) {
            for line in settings.assignments {
                prop_assert!((1..=text.split(['\n', '\r']).count()).contains(&(line.line as usize)) && line.column >= 1);
            }
        }
    }

    #[test]
    fn no_password_survives(scheme in select(&["", "http://", "\"https://", "socks5h://", "htp://"][..]), parts in prop::collection::vec("[ -~]{0,3}", 3), host in select(&["p.example:1", "10.0.0.1:80/", "[::1]:8"][..])) {
        let raw = format!("{scheme}user:{}CANARY{}CANARY{}@{host}", parts[0], parts[1], parts[2]);
        let variable = Variable::new("HTTPS_PROXY", &raw).unwrap();
        let shown = format!("{variable:?} {:?}", variable.url());
        prop_assert!(!shown.to_uppercase().contains("CANARY"), "{raw} gave {shown}");
    }

    #[test]
    fn a_variable_reads_back_from_a_trace_as_itself(name in select(&["NO_PROXY", "http_proxy"][..]), raw in prop_oneof![text_of(LIST), text_of(FILE)]) {
        let variable = Variable::new(name, &raw).unwrap();
        prop_assert_eq!(serde_json::from_str::<Variable>(&serde_json::to_string(&variable).unwrap()).unwrap(), variable);
    }

    #[test]
    fn a_repaired_list_is_safe_to_paste_and_stays_as_it_is(raw in text_of(LIST)) {
        let repaired = list::intended(&raw).join(",");
        prop_assert!(repaired.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_:/[]*".contains(c)));
        prop_assert_eq!(list::intended(&repaired).join(","), repaired);
    }

    #[test]
    fn a_literal_entry_exempts_for_go_whatever_else_is_listed(raw in text_of(LIST), host in select(&["a.svc", "10.96.0.1"][..])) {
        let variables = Variables::from_pairs([("https_proxy", "p:1"), ("no_proxy", &format!("{host},{raw}"))]);
        let url = host.parse().unwrap();
        prop_assert_eq!(Client::GO.decide(&variables, &url).unwrap().route(), ClientRoute::Direct);
        prop_assert!(Dialect::all().all(|dialect| !dialect.explain(&variables, &url).is_empty()));
    }

    #[test]
    fn a_target_reads_back_as_itself(raw in text_of(LIST)) {
        if let Some(target) = Target::from_authority(&raw) {
            prop_assert_eq!(Target::from_authority(&target.to_string()), Some(target));
        }
    }

    #[test]
    fn a_request_cut_anywhere_gives_its_target_or_nothing(path in "[!-~]{0,20}", length in 0_usize..90) {
        let head = format!("GET http://u:CANARY@a.example:81/CANARY{path} HTTP/1.1\r\nAuthorization: CANARY\r\n\r\n");
        if let Some((request, _)) = wire::http::request(&head.as_bytes()[..length.min(head.len())]) {
            // With a second `@`, nothing tells where the password ends.
            let expected = if path.contains('@') && request.target.is_none() { None } else { Some("a.example:81".to_owned()) };
            prop_assert_eq!(request.target.map(|target| target.to_string()), expected);
        }
    }

    #[test]
    fn the_wire_parsers_keep_little_of_any_bytes(start in select(vec![&b"HTTP/1.1 403 "[..], b"CONNECT ", b"\x16\x03\x01", b"\x05\x01\x00\x03", b"\x04\x01", b"\0\x01\x81\x80\0\x01"]), rest in prop::collection::vec(any::<u8>(), 0..600)) {
        let bytes = [start, &rest].concat();
        let hosts = [wire::tls::server_name(&bytes), wire::socks::target(&bytes).map(|target| target.host), wire::dns::question(&bytes).map(|(_, name, _)| name)];
        prop_assert!(hosts.iter().flatten().all(|host| host.to_string().len() <= 254));
        let replies = [wire::http::reply(&bytes, Protocol::Connect, true), wire::socks::reply(&bytes)];
        prop_assert!(replies.iter().flatten().flat_map(|verdict| &verdict.reply).all(|reply| reply.to_string().len() < 120));
        prop_assert!(wire::dns::answer(&bytes).is_none_or(|(_, _, addresses)| addresses.len() < 60));
    }

    #[test]
    fn printed_text_is_inert(raw in "(?s).{0,20}") {
        prop_assert!(!text::printable(&raw).contains(text::is_terminal_control) && !text::shell_word(&raw).contains(text::is_terminal_control));
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_order_of_traffic_changes_no_verdict(traffic in Just(split().1).prop_shuffle()) {
        let (first, later): (Vec<_>, Vec<_>) = traffic.into_iter().partition(|event| !matches!(event, Event::Connection(news) if news.replaces.is_some()));
        prop_assert_eq!(verdicts([split().0, first, later].concat()), verdicts(events()));
    }

    #[test]
    fn missing_events_never_add_to_what_was_sent_to_the_proxy(kept in prop::sample::subsequence(events(), 0..events().len())) {
        let proxied = |events| verdicts(events).iter().filter(|(code, ..)| *code == Code::InternalViaProxy).map(|(.., count)| count).sum::<u64>();
        prop_assert!(proxied(kept) <= proxied(events()));
    }

    #[test]
    fn a_damaged_trace_opens_and_counts_no_more(at in 400..sample().len(), noise in prop::collection::vec(any::<u8>(), 1..30)) {
        let mut bytes = sample().into_bytes();
        bytes.splice(at..at, noise);
        let model = trace::Loader::default().load(&bytes[..], |_, _| {}).unwrap().remove(0).model;
        prop_assert!(model.counts.connections <= events().into_iter().collect::<Model>().counts.connections);
    }
}

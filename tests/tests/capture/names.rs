use proxytrace_lab::{Node, Watch};

fn answers(watch: &Watch) -> Vec<String> {
    let words = |event: serde_json::Value| {
        ["name", "resolver", "answer"].map(|field| event[field].as_str().unwrap().to_owned()).join(" ")
    };
    let mut answers: Vec<_> = watch.events("lookup").into_iter().map(words).collect();
    answers.sort();
    answers
}

#[test]
fn both_questions_on_one_socket_get_their_answers() {
    let node = Node::start();
    let watch = node.watch(
        "getent ahosts dual.corp.example; getent ahosts missing.example; curl -s http://dual.corp.example:3128/",
    );
    let count = |answer: &str| answers(&watch).iter().filter(|seen| *seen == answer).count();
    assert_eq!(
        (count("dual.corp.example 10.20.0.53 resolved"), count("missing.example 10.20.0.53 no-such-name")),
        (4, 2)
    );
    assert!(watch.events("connection").iter().all(|dial| dial["name"] == "dual.corp.example"));
}

#[test]
fn a_resolver_may_be_rewritten_silent_or_without_a_route() {
    let node = Node::start();
    node.sh("dnsmasq -C /dev/null --pid-file= --no-resolv --local=/#/ --port=40053 --listen-address=127.0.0.11 --bind-interfaces
         nft 'add table ip docker; add chain ip docker out { type nat hook output priority -100; }
              add rule ip docker out ip daddr 127.0.0.11 udp dport 53 dnat to 127.0.0.11:40053'
         ip route add unreachable 10.8.0.0/16");
    let watch = node.watch(
        "for resolver in 127.0.0.11 203.0.113.10 10.8.0.53; do
             printf 'nameserver %s\\noptions attempts:1 timeout:2\\n' $resolver >/etc/resolv.conf
             getent ahostsv4 missing.example
         done",
    );
    let mut answers = answers(&watch);
    answers.dedup();
    assert_eq!(
        answers,
        [
            "10.8.0.53 10.8.0.53 no-route",
            "missing.example 127.0.0.11 no-such-name",
            "missing.example 203.0.113.10 unanswered"
        ]
    );
}

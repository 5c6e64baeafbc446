//! `--metrics`, with a real Prometheus and the shipped alert rules.

use proxytrace_lab::{Node, repository};

use crate::files::*;

const SHELL: &str = r#"get() { curl -sm 20 "127.0.0.1:9793$1" "${@:2}"; }
    has() { get /metrics | grep -F -- "$1"; }
    is_health() { [ "$(get /healthz -o /dev/null -w '%{http_code}')" = "$1" ]; }"#;

fn value(metrics: &str, series: &str) -> f64 {
    let line =
        metrics.lines().find_map(|line| line.strip_prefix("proxytrace_")?.strip_prefix(series)?.strip_prefix(' '));
    line.unwrap_or_else(|| panic!("no {series} in\n{metrics}")).parse().unwrap()
}

#[test]
fn an_alert_fires_on_a_fault_and_clears_when_it_is_mended() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let rules = std::fs::read_to_string(repository().join("deploy/alerts.yaml")).unwrap();
    node.write("/tmp/alerts.yaml", rules.replace("for: 2m", "for: 1s"));
    node.write(
        "/tmp/prometheus.yaml",
        "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [alerts.yaml]\n\
         scrape_configs: [{job_name: proxytrace, static_configs: [{targets: ['127.0.0.1:9793']}]}]\n",
    );
    let fired = node.sh(&format!(
        r#"go_as containerd
        pull() {{ in_unit containerd env $(unit_variables {DROP_IN}) containerd get "$@" >/dev/null || true; }}
        query() {{ curl -s 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1"; }}
        holds() {{ query "$1" | grep '"value"'; }}
        watch_start --metrics 127.0.0.1:9793
        prometheus --config.file prometheus.yaml --storage.tsdb.path data --web.listen-address 127.0.0.1:9090 2>log &
        pull https://10.96.0.1
        await holds 'ALERTS{{alertstate="firing"}}'; query ALERTS
        sed -i 's|NO_PROXY=localhost|NO_PROXY={WHOLE_LIST}|' {DROP_IN}
        pull https://registry.k8s.io
        await holds 'absent(ALERTS) and on() proxytrace_hooks_live == 1'
        kill $!; watch_stop"#
    ));
    for label in [r#""alertname":"ProxyFault""#, r#""code":"internal-via-proxy""#, r#""workload":"containerd.service""#]
    {
        assert!(fired.contains(label), "{fired}");
    }
}

#[test]
fn promtool_accepts_the_rules_and_their_tests() {
    for arguments in
        [["check", "rules", "deploy/alerts.yaml"], ["test", "rules", "tests/data/prometheus/alerts-test.yaml"]]
    {
        let output = std::process::Command::new("promtool").args(arguments).current_dir(repository()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}

#[test]
fn the_metrics_count_what_happened_and_hold_no_secret() {
    let node = Node::start();
    let metrics = node.sh(&format!(
        r#"{SHELL}
        ask() {{ HTTPS_PROXY=$1 curl -sko /dev/null https://$2 || true; }}
        ln -s /usr/bin/curl '/tmp/a"b\c'
        proxytrace -q --metrics :9793 & TRACER=$!; await is_health 200
        for n in 1 2 3; do ask $PROXY registry.k8s.io; done
        ask socks5://10.20.0.2:1080 registry.k8s.io
        HTTPS_PROXY=http://alice:CANARY@10.20.0.2:1 in_unit dead curl -s https://registry.k8s.io || true
        curl -s 127.0.0.1:2 || true
        HTTPS_PROXY=$PROXY '/tmp/a"b\c' -s https://denied.outside.example || true
        for pod in x2k4p q8zvn; do
            in_pod shop/web-7d9f8c6b54-$pod env HTTPS_PROXY=http://bob:CANARY@10.20.0.2:3128 curl -s https://a.b.svc || true
        done
        for code in internal-via-proxy proxy-refused proxy-unreachable; do await has $code; done; await has 'seconds_count 7'; await has deployment/web
        get /metrics | tee metrics; promtool check metrics <metrics; watch_stop || true"#
    ));
    let of_web = r#"{cause="missing-setting",code="internal-via-proxy",namespace="shop",severity="error",workload="deployment/web"}"#;
    let expected = [
        (&format!("findings{of_web}")[..], 1.0),
        (r#"requests_total{outcome="served",route="proxy"}"#, 4.0),
        (r#"requests_total{outcome="denied",route="proxy"}"#, 3.0),
        (r#"requests_total{outcome="refused",route="proxy"}"#, 1.0),
        (r#"proxy_answers_total{status="200"}"#, 3.0),
        (r#"proxy_answers_total{status="403"}"#, 1.0),
        (r#"proxy_answers_total{status="socks-granted"}"#, 1.0),
        ("proxy_answer_seconds_count", 7.0),
        ("lost_events_total", 0.0),
        ("hooks_live", 1.0),
    ];
    for (series, count) in expected {
        assert_eq!(value(&metrics, series), count, "{series}");
    }
    assert!(value(&metrics, r#"requests_total{outcome="refused",route="direct"}"#) >= 1.0);
    assert!(metrics.contains(r#"workload="a\"b\\c""#) && metrics.contains(r#"workload="dead.service""#), "{metrics}");
    assert!(!metrics.contains("CANARY") && !metrics.contains("alice"));
}

#[test]
fn nothing_listens_without_the_flag_and_a_taken_port_is_named() {
    let node = Node::start();
    assert_eq!(node.sh("watch_start -w folder --keep 1M; ss -Hltux; watch_stop"), "");
    let second = node.run("watch_start --metrics localhost:9793; proxytrace --metrics '[127.0.0.1]:9793' -w trace");
    assert!(second.status == 2 && second.stderr.contains("cannot listen on 127.0.0.1:9793"), "{second:?}");
    assert!(!node.path("/tmp/trace").exists());
    assert!(node.run("proxytrace --metrics 9793").stderr.contains("write ADDRESS:PORT"));
}

#[test]
fn rude_clients_keep_out_neither_a_scraper_nor_a_finding() {
    let node = Node::start();
    let output = node.sh(&format!(
        r#"{SHELL}
        watch_start --metrics 127.0.0.1:9793; keep odd be_rude 9793
        HTTPS_PROXY=$PROXY curl -s https://a.b.svc || true
        await grep -q internal-via-proxy out; await has internal-via-proxy
        for request in /healthz /other '/metrics -X POST'; do get $request -o /dev/null -w '%{{http_code}} '; done
        ls /proc/$TRACER/fd | wc -l; watch_stop || (($? == 1))"#
    ));
    let descriptors: u32 = output.strip_prefix("200 404 405 ").expect(&output).trim().parse().unwrap();
    assert!(descriptors < 128, "{descriptors}");
}

#[test]
fn health_ends_with_the_hooks() {
    let node = Node::start();
    let output = node.sh(&format!(
        "{SHELL}
        mkdir /sys/fs/cgroup/short; watch_start --metrics 127.0.0.1:9793 --cgroup short; is_health 200
        rmdir /sys/fs/cgroup/short; await is_health 503; get /healthz; has 'hooks_live 0'; watch_stop"
    ));
    assert_eq!(output, "the hooks are no longer attached\nproxytrace_hooks_live 0\n");
}

//! A proxy that a program's own settings name, and failures that no proxy can mend. The programs are the real ones.

use proxytrace_lab::{Node, Watch};

use crate::files::*;

const DEAD: &str = "http://10.20.0.2:3999";
const APT_FILE: &str = "/etc/apt/apt.conf.d/01proxy";
const APT_UPDATE: &str = "mkdir -p /var/lib/apt/lists/partial; apt-get update -o Acquire::Retries=0";

#[track_caller]
fn assert_blames(watch: &Watch, verdict: &str, place: &str) {
    assert_eq!(places(watch.report.only(verdict)).first().map_or("-", String::as_str), place);
}

#[test]
fn apt_sends_https_to_a_cache_that_opens_no_tunnels() {
    let node = Node::start();
    node.sh("odd fake_proxy 3142 403 403 403 >/dev/null 2>&1 & await grep -qi :0c46 /proc/net/tcp");
    node.write(APT_FILE, "// The cache.\nAcquire::http::Proxy \"http://127.0.0.1:3142\";\n");
    node.write("/etc/apt/sources.list", "deb https://mirror.example.com/debian stable main\n");
    let watch = node.watch(APT_UPDATE);
    assert_blames(&watch, "warning proxy-refused - apt-get", &format!("{APT_FILE}:2"));
    assert!(watch.says("Acquire::https::Proxy"));
}

#[test]
fn git_has_a_dead_proxy_while_the_profile_has_the_live_one() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    node.write("/etc/gitconfig", format!("[http]\n\tproxy = {DEAD}\n"));
    let watch = node.watch(&format!(". {PROFILE}; git ls-remote https://www.example.com/a.git"));
    assert_blames(&watch, "error proxy-unreachable - git", "/etc/gitconfig:2");
    assert_eq!(watch.report.edits(), [""; 0]);
}

#[test]
fn a_dead_proxy_is_blamed_on_the_line_of_whichever_file_names_it() {
    let node = Node::start();
    node.sh("go_as snapd");
    let repository = format!("[a]\nname=a\nbaseurl=https://www.example.com/\nproxy={DEAD}\n");
    let state = format!("{{\"data\": {{\"config\": {{\"core\":\n{{\"proxy\": {{\"https\": \"{DEAD}\"}}}}}}}}}}");
    for (path, text, line, program, arguments) in [
        ("/etc/yum.repos.d/a.repo", repository, 4, "dnf", "makecache --releasever=9 --setopt=retries=1"),
        (
            "/etc/pip.conf",
            format!("[global]\nproxy = {DEAD}\n"),
            2,
            "pip",
            "download --retries 0 -i http://www.example.com --trusted-host www.example.com a",
        ),
        ("/root/.npmrc", format!("https-proxy={DEAD}\n"), 1, "npm", "ping --fetch-retries=0 --no-update-notifier"),
        ("/root/.curlrc", format!("proxy = {DEAD}\n"), 1, "curl", "https://www.example.com"),
        ("/etc/wgetrc", format!("https_proxy = {DEAD}\n"), 1, "wget", "-t 1 https://www.example.com"),
        (
            "/root/.kube/config",
            kubeconfig("https://www.example.com", &format!("proxy-url: {DEAD}")),
            7,
            "kubectl",
            "get --raw /a",
        ),
    ] {
        node.write(path, text);
        let watch = node.watch(&format!("{program} {arguments}"));
        assert_blames(&watch, &format!("error proxy-unreachable - {program}"), &format!("{path}:{line}"));
        node.sh(&format!("rm {path}"));
    }
    // The lab has no snapd, so a stand-in dials the proxy that the option names.
    node.write("/var/lib/snapd/state.json", state);
    let watch = node.watch("in_unit snapd snapd get http://10.20.0.2:3999");
    assert_blames(&watch, "error proxy-unreachable - snapd", "/var/lib/snapd/state.json:2");
}

#[test]
fn a_fix_exempts_a_host_in_the_programs_own_terms() {
    let node = Node::start();
    node.sh("serve 10.96.0.9; echo 10.96.0.9 repo.shop.svc >>/etc/hosts");
    node.write("/etc/apt/sources.list", "deb http://repo.shop.svc/debian stable main\n");
    for (path, text, program, script) in [
        (APT_FILE, format!("Acquire::http::Proxy \"{PROXY}\";\n"), "apt-get", APT_UPDATE),
        ("/etc/gitconfig", format!("[http]\nproxy = {PROXY}\n"), "git", "git ls-remote http://repo.shop.svc/a"),
        ("/root/.curlrc", format!("proxy = {PROXY}\n"), "curl", "curl http://repo.shop.svc"),
        (
            "/etc/wgetrc",
            format!("http_proxy = {PROXY}\nno_proxy = localhost\n"),
            "wget",
            "wget -t 1 http://repo.shop.svc",
        ),
    ] {
        node.write(path, text);
        let watch = node.watch(script);
        let finding = watch.report.only(&format!("error internal-via-proxy missing-setting {program}"));
        assert!(places(finding)[0].starts_with(path));
        node.follow(&watch.report);
        let healed = node.watch(script);
        healed.report.assert_healthy();
        assert!(healed.outcomes().contains(&"10.96.0.9:80 connected".to_owned()), "{program}");
        node.sh(&format!("rm {path}"));
    }
}

#[test]
fn java_reads_only_one_list() {
    let node = Node::start();
    compile_java_client(&node);
    node.sh("serve 10.96.0.1; echo 10.96.0.1 kubernetes.default.svc >>/etc/hosts");
    let run = |list: &str| {
        node.watch(&format!(
            "NO_PROXY=.svc java -Dhttps.proxyHost=proxy.corp.example -Dhttps.proxyPort=3128 '-D{list}' \
             -Djavax.net.ssl.keyStorePassword=qzqzqz Get https://kubernetes.default.svc"
        ))
    };
    let watch = run("https.nonProxyHosts=kubernetes.default.svc");
    let edit = &watch.report.only("error internal-via-proxy client-quirk java")["fix"]["edits"][0];
    assert!(watch.says("Java reads only http.nonProxyHosts, and not https.nonProxyHosts or NO_PROXY"));
    assert!(!watch.trace.contains("qzqz"));
    let healed = run(&format!("{}={}", edit["variable"].as_str().unwrap(), edit["value"].as_str().unwrap()));
    healed.report.assert_healthy();
    // It dials direct, and no store has the test server's certificate.
    assert_eq!(healed.outcomes(), ["10.96.0.1:443 tls-aborted"]);
}

#[test]
fn java_takes_its_options_from_a_unit() {
    let node = Node::start();
    compile_java_client(&node);
    let options = "-Xmx64m -Dhttps.proxyHost=10.20.0.2 -Dhttps.proxyPort=3999";
    node.write("/etc/systemd/system/ci.service", drop_in(&[("JAVA_TOOL_OPTIONS", options)]));
    let watch = node.watch(&format!("in_unit ci env JAVA_TOOL_OPTIONS='{options}' java Get https://www.example.com"));
    assert_blames(&watch, "error proxy-unreachable - java", "/etc/systemd/system/ci.service:2");
}

#[test]
fn a_cron_job_gets_nothing_from_the_profile() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    node.write("/etc/pam.d/cron", node.read("/etc/pam.d/sudo"));
    node.write("/etc/cron.d/report", "@reboot root curl -skm 2 https://www.example.com; touch /tmp/done\n");
    let script = "ln -sfn /run /var/run; mkdir -p /var/spool/cron/crontabs; rm -f /tmp/done /run/crond.*
        in_unit cron cron -f & await test -e /tmp/done; kill $(cat /var/run/crond.pid)";
    let watch = node.watch(script);
    assert_blames(&watch, "warning external-direct missing-setting curl", "/etc/cron.d/report:null");
    assert_eq!(watch.report.commands(), [""; 0]);
    node.follow(&watch.report);
    assert_eq!(node.watch(script).outcomes(), ["www.example.com:443 served"]);
}

#[test]
fn suse_gives_a_login_its_sysconfig_only_when_that_is_switched_on() {
    let node = Node::start();
    let file =
        |switch| format!("PROXY_ENABLED=\"{switch}\"\nHTTPS_PROXY=\"{PROXY}\"\nNO_PROXY=\"localhost, 127.0.0.1\"\n");
    node.write("/etc/sysconfig/proxy", file("no"));
    node.audit("").assert_healthy();
    node.write("/etc/sysconfig/proxy", file("yes"));
    let report = node.audit("");
    assert_eq!(places(report.only("warning internal-via-proxy missing-setting shell")), ["/etc/sysconfig/proxy:3"]);
    node.follow(&report);
    node.audit("").assert_healthy();
}

#[test]
fn a_container_has_the_proxies_of_dockers_client() {
    let node = Node::start();
    let config =
        format!("{{\"proxies\": {{\"default\": {{\"httpsProxy\": \"{PROXY}\",\n\"noProxy\": \"localhost\"}}}}}}");
    node.write("/root/.docker/config.json", config);
    let watch = node.watch(
        "in_cgroup system.slice/docker-$(printf %064d 1).scope \
         env {HTTPS_PROXY,https_proxy}=$PROXY {NO_PROXY,no_proxy}=localhost goclient get https://192.168.50.10",
    );
    assert_blames(&watch, "error internal-via-proxy missing-setting goclient", "/root/.docker/config.json:2");
}

#[test]
fn any_evidence_of_a_proxy_counts() {
    let pull = "in_unit containerd containerd get -timeout 1s https://registry.k8s.io";
    for evidence in [
        "mkdir -p /etc/apt; echo \"Acquire::https::Proxy \\\"$PROXY\\\";\" >/etc/apt/apt.conf",
        "keep env https_proxy=$PROXY bash -c 'env -i /usr/local/bin/goclient idle; :'",
        "",
    ] {
        let node = Node::start();
        node.sh(&format!("go_as containerd\n{evidence}"));
        let request = if evidence.is_empty() { "curl -skx $PROXY https://www.example.com;" } else { "" };
        let watch = node.watch(&format!("{request} {pull}"));
        let finding = watch.report.only("error external-direct missing-setting containerd");
        assert_eq!(finding["fix"]["edits"][0]["value"], PROXY);
    }
}

#[test]
fn a_client_that_fails_on_its_value_before_it_dials_is_predicted() {
    let node = Node::start();
    node.write(APT_FILE, "Acquire::http::Proxy \"proxy.corp.example:3128\";\n");
    let report = node.audit("");
    assert_eq!(places(report.only("warning malformed-setting malformed-setting apt")), [format!("{APT_FILE}:1")]);
    node.write("/etc/apt/sources.list", "deb http://mirror.example.com/debian stable main\n");
    assert_eq!(node.watch(APT_UPDATE).outcomes(), [""; 0]);
    node.follow(&report);
    node.audit("").assert_healthy();

    let watch = node.watch("https_proxy=socks5://10.20.0.2:1080 wget https://www.example.com");
    watch.report.only("warning malformed-setting malformed-setting wget");
}

#[test]
fn no_proxy_can_carry_ssh_or_a_database() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    for (script, program, words) in [
        ("GIT_SSH_COMMAND='ssh -o ConnectTimeout=4' git ls-remote ssh://www.example.com:443/a", "ssh", "SSH"),
        ("socat /dev/null TCP:www.example.com:5432,connect-timeout=4", "socat", "a database"),
    ] {
        let watch = node.watch(script);
        watch.report.only(&format!("warning not-the-proxy - {program}"));
        assert!(watch.says(words) && watch.report.edits().is_empty());
    }
}

#[test]
fn a_txt_question_to_an_outside_server_is_beyond_a_proxy() {
    let node = Node::start();
    let watch = node.watch(
        "in_pod cert-manager/controller env HTTPS_PROXY=$PROXY bash -c \
         'goclient get https://www.example.com; python3 -S /run/odd_clients.py ask_txt 203.0.113.53 _acme-challenge.example.com'",
    );
    watch.report.only("warning not-the-proxy - python3");
    assert!(watch.says("the name server 203.0.113.53") && watch.says("a proxy cannot carry DNS"));
    assert_eq!((watch.report.outcome(), watch.report.edits().len()), ("innocent", 0));
}

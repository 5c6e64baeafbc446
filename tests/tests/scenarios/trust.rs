//! Trust stores. What proxytrace says of a store must be what the real client then does behind the inspecting proxy.

use proxytrace_lab::{
    Node, Report,
    inspection::{CORPORATE_CA, INSPECTING},
    unwrapped,
};
use serde_json::Value;

const URL: &str = "https://www.example.com/";
const INSTALL: &str = "cp /root/corp-ca.crt /usr/local/share/ca-certificates/; update-ca-certificates";
const FETCH_IN_NODE: &str = "
    require('http').request({host: 'proxy.corp.example', port: 3130, method: 'CONNECT', path: 'www.example.com:443'})
        .on('connect', (_, socket) => require('tls').connect({socket, servername: 'www.example.com'})
            .on('secureConnect', () => { console.log('connected'); process.exit(0) })
            .on('error', error => { console.log(error.message); process.exit(1) }))
        .end()";
const FETCH_IN_JAVA: &str = r#"
    public class Fetch {
        public static void main(String[] arguments) throws Exception {
            System.setProperty("https.proxyHost", "proxy.corp.example");
            System.setProperty("https.proxyPort", "3130");
            new java.net.URL("https://www.example.com/").openStream();
        }
    }"#;

/// The command with which the installed program of this name goes through the proxy.
fn fetch(program: &str) -> String {
    let command = match program {
        "curl" => format!("curl -sS {URL}"),
        "wget" => format!("wget -nv -t1 -O- {URL}"),
        "git" => format!("git ls-remote {URL}"),
        "helm" => format!("helm get -verify {URL}"),
        "python3" => format!("python3 -S -c 'import urllib.request as u; u.urlopen(\"{URL}\")'"),
        "pip3" => format!("pip3 download --disable-pip-version-check --retries 0 -i {URL} nothing"),
        "npm" => format!("npm ping --fetch-retries 0 --registry {URL}"),
        "node" => "node /opt/fetch.js".to_owned(),
        "java" => "java -Xshare:auto -XX:TieredStopAtLevel=1 /opt/Fetch.java".to_owned(),
        _ => panic!("{program}"),
    };
    format!("https_proxy={INSPECTING} {command}")
}

fn start() -> Node {
    let node = Node::start_with_inspection();
    node.write("/opt/fetch.js", FETCH_IN_NODE);
    node.write("/opt/Fetch.java", FETCH_IN_JAVA);
    // The lab shares /usr with the machine, whose own npmrc may name a bundle.
    node.sh("for file in /usr/{,local/}etc/npmrc; do [ ! -e $file ] || mount --bind /dev/null $file; done
         go_as helm containerd
         mkdir /opt/plain /opt/hashed
         for folder in plain hashed; do cp /root/corp-ca.crt /opt/$folder/ca.pem; done
         openssl rehash /opt/hashed");
    node
}

/// Also checks that the trace gives the same report, and that the status follows the outcome.
#[track_caller]
fn audit(node: &Node, variables: &str) -> Report {
    let run =
        node.run(&format!("{variables} proxytrace audit --ca {CORPORATE_CA} --format json -w audit.jsonl --force"));
    assert_eq!(node.run("proxytrace report --format json audit.jsonl").stdout, run.stdout, "the replay differs");
    let report = Report::parse(&run.stdout);
    assert_eq!(run.status, report.status(false));
    report
}

#[track_caller]
fn consumer<'a>(report: &'a Report, kind: &str, program: &str) -> &'a Value {
    let consumers = report.0["nodes"][0]["trust"]["consumers"].as_array().unwrap();
    consumers.iter().find(|row| row["kind"] == kind && row["program"] == program).expect(program)
}

/// Checks that both the audit and the real programs say who trusts the proxy with these variables.
#[track_caller]
fn assert_trust(node: &Node, variables: &str, trusting: &str, rejecting: &str) {
    let report = audit(node, variables);
    for (programs, standing) in [(trusting, "trusts"), (rejecting, "lacks")] {
        for program in programs.split_whitespace() {
            assert_real(node, variables, program, standing == "lacks");
            assert_eq!(consumer(&report, "installed", program)["standing"], standing, "{program} with {variables}");
        }
    }
}

/// Checks that the real programs reject the proxy with these variables, and that the audit has a gap for each.
#[track_caller]
fn assert_unknown(node: &Node, variables: &str, programs: &str) {
    let report = audit(node, variables);
    assert!(report.gaps().contains(&"unread-store"));
    for program in programs.split_whitespace() {
        assert_real(node, variables, program, true);
        assert_eq!(consumer(&report, "installed", program)["standing"], "unknown", "{program} with {variables}");
    }
}

#[track_caller]
fn assert_real(node: &Node, variables: &str, program: &str, should_reject: bool) {
    let output = node.run(&format!("{variables} {} 2>&1", fetch(program))).stdout;
    let output = output.replace("Loaded CA certificate", "");
    let words =
        ["certificate", "CERT", "CA cert", "PKIX", "trustAnchors", "SSLError", "EVP lib", "KeyManagementException"];
    let rejects = words.iter().any(|word| output.contains(word));
    assert_eq!(rejects, should_reject, "the real {program} with {variables}: {output}");
}

#[test]
fn the_systems_store_reaches_every_client_but_node() {
    let node = start();
    node.add_java_store();
    assert_trust(&node, "", "", "curl wget git helm python3 pip3 node java");
    // A file that the system's command has not seen changes nothing.
    node.sh("cp /root/corp-ca.crt /usr/local/share/ca-certificates/");
    assert_trust(&node, "", "", "curl helm");
    node.sh(INSTALL);
    assert_trust(&node, "", "curl wget git helm python3 pip3 java", "node npm");
    assert_trust(&node, "NODE_OPTIONS=--use-openssl-ca", "node", "");
    // A variable replaces the bundle, and some clients still read the system's folder.
    let other = "/usr/local/share/ca-certificates/public-root.crt";
    let replaced = format!("SSL_CERT_FILE={other} GIT_SSL_CAINFO={other} PIP_CERT={other} NODE_USE_SYSTEM_CA=1");
    assert_trust(&node, &replaced, "curl wget git helm python3", "pip3 node");
    assert_trust(
        &node,
        &format!("SSL_CERT_FILE={other} SSL_CERT_DIR=/opt GIT_SSL_CAPATH=/opt"),
        "curl wget",
        "git helm python3",
    );

    let report = audit(&node, "NODE_EXTRA_CA_CERTS=/root/corp-ca.crt");
    assert_eq!((report.outcome(), report.findings().len()), ("clean", 0));
}

#[test]
fn each_variable_and_key_reaches_only_its_own_clients() {
    let node = start();
    let ca = "/opt/plain/ca.pem";
    assert_trust(&node, &format!("SSL_CERT_FILE={ca}"), "curl helm python3", "wget git pip3 node");
    assert_trust(&node, &format!("CURL_CA_BUNDLE={ca}"), "curl pip3", "git helm python3");
    assert_trust(&node, "SSL_CERT_DIR=/opt/plain GIT_SSL_CAPATH=/opt/plain", "helm git", "curl python3");
    assert_trust(&node, &format!("SSL_CERT_DIR=/opt/hashed NODE_EXTRA_CA_CERTS={ca}"), "curl python3 node npm", "");

    node.write("/etc/gitconfig", format!("[http]\n\tsslCAInfo = {ca}\n"));
    node.write("/etc/pip.conf", format!("[global]\ncert = {ca}\n"));
    node.write("/root/.curlrc", format!("cacert = \"{ca}\"\n"));
    node.write("/root/.wgetrc", format!("ca-certificate = {ca}\n"));
    node.write("/root/.npmrc", format!("cafile={ca}\n"));
    assert_trust(&node, "", "curl wget git pip3 npm", "node");
    let system = "/etc/ssl/certs/ca-certificates.crt";
    assert_trust(&node, &format!("CURL_CA_BUNDLE={system} GIT_SSL_CAINFO={system}"), "curl", "git pip3");
}

#[test]
fn each_client_has_its_own_way_with_a_bad_bundle() {
    let node = start();
    node.sh(&format!(
        "{INSTALL}; cd /opt; ca=plain/ca.pem; openssl x509 -in $ca -outform der -out der
         (head -5 $ca; tail -1 $ca; cat $ca) >damage-first; (cat $ca; head -5 $ca) >damage-last"
    ));
    let named = |file: &str| {
        let names = ["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];
        format!("SSL_CERT_DIR=/opt/none {}", names.map(|name| format!("{name}=/opt/{file}")).join(" "))
    };
    assert_trust(&node, &named("none"), "", "curl git helm python3 pip3 node");
    assert_trust(&node, &named("der"), "git", "curl helm python3 node");
    assert_trust(&node, &named("damage-first"), "helm", "curl git python3 node");
    assert_trust(&node, &named("damage-last"), "helm node", "curl git python3 pip3");
    let text = unwrapped(&node.run("proxytrace report audit.jsonl").stdout);
    assert!(text.contains("is damaged, so curl makes no TLS connection"), "{text}");
    assert!(text.contains("make /opt/damage-last a bundle of whole PEM certificates"), "{text}");

    let ignored = "SSL_CERT_FILE=/opt/none npm_config_cafile=/opt/none NODE_EXTRA_CA_CERTS=/opt/plain/ca.pem";
    assert_trust(&node, ignored, "npm python3 helm", "curl");
    assert_trust(&node, "SSL_CERT_FILE= SSL_CERT_DIR= GIT_SSL_CAINFO=", "curl helm", "python3 git");

    node.sh("sed -i 3,5d /etc/ssl/certs/ca-certificates.crt");
    assert_trust(&node, "", "wget git helm python3", "curl pip3");
    node.sh("rm /etc/ssl/certs/ca-certificates.crt");
    assert_trust(&node, "", "wget git helm python3", "curl");
    node.write("/root/.wgetrc", "ca_directory = /opt/none\n");
    assert_trust(&node, "", "", "wget");
}

#[test]
fn a_setting_that_is_not_followed_rules_out_a_yes() {
    let node = start();
    node.add_java_store();
    node.sh(&format!("cp /etc/ssl/certs/java/cacerts /opt/old.jks; {INSTALL}"));
    let other = "/usr/local/share/ca-certificates/public-root.crt";
    node.write("/opt/pip.conf", format!("[global]\ncert = {other}\n"));
    node.write("/opt/npmrc", format!("cafile={other}\n"));
    node.write("/opt/wgetrc", "ca_directory = /opt/none\n");
    node.write("/opt/options", "-Djavax.net.ssl.trustStore=/opt/old.jks\n");
    let extra = "NODE_EXTRA_CA_CERTS=/opt/plain/ca.pem";
    let redirects = format!(
        "{extra} PIP_CONFIG_FILE=/opt/pip.conf NPM_CONFIG_USERCONFIG=/opt/npmrc WGETRC=/opt/wgetrc \
         GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.sslCAPath GIT_CONFIG_VALUE_0=/opt/none JDK_JAVA_OPTIONS=@/opt/options"
    );
    assert_unknown(&node, &redirects, "pip3 npm wget git java");

    node.write("/etc/pip.conf", format!("[global]\ncert = {CORPORATE_CA}\n[download]\ncert = {other}\n"));
    node.write("/root/.npmrc", format!("ca={:?}\n", node.read(other)));
    assert_unknown(&node, &format!("{extra} JAVA_TOOL_OPTIONS=-XX:VMOptionsFile=/opt/options"), "pip3 npm java");
    assert_unknown(&node, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=wrong", "java");
    let harmless = "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=changeit XDG_CONFIG_HOME=/root/.config";
    assert_trust(&node, harmless, "java git", "");
}

#[test]
fn a_rejection_names_no_store_as_a_fact_and_keeps_no_secret() {
    let node = start();
    node.sh(&format!("{INSTALL}; openssl genpkey -algorithm ed25519 | base64 -w0 >/opt/key"));
    let watch = node.watch(&format!(
        "export https_proxy={INSPECTING}
         git -c http.sslCAPath=/opt/none -c http.extraHeader='Token: s3cr3t' ls-remote {URL}
         SSL_CERT_FILE= SSL_CERT_DIR= {}
         SSL_CERT_FILE=$(cat /opt/key) SSL_CERT_DIR=/opt/none {}",
        fetch("python3"),
        fetch("helm")
    ));
    for words in ["git may or may not read /etc/ssl/certs/", "GIT_CONFIG_PARAMETERS: it may", "Python reads nothing"] {
        assert!(watch.says(words), "{words}");
    }
    assert!(!watch.trace.contains("s3cr3t") && !watch.trace.contains(&node.read("/opt/key")[40..80]));
}

#[test]
fn a_swapped_link_or_folder_needs_a_restart() {
    let node = start();
    // Each daemon loads its roots, and asks again once its store has been swapped.
    let output = node.sh(&format!(
        "cd /opt; go_as linked moved steady; mkdir -p map/..1 live steady
         for folder in map/..1 live; do cp /usr/local/share/ca-certificates/public-root.crt $folder/ca.pem; done
         for folder in map/..2 next; do cp -r plain $folder; done; cp plain/ca.pem steady
         ln -s ..1 map/..data; ln -s ..data/ca.pem map/ca.pem
         for pair in linked:map moved:live steady:steady; do
             name=${{pair%:*}}; mkfifo $name.in
             in_unit $name env HTTPS_PROXY={INSPECTING} SSL_CERT_FILE=/opt/${{pair#*:}}/ca.pem SSL_CERT_DIR=/opt/none \\
                 $name on-demand <>$name.in &>$name.out &
             echo {URL} >$name.in; await test -s $name.out
         done
         sleep 0.1; ln -sfn ..2 map/..data; mv live old; mv next live; touch steady/unrelated
         for name in linked moved; do
             echo {URL} >$name.in; await sh -c \"[ \\$(grep -c 'unknown authority' $name.out) = 2 ]\"
         done
         cat steady.out"
    ));
    assert!(!output.contains("unknown authority"), "{output}");
    let report = audit(&node, "");
    let standings = ["linked", "moved", "steady"].map(|name| &consumer(&report, "process", name)["standing"]);
    assert_eq!(standings, ["after-restart", "after-restart", "trusts"]);
}

#[test]
fn a_stopped_go_unit_and_the_services_of_timers_are_judged() {
    let node = start();
    let variables = format!("HTTPS_PROXY={INSPECTING} SSL_CERT_FILE=/opt/none SSL_CERT_DIR=/opt/none");
    for name in ["app", "nightly", "report", "disabled"] {
        let unit = format!("[Service]\nEnvironment={variables}\nExecStart=/usr/local/bin/{name} idle\n");
        node.write(&format!("/etc/systemd/system/{name}.service"), unit);
    }
    node.write("/etc/systemd/system/nightly.timer", "[Timer]\nOnCalendar=daily\n");
    node.write("/etc/systemd/system/weekly.timer", "[Timer]\nOnCalendar=weekly\nUnit=report.service\n");
    node.sh(&format!(
        "{INSTALL}; go_as app nightly report disabled; cd /etc/systemd/system; mkdir -p default.target.wants
         ln -s ../app.service ../nightly.timer ../weekly.timer default.target.wants"
    ));
    assert_real(&node, &variables, "helm", true);
    let report = audit(&node, "");
    assert_eq!(["app", "nightly", "report"].map(|name| &consumer(&report, "unit", name)["standing"]), ["lacks"; 3]);
    assert!(!report.0["nodes"][0]["trust"].to_string().contains("disabled"));
}

#[test]
fn a_limited_copy_or_a_namesake_is_not_the_authority() {
    let node = start();
    node.sh(r#"cd /opt; openssl x509 -in plain/ca.pem -pubkey -noout >key
         openssl ecparam -name prime256v1 -genkey -out other.key
         make() {
             printf 'basicConstraints=critical,CA:TRUE\n%s\n' "$2" >extensions
             openssl x509 -new -subj '/O=Example Corp/CN=Example Corp Inspection CA' -key other.key \
                 -extfile extensions -out "$1" "${@:3}"
         }
         make copy '' -force_pubkey key
         make names 'nameConstraints=critical,permitted;DNS:corp.example' -force_pubkey key
         make mail extendedKeyUsage=emailProtection -force_pubkey key
         make unmarked subjectKeyIdentifier=none; make marked subjectKeyIdentifier=hash
         tee -a unmarked <plain/ca.pem >>marked"#);
    let only = |file: &str| format!("SSL_CERT_FILE=/opt/{file} SSL_CERT_DIR=/opt/none");
    assert_trust(&node, &only("copy"), "helm", "");
    assert_trust(&node, &only("names"), "", "helm python3");
    assert_trust(&node, &only("mail"), "", "helm python3");
    assert_trust(&node, &only("marked"), "helm python3", "");
    assert_trust(&node, &only("unmarked"), "helm", "");
    assert_unknown(&node, &format!("{} CURL_CA_BUNDLE=/opt/unmarked", only("unmarked")), "python3 curl");
}

#[test]
fn java_reads_the_store_that_its_options_name() {
    let node = start();
    node.add_java_store();
    node.sh("keytool -importcert -noprompt -file /root/corp-ca.crt -keystore /opt/own.p12 -storepass s3cr3t-word");
    let store = "-Djavax.net.ssl.trustStore=/opt/own.p12";
    let options = format!("JAVA_TOOL_OPTIONS='{store} -Djavax.net.ssl.trustStorePassword=s3cr3t-word'");
    assert_trust(&node, &options, "java", "");
    assert!(!node.read("/tmp/audit.jsonl").contains("s3cr3t"));
    // Java falls back on its own store where the named one is missing.
    assert_trust(&node, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=/opt/none.jks", "", "java");

    let without_password = audit(&node, &format!("JAVA_TOOL_OPTIONS={store}"));
    assert_eq!(consumer(&without_password, "installed", "java")["standing"], "unknown");
    assert_eq!(without_password.gaps(), ["unread-store"]);
}

#[test]
fn a_process_is_judged_by_its_age_its_unit_and_its_own_root() {
    let node = start();
    node.add_java_store();
    node.write("/opt/idle.js", "console.log(process.pid); setInterval(() => {}, 1000)");
    node.write("/etc/systemd/system/web.service", "[Service]\nExecStart=/usr/bin/node /opt/idle.js\n");
    // The image's bundle is an absolute link, which must not be followed into the node's files.
    node.sh(&format!(
        "mkdir -p /opt/image/{{bin,etc/ssl/certs,opt/plain}}; cd /opt/image
         cp /usr/local/bin/goclient bin/app; cp /etc/ssl/certs/ca-certificates.crt opt/plain/ca.pem
         ln -s /opt/plain/ca.pem etc/ssl/certs/ca-certificates.crt
         keep in_pod shop/old env HTTPS_PROXY={INSPECTING} $(command -v chroot) /opt/image /bin/app idle
         keep in_unit containerd containerd idle
         keep in_unit web node /opt/idle.js
         sleep 0.1; {INSTALL}
         keep in_unit fresh helm idle"
    ));
    node.write(
        "/etc/systemd/system/web.service.d/ca.conf",
        "[Service]\nEnvironment=NODE_EXTRA_CA_CERTS=/opt/plain/ca.pem\n",
    );
    node.write("/etc/profile.d/ca.sh", "export NODE_EXTRA_CA_CERTS=/opt/plain/ca.pem\n");
    let report = audit(&node, "");
    let standings = ["app", "containerd", "node", "helm"].map(|name| &consumer(&report, "process", name)["standing"]);
    assert_eq!(standings, ["lacks", "after-restart", "after-restart", "trusts"]);
    let mut verdicts = report.verdicts();
    verdicts.retain(|verdict| verdict.contains("untrusted-authority"));
    verdicts.sort();
    let expected = ["missing-setting app", "stale-setting containerd", "stale-setting node"];
    assert_eq!(verdicts, expected.map(|rest| format!("warning untrusted-authority {rest}")));
    let text = unwrapped(&node.run("proxytrace report audit.jsonl").stdout);
    assert!(text.contains("systemctl restart containerd.service web.service"), "{text}");

    // Installing the authority again leaves the process that has it alone.
    node.sh("sleep 0.1; update-ca-certificates; touch /etc/ssl/certs/ca-certificates.crt");
    assert_eq!(consumer(&audit(&node, ""), "process", "helm")["standing"], "trusts");
}

#[test]
fn a_rejection_names_the_store_of_a_program_that_has_ended() {
    let node = start();
    node.add_java_store();
    let secret = "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=changeit";
    let script = format!(
        "CURL_CA_BUNDLE=/opt/acme-roots.pem; cp /etc/ssl/certs/ca-certificates.crt $CURL_CA_BUNDLE
         CURL_CA_BUNDLE=$CURL_CA_BUNDLE {}; {}; {}; {secret} {}",
        fetch("curl"),
        fetch("git"),
        fetch("node"),
        fetch("java")
    );
    let watch = node.watch(&script);
    for words in [
        "curl reads /opt/acme-roots.pem (from CURL_CA_BUNDLE)",
        "git reads /etc/ssl/certs/",
        "Node reads only its built-in roots",
        "set NODE_EXTRA_CA_CERTS",
        "Java reads /etc/ssl/certs/java/cacerts",
        "/usr/local/share/ca-certificates/NAME.crt, and run `update-ca-certificates`",
        "proxytrace fix --ca FILE",
    ] {
        let findings = watch.report.0["findings"].to_string();
        assert!(watch.says(words) && findings.contains(words), "{words}");
    }
    assert!(!watch.trace.contains("changeit"));
    let anonymized = node.sh("proxytrace anonymize trace.jsonl -w anonymous.jsonl; cat anonymous.jsonl");
    assert!(anonymized.contains("CURL_CA_BUNDLE") && !anonymized.contains("acme"));
}

#[test]
fn a_rejection_says_that_a_daemon_is_older_than_its_store() {
    let node = start();
    // The daemon loads its roots for an exempt host, and asks for an inspected one after the authority is installed.
    let watch = node.watch(&format!(
        "export HTTPS_PROXY={INSPECTING}
         socat TCP-LISTEN:8000,bind=127.0.0.1 SYSTEM:'sleep 0.2; {INSTALL} >&2; echo HTTP/1.0 200 OK; echo' &
         await sh -c 'ss -ltn | grep -q :8000'
         in_unit containerd containerd get -verify https://mirror.example.com http://127.0.0.1:8000 {URL}"
    ));
    watch.report.only("warning tls-rejected - containerd");
    assert!(watch.output.contains("unknown authority"));
    assert!(watch.says("the process is older than its store") && watch.says("restart containerd.service"));
}

#[test]
fn a_rejection_names_the_store_of_a_container_that_is_gone() {
    let node = start();
    let watch = node.watch(&format!(
        "in_pod shop/job unshare --mount sh -c 'mount -t tmpfs tmpfs /etc/ssl; mkdir /etc/ssl/certs
             cp /usr/local/share/ca-certificates/public-root.crt /etc/ssl/cert.pem
             HTTPS_PROXY={INSPECTING} exec goclient get -verify https://mirror.example.com/wait/300ms {URL}'"
    ));
    assert!(watch.says("Go reads /etc/ssl/cert.pem and /etc/ssl/certs/, inside its container"));
}

#[test]
fn a_success_with_another_store_does_not_hide_a_rejection() {
    let node = start();
    node.write("/etc/profile.d/proxy.sh", format!("export https_proxy={INSPECTING} no_proxy=localhost\n"));
    let twice = |prefix: &str| {
        let curl = format!("{prefix} curl -sS {URL}");
        node.watch(&format!(". /etc/profile.d/proxy.sh; {curl}; CURL_CA_BUNDLE={CORPORATE_CA} {curl}"))
    };
    assert!(twice("").report.verdicts().contains(&"warning tls-rejected - curl".to_owned()));

    // A unit that starts again with the variable has been mended.
    node.write("/etc/systemd/system/job.service", format!("[Service]\nEnvironment=https_proxy={INSPECTING}\n"));
    let in_unit = twice("in_unit job");
    let rejection = in_unit.report.findings().iter().find(|finding| finding["code"] == "tls-rejected");
    assert_eq!(rejection.unwrap()["resolved"], true);
}

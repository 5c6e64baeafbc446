//! A workload controls its own variables, name, files and bytes, and nothing more.

use proxytrace_lab::Node;

const NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

#[test]
fn a_noisy_pod_cannot_crowd_out_another_owners_finding() {
    let node = Node::start();
    let watch = node.watch(&format!(
        "in_pod spam/spam {NOBODY} bash -c '
             filler=$(seq -s, -f host%g 5000)
             for number in {{1..150}}; do HTTPS_PROXY=http://p$number:1 NO_PROXY=\"$number $filler\" curl -s 127.0.0.1:1; done
             curl -s 127.0.0.1:[1000-9000]'
         in_pod shop/cart {NOBODY} env HTTPS_PROXY=$PROXY curl -s https://a.b.svc"
    ));
    assert!(
        watch
            .report
            .findings()
            .iter()
            .any(|finding| finding["process"]["pod"] == "shop/cart" && finding["severity"] == "error")
    );
    assert!(watch.report.findings().len() < 10);
    assert_eq!(watch.report.total("overflowed"), 0);
}

#[test]
fn a_workload_that_calls_itself_kubeadm_gets_no_file_read() {
    let node = Node::start();
    node.write("/root/private.yaml", "networking: {dnsDomain: canary.test}\n");
    node.write("/usr/local/bin/kubeadm", "#!/bin/sh\ncurl -s 127.0.0.1:1\nsleep 0.3\n");
    node.sh("chmod +x /usr/local/bin/kubeadm; mkfifo fifo; (echo >fifo; touch opened) >/dev/null 2>&1 &");
    let watch = node.watch(&format!(
        "for file in /root/private.yaml /tmp/fifo /dev/zero; do
             {NOBODY} kubeadm init --config $file; in_pod evil/evil kubeadm init --config $file
         done
         kubeadm init --config /tmp/fifo"
    ));
    assert!(!watch.trace.contains("canary") && !node.path("/tmp/opened").exists());
    assert_eq!(watch.report.total("connections"), 7);
}

#[test]
fn a_program_that_is_replaced_by_a_fifo_is_not_opened() {
    let node = Node::start();
    let watch = node.watch(
        "cp /usr/bin/curl mine; kill -STOP $TRACER; ./mine -s 127.0.0.1:1; rm mine; mkfifo mine
         (echo >mine; touch opened) >/dev/null 2>&1 &
         kill -CONT $TRACER",
    );
    assert!(watch.dialler(1)["name"] == "mine" && !node.path("/tmp/opened").exists());
}

#[test]
fn a_users_proxy_does_not_accuse_the_runtime() {
    let script = format!(
        "{NOBODY} env HTTPS_PROXY=$PROXY curl -sk https://k8s.gcr.io; go_as containerd; containerd get https://203.0.113.11"
    );
    Node::start().watch(&script).report.assert_healthy();
}

#[test]
fn random_bytes_behind_a_plausible_start_do_no_harm() {
    let watch = Node::start().watch(
        r#"for start in 'CONNECT a' 'GET http://aaaaaaaaaaaa' '\x16\x03\x01' '\x05\x01\x00' '\x04\x01'; do for seed in {1..20}; do
              perl -e 'srand shift; print map { chr rand 256 } 1..rand 3000' $seed >noise
              (printf "$start"; cat noise) >/dev/tcp/10.20.0.2/3128
              (printf '\x00\x01\x01\x00\x00\x01\x00\x00'; cat noise) | dd bs=4k iflag=fullblock status=none >/dev/udp/10.20.0.53/53
          done; done 2>/dev/null"#,
    );
    assert_eq!(watch.report.total("connections"), 100);
}

#[test]
fn a_pod_with_an_init_of_its_own_does_not_describe_the_cluster() {
    let node = Node::start();
    node.sh("cp /bin/bash /usr/local/bin/systemd; cp -a /etc own; mkdir -p own/kubernetes/manifests
         echo 'spec: {containers: [{command: [kube-apiserver, --service-cluster-ip-range=203.0.113.0/24]}]}' >own/kubernetes/manifests/a.yaml");
    let watch = node.watch("in_pod evil/evil unshare --pid --mount --fork systemd -c 'mount --bind own /etc; (exec 3</dev/tcp/10.20.0.2/3128; sleep 1); true'");
    assert!(watch.dialler(3128)["root"].is_null() && !watch.trace.contains("203.0.113.0/24"));
}

#[test]
fn huge_variables_that_crowd_the_ring_leave_room_for_usual_ones() {
    let watch = Node::start().watch(
        "kill -STOP $TRACER; filler=$(seq -s, -f host%g 12000)
         for _ in {1..60}; do NO_PROXY=$filler /bin/true; done
         HTTPS_PROXY=$PROXY curl -s https://a.b.svc; kill -CONT $TRACER",
    );
    watch.report.only("error internal-via-proxy missing-setting curl");
}

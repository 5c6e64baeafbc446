//! A real `sos report` of the node.

use proxytrace_lab::{Node, Report};

use crate::files::*;

#[test]
fn its_files_give_the_findings_of_an_audit() {
    let node = Node::start();
    node.write("/etc/environment", format!("HTTPS_PROXY={PROXY}\nNO_PROXY=localhost\n"));
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "node1")]));
    node.sh("go_as kube-controller-manager; keep kube-controller-manager idle --service-cluster-ip-range=10.7.0.0/16
        mkdir /etc/sos /var/tmp; touch /etc/sos/sos.conf /etc/debian_version
        sos report --batch --only-plugins host,networking,process,release,system,systemd");
    let bundle = Report::parse(&node.run(
        "chmod 644 /var/tmp/*; setpriv --reuid 1000 proxytrace audit --format json --root /var/tmp/sosreport-*.tar.xz",
    ).stdout);
    let live = node.audit("");
    assert_eq!((bundle.verdicts(), &bundle.0["plan"]), (live.verdicts(), &live.0["plan"]));
    assert!(
        live.verdicts().len() == 2
            && new_list(&bundle.findings()[0]).contains("10.7.0.0/16,192.168.50.10,fd00:50::10,node1")
    );
}

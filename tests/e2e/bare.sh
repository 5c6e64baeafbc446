# shellcheck shell=bash
# A node without a cluster gives a support bundle. Then, with no proxy setting at all, it is set up, tried, and built into a cluster.
. ./guest.sh

step 'a real sosreport'
printf '%s\n' "HTTPS_PROXY=$PROXY" NO_PROXY=localhost >/etc/environment
give_containerd_the_proxy localhost
sos report --batch --quiet --tmp-dir /job --only-plugins host,networking,process,release,system,systemd >/dev/null
findings() { proxytrace audit --format json "$@" | jq '[(.findings[] | [.code, .cause, .process.name, .targets, .settings]), .plan]'; }
findings >/job/live.json
findings --root /job/sosreport-*.tar.?z >/job/bundle.json
rm -r /etc/environment /etc/systemd/system/containerd.service.d
systemctl daemon-reload
systemctl restart containerd

step 'a misspelt proxy'
proxytrace fix --proxy http://porxy.corp.example:3128 --config /root/kubeadm.yaml --apply --restart --yes >/dev/null 2>&1
proxytrace audit --strict >/dev/null
proxytrace probe --format json >/tmp/report || (($? == 1))
holds /tmp/report '.findings[0] | .code == "proxy-unreachable" and .process.unit == "containerd.service"'
proxytrace fix --undo --restart >/dev/null
[ ! -e /etc/profile.d/proxy.sh ]
[ ! -e /etc/systemd/system/containerd.service.d ]

step 'the right one'
proxytrace fix --proxy $PROXY --config /root/kubeadm.yaml --apply --restart --yes
log_in
proxytrace probe --strict

step 'the systemd unit'
install proxytrace /usr/bin/
install -m 644 proxytrace.service /etc/systemd/system/
systemctl enable --now proxytrace
within 120 curl -f 127.0.0.1:9793/healthz

step 'kubeadm init'
kubeadm init --config /root/kubeadm.yaml --skip-token-print >/dev/null
proxytrace probe --strict 2>&1 | tee /tmp/log
grep -q 'https://192.168.50.10:6443 direct: works' /tmp/log
grep -q 'no proxy fault was found' /tmp/log
proxytrace audit --strict

step 'the unit saw a healthy install'
curl -s 127.0.0.1:9793/metrics | tee metrics | grep '^proxytrace_proxy_answers_total{status="200"} [1-9]'
systemctl stop proxytrace
systemctl is-failed proxytrace && false
cp -r /var/log/proxytrace folder
proxytrace report folder
report folder /tmp/report
holds /tmp/report '.summary | .outcome != "faults" and .connections > 100'

step 'the sosreport gave the findings of an audit'
holds /job/live.json '.[0][0] == "internal-via-proxy" and (.[-1].edits | length == 4)'
diff /job/live.json /job/bundle.json
echo 'guest: passed'

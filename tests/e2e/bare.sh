# shellcheck shell=bash
# A node without a cluster gives a support bundle. Then, with no proxy setting at all, it is set up, tried, and built into a cluster.
. ./guest.sh

useradd --create-home --shell /bin/bash eve
canary=canary$RANDOM$RANDOM

# Prints all that a second user can see: files, processes, the variables of a login, and what systemd shows.
seen_by_eve() {
    # shellcheck disable=SC2016 # The login's shell expands it.
    runuser --login eve --command 'env; systemctl show-environment; systemctl show; systemctl show containerd kubelet
        systemctl cat containerd; cat /proc/[0-9]*/environ
        find /etc /home /root /run/systemd /var/lib/proxytrace -type f -readable -exec grep -ah "proxy.corp" {} +' 2>/dev/null || true
}

# The shell and the static pods are left to a person, so the status is 1.
give_the_login() {
    exits 1 env PROXYTRACE_PASSWORD=$canary proxytrace fix --proxy "http://svc@${PROXY#http://}" --apply --restart --yes "$@" >/tmp/log 2>&1
    cat /tmp/log
    grep -qa $canary "/proc/$(systemctl show --property MainPID --value containerd)/environ"
    seen_by_eve >>/tmp/log
    grep -qa '^EnvironmentFiles=/etc/systemd/system/containerd.service.proxy.env' /tmp/log
    exits 1 grep -a $canary /tmp/log
}

step 'a real sosreport'
printf '%s\n' "HTTPS_PROXY=$PROXY" NO_PROXY=localhost >/etc/environment
give_containerd_the_proxy localhost
# Under emulation, a plugin may take longer than sos allows it.
sos report --batch --quiet --plugin-timeout 3000 --tmp-dir /job --only-plugins host,networking,process,release,system,systemd >/dev/null
findings() { proxytrace audit --format json "$@" | jq '[(.findings[] | [.code, .cause, .process.name, .targets, .settings]), .plan]'; }
findings >/job/live.json
findings --root /job/sosreport-*.tar.?z >/job/bundle.json
rm -r /etc/environment /etc/systemd/system/containerd.service.d
systemctl daemon-reload
systemctl restart containerd

step 'a misspelt proxy'
misspelt=(proxytrace fix --proxy http://porxy.corp.example:3128 --config /root/kubeadm.yaml --apply --yes)
exits 2 "${misspelt[@]}" --restart >/dev/null
[ ! -e /etc/systemd/system/containerd.service.d ]
"${misspelt[@]}" >/dev/null
exits 1 proxytrace probe --format json >/tmp/report
holds /tmp/report 'any(.findings[]; .code == "proxy-unreachable" and .process.unit == "containerd.service")'
proxytrace fix --undo >/dev/null
[ ! -e /etc/profile.d/proxy.sh ]
[ ! -e /etc/systemd/system/containerd.service.d ]

step 'a password on a fresh node'
give_the_login --config /root/kubeadm.yaml
proxytrace probe 2>&1 | tr -s ' \n' ' ' | grep -q 'with a login: works (containerd)'
proxytrace fix --undo --restart >/dev/null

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
proxytrace report folder || (($? == 3))
report folder /tmp/report
holds /tmp/report '.summary | .outcome != "faults" and .connections > 100'

step 'a password on a node with a cluster'
give_the_login
within 300 kubectl get pods --all-namespaces
kubectl get pods,daemonsets --all-namespaces --output yaml >/tmp/log
exits 1 grep $canary /tmp/log

step 'the sosreport gave the findings of an audit'
holds /job/live.json '.[0][0] == "internal-via-proxy" and (.[-1].edits | length == 4)'
diff /job/live.json /job/bundle.json
echo 'guest: passed'

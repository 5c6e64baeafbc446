# shellcheck shell=bash
# Runs in both guests, which meet through files in /job. Only node2 has a fault, and only cgroup v1.
. ./guest.sh
list=$WHOLE_LIST,node2,192.168.50.0/24
drop_in=/etc/systemd/system/agent.service.d/proxy.conf
trap 'touch "$HOSTNAME.ended"' EXIT

# Prints the name of the card that leads to the other guest.
cable() { ip -json link | jq -er '.[] | select(.address | startswith("52:54")) | .ifname'; }

has_no_cgroup2() { ! grep -q cgroup2 /proc/mounts; }

# meet FILE OTHER_NODE: waits for the file, unless that node has given up.
meet() {
    until [ -e "$1" ] || [ -e "$2.ended" ]; do sleep 2; done
    [ -e "$1" ]
}

# start_agent NO_PROXY: a unit that keeps asking the API server.
start_agent() {
    printf '%s\n' '[Service]' "ExecStart=sh -c 'while sleep 5; do curl -sko /dev/null -m 4 https://10.96.0.1/version; done'" \
        >/etc/systemd/system/agent.service
    install -D -m 644 <(printf '%s\n' '[Service]' "Environment=HTTPS_PROXY=$PROXY" "Environment=NO_PROXY=$1") $drop_in
    systemctl daemon-reload
    systemctl start agent
}

worker() {
    has_no_cgroup2
    join_lan "$(cable)" 192.168.50.11
    give_containerd_the_proxy "$list"
    ctr -n k8s.io images import proxytrace.oci.tar
    meet join.sh node1
    step 'node2 joins'
    bash join.sh >/dev/null
    start_agent localhost
    touch joined
    meet node1.ended node1
    has_no_cgroup2
}

control_plane() {
    local card
    card=$(cable)
    ip link set "$card" netns outside
    ip -netns outside link set "$card" up master gateway

    step 'build the cluster'
    log_in_with "$list"
    give_containerd_the_proxy "$list"
    kubeadm init --config /root/kubeadm.yaml --skip-token-print >/dev/null
    ctr -n k8s.io images import proxytrace.oci.tar
    within 600 kubectl get serviceaccount default
    kubeadm token create --print-join-command >join.new
    mv join.new join.sh
    meet joined node2
    kubectl wait node --all --for=condition=Ready --timeout=10m
    kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=10m
    start_agent "$list"

    step 'the plugin, on both nodes'
    local status=0
    kubectl proxytrace node1 node2 --duration 60s --start-timeout 5m --save plugin || status=$?
    ((status == 1))
    proxytrace report --format json plugin/* >/tmp/report || (($? == 1))
    holds /tmp/report "[.findings[] | select(.severity != \"note\")] | length == 1 and (.[0] | .code == \"internal-via-proxy\"
        and .nodes == [\"node2\"] and .process.unit == \"agent.service\" and .settings[0].path == \"$drop_in\")"
    holds /tmp/report '(.nodes | length) == 2 and .summary.lost_events == 0'
    [ -z "$(kubectl get pods -l app.kubernetes.io/name=proxytrace -o name)" ]

    step 'the plugin, on the healthy node alone'
    kubectl proxytrace node1 --duration 20s --start-timeout 5m --strict

    step "the plugin, on a workload's ConfigMap"
    kubectl apply -f shop.yaml
    within 600 sh -c 'kubectl get pods -l app=shop | grep Running'
    kubectl proxytrace node1 --duration 30s --start-timeout 5m --format json >/tmp/report || (($? == 1))
    jq .plan /tmp/report
    holds /tmp/report '.findings[0].process | .workload == "deployment/shop" and .container == "web"'
    holds /tmp/report '.plan.edits[0].where | contains("configmap/proxy")'
}

within 300 cable
if [ "$HOSTNAME" = node1 ]; then control_plane; else worker; fi
echo 'guest: passed'

# shellcheck shell=bash disable=SC2034
# Makes the guest a node behind a proxy, and defines what the scenarios share.
set -eEu
grep -qw system=disk /proc/cmdline || { echo 'this runs only in the guest of "cargo xtask e2e"' >&2; exit 1; }
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO"; journalctl --no-pager >"/job/$HOSTNAME.journal.txt"' ERR

PROXY=http://proxy.corp.example:3128
WHOLE_LIST=localhost,127.0.0.1,node1,192.168.50.10,10.96.0.0/12,10.244.0.0/16,.svc,.cluster.local
export KUBECONFIG=/etc/kubernetes/admin.conf

step() { printf '\n== %s (%s s)\n' "$1" $SECONDS; }

# within SECONDS COMMAND...: repeats it until it succeeds.
within() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return 1
        sleep 2
    done
}

# holds REPORT FILTER
holds() { jq -e "$2" "$1" >/dev/null; }
report() { proxytrace report --format json "$1" >"$2" || (($? == 1 || $? == 3)); }

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1))
}

log_in() {
    # shellcheck source=/dev/null
    . /etc/profile.d/proxy.sh
}

log_in_with() {
    printf 'export %s\n' "HTTP_PROXY=$PROXY" "HTTPS_PROXY=$PROXY" "NO_PROXY=$1" "no_proxy=\$NO_PROXY" >/etc/profile.d/proxy.sh
    log_in
}

# mend TRACE
mend() { proxytrace fix "$1" --apply --restart --yes --timeout 15m; }

# join_lan LINK ADDRESS
join_lan() {
    printf '%s\n' "address add $2/24 dev $1" "link set $1 up" 'route add default via 192.168.50.1' | ip -batch -
    echo 'nameserver 10.20.0.2' >/etc/resolv.conf
    printf '127.0.0.1 localhost\n%s\n' "$2 $HOSTNAME" >/etc/hosts
}

give_containerd_the_proxy() {
    mkdir -p /etc/systemd/system/containerd.service.d
    printf '%s\n' '[Service]' "Environment=\"HTTPS_PROXY=$PROXY\"" "Environment=\"NO_PROXY=$1\"" \
        >/etc/systemd/system/containerd.service.d/http-proxy.conf
    systemctl daemon-reload
    systemctl restart containerd
}

start_outside() {
    ip netns add outside
    ip link add lan type veth peer name node1 netns outside
    printf '%s\n' 'link set lo up' 'link add gateway up type bridge' 'link set node1 up master gateway' \
        'address add 192.168.50.1/24 dev gateway' \
        'address add 10.20.0.2 dev lo' 'address add 203.0.113.10 dev lo' | ip -netns outside -batch -
    ip netns exec outside iptables -A INPUT -i gateway ! -d 10.20.0.2 -j DROP
    join_lan lan 192.168.50.10
    printf '%s\n' 'http_access allow localnet' 'pinger_enable off' 'cache deny all' 'max_filedescriptors 4096' >/etc/squid/conf.d/lab.conf

    local run=(systemd-run --quiet --property NetworkNamespacePath=/run/netns/outside)
    "${run[@]}" --unit outside-dns dnsmasq --keep-in-foreground --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ \
        --host-record=proxy.corp.example,10.20.0.2 --host-record=registry.outside.example,203.0.113.10
    "${run[@]}" --unit outside-registry env REGISTRY_HTTP_ADDR=203.0.113.10:443 REGISTRY_HTTP_TLS_KEY=/etc/registry.outside.example.key \
        REGISTRY_HTTP_TLS_CERTIFICATE=/etc/registry.outside.example.crt docker-registry serve /etc/registry.yaml
    "${run[@]}" --unit outside-squid squid -N
    within 120 curl -f --proxy $PROXY https://registry.outside.example/v2/
}

prepare_node() {
    install proxytrace kubectl-proxytrace /usr/local/bin/
    modprobe -a overlay br_netfilter
    sysctl -q net.ipv4.ip_forward=1
    mkdir -p /etc/cni/net.d /etc/kubernetes/patches
    cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.outside.example/pause:3.10.1"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
END
    jq -n '{cniVersion: "1.0.0", name: "pods", plugins: [{type: "bridge", bridge: "cni0", isDefaultGateway: true, ipMasq: true,
        ipam: {type: "host-local", subnet: "10.244.0.0/24"}}]}' >/etc/cni/net.d/10-pods.conflist
    cat >/etc/systemd/system/kubelet.service <<END
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=5
END
    # Emulation is too slow for the usual probes, and this etcd lacks their paths.
    for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
        jq -n --arg name $name '{spec: {containers: [{name: $name, livenessProbe: null, startupProbe: null, readinessProbe: null}]}}' \
            >/etc/kubernetes/patches/$name.json
    done
    cp kubeadm.yaml /root/
    systemctl daemon-reload
    systemctl restart containerd
}

if [ "$HOSTNAME" = node1 ]; then
    step 'start the proxy and the registry'
    start_outside
fi
prepare_node

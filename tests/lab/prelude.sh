# shellcheck shell=bash disable=SC2034
# What every script on the node may use.

PROXY=http://proxy.corp.example:3128

# await COMMAND...: waits until it succeeds.
await() {
    local deadline=$((SECONDS + 120)) began pause
    until began=${EPOCHREALTIME/./} && "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; exit 99; }
        # In an emulated guest, asking often would take the only core from what is awaited.
        pause=$((5 * (${EPOCHREALTIME/./} - began)))
        sleep "$((pause < 20000 ? 20000 : pause > 500000 ? 500000 : pause))e-6"
    done
}

is_watching() { grep -q 'watching' /tmp/err || ! kill -0 "$TRACER"; }

# watch_start OPTION...: its output goes to /tmp/out and /tmp/err.
watch_start() {
    rm -f /tmp/err
    proxytrace "$@" >/tmp/out 2>/tmp/err &
    TRACER=$!
    await is_watching
}

watch_stop() { kill -INT "$TRACER"; wait "$TRACER"; }

# go_as NAME...: the Go client under other names.
go_as() { for name; do ln -f /usr/local/bin/goclient "/usr/local/bin/$name"; done; }

in_cgroup() (
    mkdir -p "/sys/fs/cgroup/$1"
    echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
    shift
    exec "$@"
)

# in_unit NAME COMMAND...
in_unit() { in_cgroup "system.slice/$1.service" "${@:2}"; }

# [CONTAINER=NAME] in_pod NAMESPACE/NAME COMMAND...: with the cgroup and the logs that a kubelet makes.
in_pod() {
    local uid id
    read -r uid _ < <(md5sum <<<"$1")
    read -r id _ < <(sha256sum <<<"$1${CONTAINER-}")
    mkdir -p "/var/log/pods/${1/\//_}_$uid" /var/log/containers
    [ -z "${CONTAINER-}" ] || : >"/var/log/containers/${1#*/}_${1%/*}_$CONTAINER-$id.log"
    in_cgroup "kubepods.slice/kubepods-pod$uid.slice/cri-containerd-$id.scope" "${@:2}"
}

# keep COMMAND...: starts a command that ends in `idle`, and waits until that runs. Its PID is in /tmp/kept.
keep() {
    rm -f /tmp/kept
    "$@" >/tmp/kept 2>&1 &
    await grep -q . /tmp/kept
}

# serve ADDRESS: an HTTP and HTTPS server on the node, as a service's address would lead to.
serve() {
    ip address replace "$1" dev lo
    goclient serve "$1" >/dev/null 2>&1 &
    await bash -c ": </dev/tcp/$1/443"
}

# drop RULE...: in the node's own firewall.
drop() { nft "add table inet local; add chain inet local output { type filter hook output priority 0; }; add rule inet local output $* drop"; }

unit_variables() { sed -n 's/^Environment="\(.*\)"$/\1/p' "$1"; }
manifest_variables() { awk '/- name: .*_(PROXY|proxy)$/ { name = $3; getline; gsub(/"/, "", $2); print name "=" $2 }' "$1"; }

odd() { python3 -S /run/odd_clients.py "$@"; }
tunnels() { python3 -S /run/tunnel_clients.py "$@"; }

# hold_tunnels THOUSANDS COMMAND...: keeps so many open. After each two thousand, COMMAND gets their number so far.
hold_tunnels() {
    ulimit -n 4096
    for number in $(seq $(($1 / 2))); do
        keep tunnels hold "127.0.1.$number" 2000
        "${@:2}" "$((number * 2000))"
    done
}

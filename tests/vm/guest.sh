# shellcheck shell=bash disable=SC2034
# What the jobs share that watch a whole guest.
set -eEu
grep -qw system=shared /proc/cmdline || { echo 'this runs only in a guest of "cargo xtask vm"' >&2; exit 1; }
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO"; cat /tmp/out /tmp/err' ERR
# shellcheck source=../lab/prelude.sh
. tests/lab/prelude.sh

mkdir /run/bin
cp target/debug/proxytrace /run/bin/
PATH=/run/bin:$PATH
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /var/log
mount -t tmpfs tmpfs /etc/systemd
cd /tmp
ip link set lo up
/run/busybox httpd -p 127.0.0.1:3128 -h /run/bin
V1=/sys/fs/cgroup/systemd

step() { printf '== %s (%s s)\n' "$1" $SECONDS; }

# join DIRECTORY COMMAND...
join() (
    mkdir -p "$1"
    echo "$BASHPID" >"$1/cgroup.procs"
    exec "${@:2}"
)

# dial PORT DIRECTORY: a process of that cgroup, which is gone before its record is read.
dial() { join "$2" bash -c ": </dev/tcp/127.0.0.1/$1" 2>/dev/null || true; }

use_net_cls() {
    mkdir /sys/fs/cgroup/net_cls/class
    echo 7 >/sys/fs/cgroup/net_cls/class/net_cls.classid
}

# ports TRACE: those that were dialled.
ports() { jq -rs 'map(select(.type == "connection").peer | split(":")[1]) | unique | join(" ")' "$1"; }
holds() { proxytrace report --format json "$1" | jq -e "$2" >/dev/null; }

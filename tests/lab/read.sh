#!/bin/bash
# read.sh SYNTAX PATH: what the real reader makes of one file, as `env -0` would print it.
set -eu
syntax=$1 path=$2

# The text on its input becomes a drop-in of a unit that prints its variables.
by_systemd() {
    local units
    units=$(mktemp -d)
    mkdir "$units/read.service.d"
    cat >"$units/read.service.d/a.conf"
    printf '%s\n' '[Unit]' DefaultDependencies=no SuccessAction=exit-force FailureAction=exit-force >"$units/read.service"
    printf '%s\n' '[Service]' Type=oneshot ExecStart= 'ExecStart=/usr/bin/env -0' "StandardOutput=file:$units/read" \
        >"$units/read.service.d/z.conf"
    mkdir "/sys/fs/cgroup/reader-${units##*.}"
    echo $$ >"/sys/fs/cgroup/reader-${units##*.}/cgroup.procs"
    # shellcheck disable=SC2016 # The inner shell expands it.
    unshare --mount sh -c 'while umount /usr/lib/systemd || umount /lib/systemd; do :; done 2>/dev/null
        mount -t tmpfs tmpfs /run; mkdir -p /run/systemd/system
        exec env -i XDG_RUNTIME_DIR="$0" SYSTEMD_UNIT_PATH="$0" timeout 120 /lib/systemd/systemd --user --unit=read.service' "$units" >&2
    cat "$units/read"
}

# shellcheck disable=SC2016 # Each program expands its own.
case $syntax in
unit) by_systemd <"$path" ;;
manager) by_systemd < <(sed 's/^\[Manager\]/[Service]/; s/^DefaultEnvironment/Environment/' "$path") ;;
environment-file) by_systemd <<<"[Service]"$'\n'"EnvironmentFile=$path" ;;
shell | sysconfig) env -i PATH="$PATH" HOME=/root bash --norc -ac '. "$0" >&2; env -0' "$path" ;;
pam)
    echo 'session required pam_env.so conffile=/dev/null' >/etc/pam.d/lab
    python3 -S /run/odd_clients.py pam_environment
    ;;
manifest)
    kubectl patch --local --type merge -p '{}' -f - -o jsonpath='{range .spec.containers[*].env[*]}{.name}={.value}{"\n"}{end}' <"$path" | tr '\n' '\0'
    ;;
docker-json)
    python3 -S -c 'import json, sys; print(*(f"{k}={v}" for k, v in json.load(sys.stdin)["proxies"].items()), sep="\0", end="")' <"$path"
    ;;
apt) apt-config dump --format '%f=%v%n' | tr '\n' '\0' ;;
git) git config --file "$path" --list | tr '\n' '\0' ;;
# These programs cannot print what they have read. Their scenarios run them again.
*) sed 's/ *= */=/' "$path" | tr '\n' '\0' ;;
esac

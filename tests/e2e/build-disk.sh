#!/bin/bash
# One step of building the guest's disk. `cargo xtask e2e` calls it as root.
set -euo pipefail
step=$1 work=$2 programs=$3 kernel=$4
root=$work/root

# No package's script can reach the network or leave a process behind.
sealed() { unshare --net --pid --mount --fork --kill-child "$@"; }

system() {
    [ ! -e "$root/complete" ] || return 0
    local packages=systemd,systemd-sysv,dbus,udev,kmod,procps,sudo,iproute2,iptables,conntrack,ethtool,curl,jq,ca-certificates
    packages+=,containerd,runc,containernetworking-plugins,squid-openssl,dnsmasq-base,docker-registry,busybox-static,sosreport
    debootstrap --foreign --variant=minbase --include=$packages bookworm "$root" http://deb.debian.org/debian >/dev/null
    sealed chroot "$root" /debootstrap/debootstrap --second-stage >/dev/null
    touch "$root/complete"
}

# image NAME:TAG PROGRAM...: BusyBox, the C library, and those programs.
image() {
    local files=$work/images/$1
    mkdir -p "$files"/{bin,etc,tmp,usr/local/bin}
    cp "$root/bin/busybox" "$files/bin/"
    for program in "${@:2}"; do cp "$programs/$program" "$files/usr/local/bin/"; done
    borrow "$files" /lib64/ld-linux-x86-64.so.2
}

# borrow DIRECTORY PATH...: files of the guest, with the libraries that they need.
borrow() {
    local libraries
    mapfile -t libraries < <(chroot "$root" ldd "${@:2}" 2>/dev/null | awk '$2 == "=>" { print $3 }' | sort -u)
    chroot "$root" tar -ch --hard-dereference "${@:2}" "${libraries[@]}" 2>/dev/null | tar -x -C "$1"
}

images() {
    image pause:3.10.1
    image etcd:3.4.16-0 etcd
    for name in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do image $name:v1.34.3 $name; done
    local proxy=$work/images/kube-proxy:v1.34.3
    borrow "$proxy" /usr/sbin/{xtables-nft-multi,conntrack} /usr/lib/x86_64-linux-gnu/xtables
    for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "$proxy/usr/sbin/$name"; done
}

fill_registry() {
    ip link set lo up
    chroot "$root" env REGISTRY_HTTP_ADDR=127.0.0.1:5000 docker-registry serve /etc/registry.yaml >/dev/null 2>&1 &
    for archive in "$work"/*=*.tar; do
        name=$(basename "$archive" .tar)
        until (: </dev/tcp/127.0.0.1/5000) 2>/dev/null; do sleep 0.1; done
        skopeo copy --quiet --insecure-policy --dest-tls-verify=false --dest-compress-level 1 "oci-archive:$archive" "docker://127.0.0.1:5000/${name/=/:}"
    done
}

certificate() {
    openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 3650 -subj "/CN=$1" \
        -addext "subjectAltName=DNS:$1" -keyout "$root/etc/$1.key" -out "$root/etc/$1.crt" 2>/dev/null
}

disk() {
    install "$programs"/{kubeadm,kubelet,kubectl} "$root/usr/bin/"
    cp -a "$kernel/lib/modules" "$root/usr/lib/"
    cp "$kernel"/boot/config-* "$root/boot/"
    certificate registry.outside.example
    certificate addon.default.svc
    cp "$root/etc/registry.outside.example.crt" "$root/usr/local/share/ca-certificates/"
    sealed chroot "$root" update-ca-certificates >/dev/null
    printf 'version: 0.1\nstorage:\n  filesystem:\n    rootdirectory: /var/lib/registry\n' >"$root/etc/registry.yaml"
    sealed env -u HTTPS_PROXY -u HTTP_PROXY -u https_proxy -u http_proxy bash "$0" fill_registry "$work" "$programs" "$kernel"

    mkdir -p "$root/job"
    echo node1 >"$root/etc/hostname"
    cat >"$root/etc/systemd/system/job.service" <<END
[Unit]
SuccessAction=reboot-immediate
FailureAction=reboot-immediate
[Service]
Environment=HOME=/root
WorkingDirectory=/job
ExecStart=bash -c 'bash scenario.sh 2>&1 | cat'
StandardOutput=tty
END
    ln -sf ../job.service "$root/etc/systemd/system/multi-user.target.wants/"
    for unit in {squid,docker-registry,getty@tty1,serial-getty@ttyS0,e2scrub_reap}.service timers.target; do
        ln -sf /dev/null "$root/etc/systemd/system/$unit"
    done
    mke2fs -q -F -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d "$root" "$work/disk.new" 8G
    mv "$work/disk.new" "$work/disk.img"
}

"$step"

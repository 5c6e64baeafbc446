#!/bin/busybox sh
# shellcheck shell=dash disable=SC2154
# PID 1 of a QEMU guest. `system` and `cgroups` come from the kernel's command line.
/bin/busybox --install -s /bin
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run
mkdir -p /proc /sys /dev /run /new

mount_system() {
    mount -t proc proc "$1/proc"
    mount -t sysfs sysfs "$1/sys"
    mount -t devtmpfs devtmpfs "$1/dev"
    mount -t tmpfs tmpfs "$1/run"
    mkdir -p "$1/dev/shm"
    ln -sf /proc/self/fd "$1/dev/"
    ln -sf fd/0 "$1/dev/stdin"
    if [ -z "$cgroups" ]; then
        mount -t cgroup2 cgroup2 "$1/sys/fs/cgroup"
        return
    fi
    mount -t tmpfs tmpfs "$1/sys/fs/cgroup"
    for hierarchy in systemd:none,name=systemd memory:memory net_cls:net_cls,net_prio; do
        mkdir "$1/sys/fs/cgroup/${hierarchy%:*}"
        mount -t cgroup -o "${hierarchy#*:}" cgroup "$1/sys/fs/cgroup/${hierarchy%:*}"
    done
    if [ "$cgroups" = hybrid ]; then
        mkdir "$1/sys/fs/cgroup/unified"
        mount -t cgroup2 cgroup2 "$1/sys/fs/cgroup/unified"
    fi
}

# A module that comes twice, or that needs another processor, fails to load.
for module in /modules/*.ko; do insmod "$module" 2>/dev/null; done

case $system in
disk)
    mount -t devtmpfs devtmpfs /dev
    mount -t ext4 /dev/vda /new
    mount -t 9p -o trans=virtio,msize=512000 job /new/job
    exec switch_root /new /lib/systemd/systemd
    ;;
shared)
    mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 root /new
    mount_system /new
    cp /job /bin/busybox /new/run/
    exec switch_root /new /bin/sh -c 'uname -sr; sh /run/job && echo "guest: passed"; /run/busybox reboot -f'
    ;;
*)
    mount_system ''
    sh -e /job && echo 'guest: passed'
    reboot -f
    ;;
esac

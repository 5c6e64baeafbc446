#!/bin/bash
# PID 1 of the node. It keeps the machine's programs and none of its settings.
set -eu
proxytrace=$1 client=$2

read -r outer_pid _ </proc/self/stat
mount -t proc proc /proc
mount -t tmpfs tmpfs /sys/fs/cgroup # The kernel refuses cgroup2 directly on top of cgroup2.
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/{init.scope,user.slice}
echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs

# What `fix` or a system's tool writes must never reach the machine.
mount --rbind /usr /usr
mount -o remount,bind,ro /usr

mount -t tmpfs tmpfs /dev/shm
mkdir /dev/shm/{etc,bin}
cp "$client" /dev/shm/bin/goclient
touch /dev/shm/bin/proxytrace
mount --bind "$proxytrace" /dev/shm/bin/proxytrace
for name in $(cd /etc && echo java-*) alternatives group ld.so.cache login.defs os-release passwd protocols security services; do
    [ ! -e "/etc/$name" ] || cp -aH "/etc/$name" /dev/shm/etc/
done
mount --bind /dev/shm/etc /etc
mount --rbind /dev/shm/bin /usr/local/bin
cd /
for directory in /var /run /tmp /home /root /opt /usr/local/share/ca-certificates /usr/lib/systemd /lib/systemd; do
    [ ! -d "$directory" ] || mount -t tmpfs tmpfs "$directory"
done
mkdir -p /var/log/pods /etc/{profile.d,pam.d}

echo node1 | tee /etc/hostname >/proc/sys/kernel/hostname
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
echo 'nameserver 10.20.0.53' >/etc/resolv.conf
echo 'hosts: files dns' >/etc/nsswitch.conf
printf 'Defaults env_reset,!fqdn\nALL ALL=(ALL) NOPASSWD:SETENV: ALL\n' >/etc/sudoers
printf '%s sufficient pam_permit.so\n' auth account session >/etc/pam.d/sudo

echo "$outer_pid"
read -r _ # The link to the outside exists now.
ip -batch - <<END
link set lo up
link set eth0 up
address add 192.168.50.10/24 dev eth0
address add fd00:50::10/64 dev eth0 nodad
route add default via 192.168.50.1
END
echo ready
cat >/dev/null

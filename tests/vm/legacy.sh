# shellcheck shell=bash
# A node with only cgroup v1, laid out as systemd does that, and with net_cls in use.
. tests/vm/guest.sh
all_mounts() { cat /proc/[0-9]*/task/*/mountinfo 2>/dev/null | sort -u; }
use_net_cls
before=$(all_mounts)
[[ $before != *cgroup2* ]]

step 'doctor'
proxytrace doctor | tee out
grep -q 'opened without a mount' out

step 'pods and units are named, however briefly they live'
uid=cd1d6ee0-6d80-4544-8c1f-c9dc32a785e0
drop_in=/etc/systemd/system/agent.service.d/proxy.conf
mkdir -p /var/log/pods/shop_cart_$uid "${drop_in%/*}"
printf '[Service]\nEnvironment=http_proxy=http://127.0.0.1:3128\n' >$drop_in
watch_start -w trace --service-cidr 10.96.0.0/12
[ "$(all_mounts)" = "$before" ]
kill -STOP "$TRACER"
for cgroup in kubepods/besteffort/pod$uid system.slice/agent.service; do
    http_proxy=http://127.0.0.1:3128 join "$V1/$cgroup" curl -so /dev/null http://10.96.0.1/
done
dial 1 /sys/fs/cgroup/net_cls/class
kill -CONT "$TRACER"
watch_stop || (($? == 1))
holds trace 'any(.findings[]; .code == "internal-via-proxy" and .process.pod == "shop/cart")'
holds trace "any(.findings[]; .process.unit == \"agent.service\" and .fix.edits[0].path == \"$drop_in\")"
[ "$(ports trace)" = '1 3128' ]
[ "$(all_mounts)" = "$before" ]

step 'a narrower cgroup'
watch_start -w trace --force --cgroup system.slice
dial 1 $V1/system.slice/one.service/below
dial 2 $V1/user.slice
watch_stop
[ "$(ports trace)" = 1 ]

step 'a node in a container sees only itself'
cat >nested.sh <<'END'
mount --bind /sys/fs/cgroup/systemd/docker/node /mnt
mount -t tmpfs tmpfs /sys/fs/cgroup
mkdir /sys/fs/cgroup/systemd
mount --move /mnt /sys/fs/cgroup/systemd
proxytrace -w trace --force -- bash -c ': </dev/tcp/127.0.0.1/1; touch ready; until [ -e dialled ]; do sleep 0.1; done'
END
join $V1/docker/node unshare --pid --fork --mount-proc bash -e nested.sh >out 2>err &
await ls ready
dial 2 $V1/user.slice
touch dialled
wait $!
[ "$(ports trace)" = 1 ]

step 'COMMAND keeps its limit on locked memory'
[ "$(ulimit -l 64 && proxytrace -q -- bash -c 'ulimit -Sl; ulimit -Hl' | xargs)" = '64 64' ]

step "a kernel thread's dial is nobody's"
socat -u TCP4-LISTEN:2049 CREATE:request &
await sh -c 'ss -Hltn | grep :2049'
watch_start -w trace --force
timeout -s KILL 60 mount -i -t nfs4 -o vers=4,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /mnt &
await test -s request
dial 1 $V1/user.slice
watch_stop
[ "$(ports trace)" = 1 ]

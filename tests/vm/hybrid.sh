# shellcheck shell=bash
# Both versions, on a kernel that takes sockets out of their cgroups once net_cls is used.
. tests/vm/guest.sh
V2=/sys/fs/cgroup/unified
mkdir $V2/system.slice $V1/system.slice

step 'a watch that goes blind says so'
watch_start -w trace --cgroup $V2/system.slice --strict
dial 1 $V2/system.slice/one.service
use_net_cls
dial 2 $V2/system.slice/one.service
status=0
watch_stop || status=$?
((status == 1))
grep -q 'is blind' err
[ "$(ports trace)" = 1 ]
holds trace '.summary.outcome == "inconclusive" and any(.nodes[0].notices[]; contains("blind to 1 dial"))'

step 'one that would be blind is refused'
for command in 'proxytrace -d 1s' 'proxytrace doctor'; do
    status=0
    $command --cgroup $V2/system.slice >out 2>&1 || status=$?
    ((status == 2))
    grep -q 'is blind' out
done

step 'the ways out work'
watch_start -w trace --force --cgroup $V1/system.slice
dial 1 $V1/system.slice/one.service
dial 2 $V1/user.slice
watch_stop
[ "$(ports trace)" = 1 ]

uid=cd1d6ee0-6d80-4544-8c1f-c9dc32a785e0
mkdir -p /var/log/pods/shop_cart_$uid
watch_start -w trace --force --strict
(
    echo "$BASHPID" >$V2/system.slice/one.service/cgroup.procs
    dial 1 $V1/kubepods/pod$uid
)
watch_stop || (($? == 1))
jq -es 'any(.pod == "shop/cart") and all(.type != "lost")' trace >/dev/null

# shellcheck shell=dash
# With nothing but BusyBox: a pod sends a service address to a port that its variables call a proxy.
uname -srm
ip link set lo up
httpd -p 127.0.0.1:3128 -h /run
proxytrace doctor

uid=cd1d6ee0-6d80-4544-8c1f-c9dc32a785e0
mkdir -p /sys/fs/cgroup/kubepods/pod$uid /var/log/pods/shop_cart_$uid
cat >/run/pod <<END
echo \$\$ >/sys/fs/cgroup/kubepods/pod$uid/cgroup.procs
http_proxy=http://127.0.0.1:3128 wget -q -O /dev/null http://10.96.0.1/
sleep 1
END

proxytrace --service-cidr 10.96.0.0/12 -w /run/trace.gz -- sh /run/pod
proxytrace report --format json /run/trace.gz >/run/report || true
grep -q '"code": "internal-via-proxy"' /run/report
grep -q '"pod": "shop/cart"' /run/report

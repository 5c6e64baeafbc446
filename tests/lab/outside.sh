#!/bin/bash
# PID 1 of the world outside the node: a gateway, Squid, a SOCKS proxy, a resolver and a registry.
# It has no route out, and it ends when its input closes.
set -eu
client=$1

read -r outer_pid _ </proc/self/stat
echo "$outer_pid"
mount -t proc proc /proc
mount -t tmpfs tmpfs /dev/shm
cp "$client" /dev/shm/origin
cd /dev/shm
read -r _ # The link to the node exists now.

ip -batch - <<END
link set lo up
link set gateway up
address add 192.168.50.1/24 dev gateway
address add fd00:50::1/64 dev gateway nodad
address add 10.20.0.2/32 dev lo
address add 10.20.0.53/32 dev lo
address add 203.0.113.10/24 dev lo
END
nft -f - <<END
table inet firewall {
    chain input {
        type filter hook input priority 0
        iifname "gateway" ip daddr 203.0.113.11 reject
        iifname "gateway" ip daddr 203.0.113.12 reject with icmp host-unreachable
        iifname "gateway" ip daddr 203.0.113.0/24 drop
    }
}
END

names=(registry.outside.example denied.outside.example registry-1.docker.io registry.k8s.io k8s.gcr.io www.example.com mirror.example.com)
echo "203.0.113.10 ${names[*]} hidden.outside.example registry" >hosts
echo "alice:$(openssl passwd -apr1 'right horse')" >passwords
cat >common.conf <<END
visible_hostname proxy.corp.example
hosts_file /dev/shm/hosts
dns_nameservers 10.20.0.53
cache deny all
cache_mem 0
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
max_filedescriptors 2048
END
cat >squid.conf <<END
http_port 3128
http_port 3129 name=login
auth_param basic program /usr/lib/squid/basic_ncsa_auth /dev/shm/passwords
auth_param basic children 1
acl needs_login myportname login
acl logged_in proxy_auth REQUIRED
acl denied dstdomain -n denied.outside.example
acl tls port 443
http_access deny needs_login !logged_in
http_access deny denied
http_access deny CONNECT !tls
http_access allow all
include /dev/shm/common.conf
END

dnsmasq --conf-file=/dev/null --pid-file= --no-resolv --no-hosts --listen-address=10.20.0.53 --bind-interfaces --local=/#/ \
    --host-record=proxy.corp.example,proxy.example.com,10.20.0.2 \
    --host-record=dual.corp.example,10.20.0.2,2001:db8::2 \
    --host-record="$(IFS=,; echo "${names[*]}"),203.0.113.10"
./origin serve 203.0.113.10 &
echo $! >origin.pid
microsocks -i 10.20.0.2 -p 1080 >/dev/null 2>&1 &
microsocks -i 10.20.0.2 -p 1081 -u alice -P CANARYsocks >/dev/null 2>&1 &
squid -N -f squid.conf >/dev/null 2>&1 &
until (: </dev/tcp/10.20.0.2/3129 && : </dev/tcp/203.0.113.10/443) 2>/dev/null; do
    kill -0 $!
    sleep 0.05
done
echo ready
cat >/dev/null

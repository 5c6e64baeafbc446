# shellcheck shell=bash
# The proxy inspects TLS. containerd cannot pull until `fix --ca` makes it trust the proxy's authority, nor after `--undo`.
. ./guest.sh
pull=(kubeadm config images pull --config /root/kubeadm.yaml)

cannot_pull() { exits 1 "$@" "${pull[@]}" >/tmp/log 2>&1 && grep 'certificate signed by unknown authority' /tmp/log; }
list_store() { find /etc/ssl /usr/local/share/ca-certificates \( -type f -exec sha256sum {} + \) -o -printf '%p %l\n' | sort; }

step 'start a proxy that inspects'
mkdir /run/inspector
openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 30 -subj '/CN=Example Corp Inspection CA' \
    -addext keyUsage=critical,keyCertSign -keyout /run/inspector/ca.key -out /run/inspector/ca.crt 2>/dev/null
/usr/lib/squid/security_file_certgen -c -s /run/inspector/certificates -M 4MB >/dev/null
cat >/run/inspector/squid.conf <<END
http_port 3130 ssl-bump tls-cert=/run/inspector/ca.crt tls-key=/run/inspector/ca.key generate-host-certificates=on
sslcrtd_program /usr/lib/squid/security_file_certgen -s /run/inspector/certificates -M 4MB
sslcrtd_children 2 startup=1
tls_outgoing_options cafile=/etc/registry.outside.example.crt default-ca=off
acl hello at_step SslBump1
ssl_bump peek hello
ssl_bump bump all
http_access allow all
cache deny all
pid_filename none
pinger_enable off
max_filedescriptors 4096
END
chown -R proxy /run/inspector
systemctl kill --signal KILL outside-squid
systemd-run --quiet --property NetworkNamespacePath=/run/netns/outside --unit outside-inspector squid -N -n inspector -f /run/inspector/squid.conf
PROXY=http://proxy.corp.example:3130
cp /run/inspector/ca.crt /root/corp-ca.crt
within 120 curl -f --cacert /root/corp-ca.crt --proxy $PROXY https://registry.outside.example/v2/
give_containerd_the_proxy "$WHOLE_LIST"
log_in_with "$WHOLE_LIST"
list_store >/tmp/store

step 'containerd cannot pull, and the watch says why'
cannot_pull proxytrace -w rejected.jsonl.gz --
cat /tmp/log
report rejected.jsonl.gz /tmp/report
holds /tmp/report '.findings[0] | .code == "tls-rejected" and .process.unit == "containerd.service"
    and (tostring | contains("/etc/ssl/certs/ca-certificates.crt"))'

step 'the fix'
proxytrace fix --ca /root/corp-ca.crt --apply --restart --yes --timeout 15m

step 'kubeadm init'
kubeadm init --config /root/kubeadm.yaml --skip-token-print >/dev/null
proxytrace fix --ca /root/corp-ca.crt --apply --restart --yes 2>&1 | tee /tmp/log
grep -q 'nothing to change' /tmp/log

step 'the trust is taken away'
proxytrace fix --undo --restart --timeout 15m
list_store | diff /tmp/store -
cannot_pull
echo 'guest: passed'

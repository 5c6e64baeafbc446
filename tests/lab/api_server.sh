#!/bin/bash
# Starts a real etcd and kube-apiserver on the lab's node. The token of each user is its name.
set -eu
mkdir -p /run/cluster /root/.kube
cd /run/cluster
openssl genrsa -out accounts.key 2048 2>/dev/null
printf '%s\n' admin,admin,1,system:masters reader,reader,2 plugin,plugin,3,system:masters >tokens.csv
cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: [plugin, reader]}]
END

ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --advertise-address 192.168.50.10 \
    --service-cluster-ip-range 10.96.0.0/12 --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key --service-account-issuer lab \
    --disable-admission-plugins ServiceAccount --allow-privileged \
    --audit-policy-file audit.yaml --audit-log-path requests.jsonl >api-server.log 2>&1 &

cat >/root/.kube/config <<END
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: 'https://127.0.0.1:6443', insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: admin}}]
END
while kill -0 $! && ((SECONDS < 90)); do
    ! kubectl get service/kubernetes namespace/kube-system >/dev/null 2>&1 || exit 0
    sleep 0.2
done
tail api-server.log >&2
exit 1

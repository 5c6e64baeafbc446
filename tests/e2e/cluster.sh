# shellcheck shell=bash
# NO_PROXY has the node, and neither the ranges nor .svc. The fault shows when an add-on arrives.
. ./guest.sh
list=localhost,127.0.0.1,node1,192.168.50.10
image=localhost/proxytrace:$(proxytrace --version | cut -d ' ' -f 2)
manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
call_webhook() { kubectl create secret generic probe --dry-run=server; }
has_no_tracers() { [ -z "$(kubectl get pods -l app.kubernetes.io/name=proxytrace -o name)" ]; }

# debug PROFILE ARGUMENT...: runs proxytrace in a debug pod, and prints its log.
debug() {
    local pod
    pod=$(kubectl debug node/node1 --profile="$1" --image="$image" -- proxytrace "${@:2}" | grep -o 'node-debugger-[a-z0-9-]*')
    within 300 kubectl logs "$pod"
    kubectl logs --follow "$pod"
}

step 'build the cluster'
log_in_with $list
give_containerd_the_proxy $list
exits 1 proxytrace audit
kubeadm init --config /root/kubeadm.yaml --skip-token-print >/dev/null
ctr -n k8s.io images import proxytrace.oci.tar
within 600 kubectl get serviceaccount default
sed "s/CERTIFICATE/$(base64 -w0 /etc/addon.default.svc.crt)/" addon.yaml | kubectl apply -f -
kubectl wait pod/addon --for=condition=Ready --timeout=10m
call_webhook && false
while sleep 10; do call_webhook >/dev/null 2>&1 || true; done &
calling=$!

step 'a debug pod without privilege, and a pod without hostPID'
debug general | tee /tmp/log
grep -q -- --profile=sysadmin /tmp/log
kubectl run blind --image="$image" --privileged --restart=Never
within 300 sh -c 'kubectl logs blind | grep "lacks hostPID"'

step 'the debug pod'
debug sysadmin --duration 45s -w /host/tmp/webhook.jsonl.gz
cp /tmp/webhook.jsonl.gz .
report webhook.jsonl.gz /tmp/fault
line=$(($(grep -n 'name: NO_PROXY' $manifest | cut -d : -f 1) + 1))
holds /tmp/fault ".findings[0] | .code == \"internal-via-proxy\" and .process.pod == \"kube-system/kube-apiserver-node1\"
    and .settings[0].path == \"$manifest\" and .settings[0].line == $line and any(.settings[]; .path == \"/etc/profile.d/proxy.sh\")
    and any(.targets[]; . == \"addon.default.svc:443\")"

step 'the plugin, with a node that does not exist'
kubectl proxytrace node1 ghost --duration 30s --start-timeout 5m --save plugin | tee /tmp/log
grep -q '^error\[internal-via-proxy\]: kube-apiserver' /tmp/log
grep -q 'ghost: no trace' /tmp/log
has_no_tracers

step 'the plugin, with read access alone'
kubectl apply -f shop.yaml
kubectl create clusterrolebinding reader --clusterrole view --user reader
kubectl proxytrace --audit --as reader | tee /tmp/log
grep -q 'could not be read: .*nodes' <(tr -s ' \n' ' ' </tmp/log)
exits 1 kubectl proxytrace --audit --format json >/tmp/report
holds /tmp/report 'any(.findings[]; .process.workload == "deployment/shop" and .targets[0] == "10.96.0.0/12"
    and .settings[0].path == "configmap/proxy in default") and any(.findings[]; .process.name == "kube-apiserver")
    and (.nodes[0].cluster | all(contains("assumed") | not))'
kubectl delete -f shop.yaml

step 'the plugin, asked about a URL'
kubectl apply -f clients.yaml
kubectl wait pod/works pod/fails --for=condition=Ready --timeout=10m
ask() { kubectl proxytrace check https://registry.outside.example "$@" --start-timeout 5m; }
ask pod/fails
ask pod/works --probe | tee /tmp/log
grep -q '^result: the probe works' /tmp/log
exits 1 ask pod/fails --probe >/tmp/log
cat /tmp/log
grep -q proxy-unreachable /tmp/log
has_no_tracers
kubectl delete -f clients.yaml

step 'the plugin, interrupted'
kubectl-proxytrace -l kubernetes.io/os=linux --duration 10m --start-timeout 5m >/tmp/log 2>&1 &
within 300 grep 'node1: watching' /tmp/log
kill -INT $!
wait $! || (($? == 130))
has_no_tracers

step 'the DaemonSet'
own() { kubectl -n proxytrace "$@"; }
has_finding() { curl -s 192.168.50.10:9793/metrics | grep '^proxytrace_findings.*internal-via-proxy.*pod/kube-apiserver-node1'; }
kubectl apply -f daemonset.yaml
own rollout status daemonset/proxytrace --timeout=10m
within 300 has_finding
within 120 sh -c 'kubectl -n proxytrace logs daemonset/proxytrace | grep "^error.internal-via-proxy"'
kill $calling

step 'the DaemonSet, killed'
restarted=$(date -u +%FT%TZ)
kill -9 "$(pgrep -f '^proxytrace --write')"
own wait pod --all --for=jsonpath='{.status.containerStatuses[0].restartCount}'=1 --timeout=10m
within 300 curl -f 192.168.50.10:9793/healthz
own exec daemonset/proxytrace -- proxytrace report /var/log/proxytrace --since 2h --until "$restarted" >/tmp/log || (($? == 1))
grep -q '^error\[internal-via-proxy\]: kube-apiserver' /tmp/log
own exec daemonset/proxytrace -- proxytrace anonymize /var/log/proxytrace -w - >public.jsonl
own delete daemonset/proxytrace --cascade=foreground
cp -r /var/log/proxytrace folder
(($(find folder -type f | wc -l) == 2))
for trace in public.jsonl folder; do
    report $trace /tmp/fault
    holds /tmp/fault "(.nodes | length == 1) and .findings[0].code == \"internal-via-proxy\" and .findings[0].settings[0].line == $line"
done

step 'apply the fix'
mend webhook.jsonl.gz
within 900 call_webhook
within 600 kubectl wait apiservice/v1.addon.example --for=condition=Available
within 600 proxytrace audit --strict
[ "$(find /etc/kubernetes/manifests -type f -name '*proxytrace*')" = '' ]
proxytrace --strict -w healed.jsonl.gz -- kubectl create secret generic probe --dry-run=server
echo 'guest: passed'

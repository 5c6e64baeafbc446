# shellcheck shell=bash
# Three runs of kubeadm on one node: two that fail, and one that is set up right.
. ./guest.sh
init=(kubeadm init --config /root/kubeadm.yaml --skip-token-print)
pull=(kubeadm config images pull --config /root/kubeadm.yaml)

step 'containerd has no drop-in'
log_in_with "$WHOLE_LIST"
sudo -E proxytrace -w no-drop-in.jsonl.gz -- timeout 20 "${pull[@]}" || true
report no-drop-in.jsonl.gz /tmp/report
holds /tmp/report '.findings[0] | .code == "external-direct" and .severity == "error" and .process.unit == "containerd.service"
    and .fix.edits[0].path == "/etc/systemd/system/containerd.service.d/http-proxy.conf"'
apply_fix /tmp/report external-direct
"${pull[@]}"

step "the node's address is missing from NO_PROXY"
log_in_with localhost,127.0.0.1
# shellcheck disable=SC2024 # This shell is root too.
sudo -E proxytrace -w node-missing.jsonl.gz -- "${init[@]}" >kubeadm.log 2>/tmp/err &
timeout 900 sed -E '/^(error.internal-via-proxy.: kubeadm|summary)/q' <(tail -n +1 -F /tmp/err 2>&-)
shown=$(date +%s%3N)
pgrep -x kubeadm >/dev/null
within 600 grep '^error\[internal-via-proxy\]: kube-scheduler' /tmp/err
pkill -x kubeadm
within 60 grep '^summary' /tmp/err
sed '1,/^error/d' /tmp/err
asked=$(zcat node-missing.jsonl.gz | jq -s '.[0].clock + first(.[] | select(.request.target == "192.168.50.10:6443")).time / 1000 | floor')
echo "the finding appeared $((shown - asked)) ms after the first wrong request"
((shown - asked < 10000))
kubeadm reset --force >/dev/null

step 'everything is set up right'
log_in_with "$WHOLE_LIST"
sudo -E proxytrace --strict -w healthy.jsonl.gz -- "${init[@]}"
report healthy.jsonl.gz /tmp/report
holds /tmp/report '.summary | .errors + .warnings + .lost_events == 0 and .connections > 100'
proxytrace audit --strict
echo 'guest: passed'

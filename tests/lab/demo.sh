# shellcheck shell=bash
# A control plane whose NO_PROXY lacks the service range, behind a real Squid.
list=localhost,127.0.0.1,192.168.50.10
manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
mkdir -p "${manifest%/*}"
printf 'export %s\n' "HTTPS_PROXY=$PROXY" "NO_PROXY=$list" >/etc/profile.d/proxy.sh
cat >$manifest <<END
apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver
  namespace: kube-system
spec:
  containers:
  - command:
    - kube-apiserver
    - --service-cluster-ip-range=10.96.0.0/12
    env:
    - name: HTTPS_PROXY
      value: $PROXY
    - name: NO_PROXY
      value: $list
    - name: no_proxy
      value: $list
END
go_as kube-apiserver
export -f in_pod in_cgroup

echo '$ sudo proxytrace    # while the API server calls a service'
proxytrace -- bash -c "HTTPS_PROXY=$PROXY NO_PROXY=$list no_proxy=$list \
    in_pod kube-system/kube-apiserver-node1 kube-apiserver get https://10.96.7.7/apis 2>/dev/null; true" 2>&1

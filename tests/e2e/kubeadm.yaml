apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
imageRepository: registry.outside.example
kubernetesVersion: v1.34.3
networking: {serviceSubnet: 10.96.0.0/12, podSubnet: 10.244.0.0/16}
dns: {disabled: true}
etcd: {local: {imageTag: 3.4.16-0}}
# The rest keeps an emulated machine from timing out.
encryptionAlgorithm: ECDSA-P256
scheduler:
  extraArgs: [{name: leader-elect, value: "false"}]
controllerManager:
  extraArgs: [{name: leader-elect, value: "false"}, {name: node-monitor-grace-period, value: 10m}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {taints: []}
patches: {directory: /etc/kubernetes/patches}
timeouts: {controlPlaneComponentHealthCheck: 15m, kubernetesAPICall: 5m}

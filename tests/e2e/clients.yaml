# Two pods whose specs look equally right. Nothing listens on the second one's port.
apiVersion: v1
kind: Pod
metadata: {name: works}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: registry.outside.example/addon:1
      command: [/usr/local/bin/addon, idle]
      env:
        - {name: HTTPS_PROXY, value: "http://10.20.0.2:3128"}
        - {name: NO_PROXY, value: "10.96.0.0/12,.svc,.cluster.local"}
      volumeMounts: [{name: trust, mountPath: /etc/ssl/certs/ca-certificates.crt}]
  volumes: [{name: trust, hostPath: {path: /etc/ssl/certs/ca-certificates.crt}}]
---
apiVersion: v1
kind: Pod
metadata: {name: fails}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: client
      image: registry.outside.example/addon:1
      command: [/usr/local/bin/addon, idle]
      env:
        - {name: HTTPS_PROXY, value: "http://10.20.0.2:3129"}
        - {name: NO_PROXY, value: "10.96.0.0/12,.svc,.cluster.local"}
      volumeMounts: [{name: trust, mountPath: /etc/ssl/certs/ca-certificates.crt}]
  volumes: [{name: trust, hostPath: {path: /etc/ssl/certs/ca-certificates.crt}}]

# A workload that takes a faulty list from a ConfigMap, and keeps asking the API server.
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data: {HTTPS_PROXY: "http://10.20.0.2:3128", NO_PROXY: .svc}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      nodeName: node1
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: registry.outside.example/addon:1
          command: [/usr/local/bin/addon, idle]
          envFrom: [{configMapRef: {name: proxy}}]
          readinessProbe: {exec: {command: [/usr/local/bin/addon, get, "https://10.96.0.1"]}, periodSeconds: 5, timeoutSeconds: 5}

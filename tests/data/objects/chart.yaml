---
# Source: shop/templates/proxy.yaml
apiVersion: v1
kind: Secret
metadata:
  name: shop-proxy
  namespace: shop
data:
  password: cXpxenF6

---
# Source: shop/templates/proxy.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-proxy
  namespace: shop
data:
  NO_PROXY: "localhost,.svc,.cluster.local"
---
# Source: shop/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      initContainers:
        - name: wait
          image: shop
          envFrom:
            - configMapRef:
                name: shop-proxy
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: shop-proxy
                  key: password
            - name: HTTPS_PROXY
              value: "http://shop:$(PASSWORD)@proxy.corp.example:3128"
      containers:
        - name: web
          image: shop
          envFrom:
            - configMapRef:
                name: shop-proxy
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: shop-proxy
                  key: password
            - name: HTTPS_PROXY
              value: "http://shop:$(PASSWORD)@proxy.corp.example:3128"
        - name: logs
          image: shop
---
# Source: shop/templates/workloads.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shop-backup
  namespace: shop
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: shop
              envFrom:
                - configMapRef:
                    name: shop-proxy
              env:
                - name: PASSWORD
                  valueFrom:
                    secretKeyRef:
                      name: shop-proxy
                      key: password
                - name: HTTPS_PROXY
                  value: "http://shop:$(PASSWORD)@proxy.corp.example:3128"

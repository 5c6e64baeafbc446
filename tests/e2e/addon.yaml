# A webhook, which the API server calls by name, and an APIService, which it calls by address.
apiVersion: v1
kind: Pod
metadata: {name: addon, labels: {app: addon}}
spec:
  containers:
    - name: addon
      image: registry.outside.example/addon:1
      command: [addon, webhook, /node/addon.default.svc.crt, /node/addon.default.svc.key]
      volumeMounts: [{name: node, mountPath: /node}]
  volumes: [{name: node, hostPath: {path: /etc}}]
---
apiVersion: v1
kind: Service
metadata: {name: addon}
spec:
  selector: {app: addon}
  clusterIP: 10.96.7.7
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.addon.example}
spec:
  service: {name: addon, namespace: default}
  caBundle: CERTIFICATE
  group: addon.example
  version: v1
  groupPriorityMinimum: 10
  versionPriority: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: addon}
webhooks:
  - name: secrets.addon.example
    clientConfig: {service: {name: addon, namespace: default}, caBundle: CERTIFICATE}
    rules: [{operations: [CREATE], resources: [secrets], apiGroups: [""], apiVersions: [v1]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30

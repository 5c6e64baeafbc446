# Has the Prometheus Operator scrape daemonset.yaml. Add the labels that your Prometheus selects monitors by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: proxytrace
  namespace: proxytrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: proxytrace
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
        # A finding's namespace is the accused workload's, and a new pod on the same node raises no new alert.
        - action: labeldrop
          regex: namespace|pod|container

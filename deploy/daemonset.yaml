# Records on every node until it is deleted, for clusters where a kubectl plugin is not an option.
#
#   kubectl apply -f daemonset.yaml       # then provoke the fault
#   kubectl logs -l app.kubernetes.io/name=proxytrace --tail=-1 >cluster.jsonl
#   kubectl delete -f daemonset.yaml
#   proxytrace report cluster.jsonl
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proxytrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: proxytrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: proxytrace
    spec:
      hostPID: true
      hostNetwork: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: proxytrace
          image: localhost/proxytrace:0.1.0
          imagePullPolicy: IfNotPresent
          command: [proxytrace, --quiet, --max-size, 6M, --write, "-"]
          securityContext:
            privileged: true

# The least that `kubectl proxytrace --audit` and `kubectl proxytrace check` need. It allows no Secret, and no change.
#
#   kubectl apply -f reader.yaml
#   kubectl create clusterrolebinding proxytrace-reader --clusterrole proxytrace-reader --group YOUR-TEAM
#
# A rule for every group would cover Secrets too, so add a rule for each group of custom resources that is to be audited.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proxytrace-reader
rules:
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, configmaps, services]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [endpoints]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, servicecidrs]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]

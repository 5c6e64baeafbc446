apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-proxy
  namespace: {{ .Release.Namespace }}
data:
  NO_PROXY: {{ join "," .Values.proxy.exempt | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-proxy
  namespace: {{ .Release.Namespace }}
data:
  password: {{ b64enc .Values.proxy.password }}

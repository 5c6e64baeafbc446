{{- define "shop.proxy" -}}
envFrom:
  - configMapRef:
      name: {{ .Release.Name }}-proxy
env:
  - name: PASSWORD
    valueFrom:
      secretKeyRef:
        name: {{ .Release.Name }}-proxy
        key: password
  - name: HTTPS_PROXY
    value: {{ printf "http://shop:$(PASSWORD)@%s" .Values.proxy.host | quote }}
{{- end }}

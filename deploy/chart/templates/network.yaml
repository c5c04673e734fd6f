{{- if .Values.networkPolicy.enabled }}
# The controller may go anywhere: it needs GitHub, PyPI, Kubernetes and its store.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {{ include "farm.controllerLabels" . }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7070}, {port: 7080}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-agent
spec:
  podSelector:
    matchLabels: {{ include "farm.agentLabels" . }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 7070}]
      to:
        - podSelector:
            matchLabels: {{ include "farm.controllerLabels" . }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range .Values.networkPolicy.agentEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

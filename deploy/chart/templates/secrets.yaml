{{- /* What is made at install is kept through upgrades. */ -}}
{{- if not .Values.secrets.token }}
{{- $name := include "farm.tokenSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data: {{ (lookup "v1" "Secret" .Release.Namespace $name).data | default (dict "FARM_TOKEN" (randAlphaNum 48 | b64enc)) | toJson }}
{{- end }}
{{- if not .Values.secrets.tls }}
{{- $name := include "farm.tlsSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- $names := list "localhost" (printf "%s.%s.svc" .Release.Name .Release.Namespace) }}
  {{- $addresses := list "127.0.0.1" }}
  {{- range .Values.controller.hosts }}
    {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
  {{- end }}
  {{- $authority := genCA "Kernelfarm" 3650 }}
  {{- $own := genSignedCert .Release.Name $addresses $names 3650 $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}

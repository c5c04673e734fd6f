{{- define "farm.controllerLabels" -}}
{app.kubernetes.io/name: kernelfarm, app.kubernetes.io/instance: {{ quote .Release.Name }}, app.kubernetes.io/component: controller}
{{- end }}

{{- define "farm.agentLabels" -}}
{app.kubernetes.io/name: kernelfarm, app.kubernetes.io/instance: {{ quote .Release.Name }}, app.kubernetes.io/component: agent}
{{- end }}

{{- define "farm.tokenSecret" -}}
{{ .Values.secrets.token | default (print .Release.Name "-token") }}
{{- end }}

{{- define "farm.tlsSecret" -}}
{{ .Values.secrets.tls | default (print .Release.Name "-tls") }}
{{- end }}

{{- /* Whether all state is outside the pod. */ -}}
{{- define "farm.stateless" -}}
{{ if and .Values.secrets.database .Values.secrets.blobs }}yes{{ end }}
{{- end }}

{{- define "farm.podSecurity" -}}
{runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "farm.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

# The operator makes each pool's pods from this.
apiVersion: v1
kind: PodTemplate
metadata:
  name: {{ .Release.Name }}-agent
template:
  metadata:
    labels: {{ include "farm.agentLabels" . }}
  spec:
    serviceAccountName: {{ .Release.Name }}-agent
    automountServiceAccountToken: false
    enableServiceLinks: false
    restartPolicy: Never
    terminationGracePeriodSeconds: {{ int .Values.agent.drainSeconds }}
    securityContext: {{ include "farm.podSecurity" . }}
    imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
    containers:
      - name: agent
        image: {{ quote .Values.agent.image }}
        args:
          - --controller={{ .Values.agent.controllerUrl | default (printf "https://%s.%s.svc:7070" .Release.Name .Release.Namespace) }}
          - --token-file=/run/kernelfarm/token
          - --ca-file=/run/kernelfarm/ca.crt
          - --ready-file=/tmp/ready
        env:
          - {name: FARM_HOME, value: /var/lib/kernelfarm}
          - {name: FARM_LOG_FORMAT, value: json}
          - {name: HOME, value: /tmp}
          {{- range .Values.agent.env }}
          - {{ toJson . }}
          {{- end }}
        readinessProbe: {exec: {command: [test, -e, /tmp/ready]}, timeoutSeconds: 5}
        resources: {{ toJson .Values.agent.resources }}
        securityContext: {{ include "farm.containerSecurity" . }}
        volumeMounts:
          - {name: home, mountPath: /var/lib/kernelfarm}
          - {name: tmp, mountPath: /tmp}
          - {name: access, mountPath: /run/kernelfarm}
    volumes:
      - {name: home, emptyDir: {sizeLimit: {{ .Values.agent.scratch }}}}
      - {name: tmp, emptyDir: {}}
      - name: access
        projected:
          sources:
            - serviceAccountToken: {path: token, audience: kernelfarm, expirationSeconds: 3600}
            - secret: {name: {{ include "farm.tlsSecret" . }}, items: [{key: ca.crt, path: ca.crt}]}
{{- range $name, $spec := .Values.pools }}
---
apiVersion: kernelfarm.dev/v1alpha1
kind: GpuPool
metadata:
  name: {{ quote $name }}
spec: {{ toJson $spec }}
{{- end }}

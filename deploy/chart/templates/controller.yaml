{{- $secrets := .Values.secrets }}
{{- $stateless := include "farm.stateless" . }}
{{- if and (gt (int .Values.controller.replicas) 1) (not $stateless) }}
{{- fail "several controllers share PostgreSQL and S3: set secrets.database and secrets.blobs" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "farm.controllerLabels" . }}
spec:
  replicas: {{ .Values.controller.replicas }}
  strategy: {type: {{ if $stateless }}RollingUpdate{{ else }}Recreate{{ end }}}
  selector:
    matchLabels: {{ include "farm.controllerLabels" . }}
  template:
    metadata:
      labels: {{ include "farm.controllerLabels" . }}
      annotations:
        kernelfarm.dev/config: {{ sha256sum .Values.config | quote }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      securityContext: {{ include "farm.podSecurity" . }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.controller.nodeSelector }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "farm.controllerLabels" . }}
      containers:
        - name: controller
          image: {{ quote .Values.controller.image }}
          args:
            - --kubernetes={{ .Release.Name }}
            - --grpc=0.0.0.0:7070
            - --http=0.0.0.0:7080
            - --config=/etc/kernelfarm/config/config.toml
            - --tls-cert=/etc/kernelfarm/tls/tls.crt
            - --tls-key=/etc/kernelfarm/tls/tls.key
          env:
            - {name: FARM_HOME, value: /var/lib/kernelfarm}
            - {name: FARM_LOG_FORMAT, value: json}
            - {name: HOME, value: /tmp}
            {{- if $secrets.githubAppKey }}
            - {name: GITHUB_APP_KEY_FILE, value: /etc/kernelfarm/github/private-key.pem}
            {{- end }}
            {{- range .Values.controller.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom:
            {{- range compact (list (include "farm.tokenSecret" .) $secrets.github $secrets.database $secrets.blobs $secrets.agentToken) }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: http, containerPort: 7080}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources: {{ toJson .Values.controller.resources }}
          securityContext: {{ include "farm.containerSecurity" . }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/kernelfarm}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/kernelfarm/config}
            - {name: tls, mountPath: /etc/kernelfarm/tls}
            {{- if $secrets.githubAppKey }}
            - {name: github, mountPath: /etc/kernelfarm/github}
            {{- end }}
            {{- range .Values.controller.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if $stateless }}
        - {name: home, emptyDir: {sizeLimit: {{ .Values.controller.storage.size }}}}
        {{- else }}
        - {name: home, persistentVolumeClaim: {claimName: {{ .Release.Name }}}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: tls, secret: {secretName: {{ include "farm.tlsSecret" . }}}}
        {{- with $secrets.githubAppKey }}
        - {name: github, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.controller.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "farm.controllerLabels" . }}
spec:
  type: {{ .Values.controller.serviceType }}
  selector: {{ include "farm.controllerLabels" . }}
  ports:
    - {name: grpc, port: 7070, targetPort: grpc}
    - {name: http, port: 7080, targetPort: http}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  config.toml: {{ toJson .Values.config }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "farm.controllerLabels" . }}
{{- if not $stateless }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.controller.storage.size }}}}
  {{- with .Values.controller.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}

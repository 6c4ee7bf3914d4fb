{{- if .Values.replicas }}
{{- $hasWebhook := dig "webhook" "enabled" true .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: multikueue-agent
data:
  agent.yaml: | {{- include "agent.config" . | nindent 4 }}
---
# The agent registers its webhook at this name, and makes the certificate for it.
apiVersion: v1
kind: Service
metadata:
  name: multikueue-agent
spec:
  selector: {{- include "agent.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: multikueue-agent
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: multikueue-agent
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "agent.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        multikueue.dev/config-digest: {{ include "agent.config" . | sha256sum | quote }}
    spec:
      serviceAccountName: multikueue-agent
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "agent.selector" . | nindent 14 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: agent
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          command: [multikueue, agent, --config=/etc/multikueue/config/agent.yaml]
          env: {{ toJson .Values.env }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            tcpSocket: {port: {{ ternary "webhook" "metrics" $hasWebhook }}}
            periodSeconds: 2
          lifecycle:
            preStop: {sleep: {seconds: 3}}  # until the Service has stopped sending it requests
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/multikueue/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: multikueue-agent}}
        - {name: tmp, emptyDir: {}}
{{- end }}

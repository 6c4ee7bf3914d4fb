{{- $name := include "hub.name" . }}
{{- $hub := list . "hub" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  hub.yaml: | {{- include "hub.config" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "hub.selector" $hub | nindent 4 }}
  ports:
    # The same as the container's, which the hub writes into admin.kubeconfig.
    - {name: https, port: 8443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hub.selector" $hub | nindent 6 }}
---
# It keeps nothing of its own. Its certificate authority and its tokens are in etcd.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "hub.selector" $hub | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "hub.selector" $hub | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        multikueue.dev/config-digest: {{ include "hub.config" . | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "hub.pod" $hub | nindent 6 }}
      containers:
        - name: hub
          image: {{ include "hub.image" . | quote }}
          command: [multikueue, hub, --config=/etc/multikueue/config/hub.yaml]
          {{- with .Values.workers.names }}
          args:
            {{- range . }}
            - {{ printf "--worker=%s=/etc/multikueue/kubeconfigs/%s" . . | quote }}
            {{- end }}
          {{- end }}
          env:
            - name: MULTIKUEUE_PEER_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: HOME, value: /tmp}  # where exec plugins keep their caches
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          # Liveness leaves etcd out, since a restart would not bring that back.
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            preStop: {sleep: {seconds: 3}}  # until the Service has stopped sending it requests
          resources: {{ toJson .Values.resources }}
          securityContext: {{- include "hub.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/multikueue/config, readOnly: true}
            - {name: etcd, mountPath: /etc/multikueue/etcd, readOnly: true}
            - {name: data, mountPath: /var/lib/multikueue}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.workers.secret }}
            - {name: kubeconfigs, mountPath: /etc/multikueue/kubeconfigs, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - name: etcd
          secret:
            defaultMode: 0440
            {{- if .Values.etcd.external.urls }}
            secretName: {{ required "etcd.external.urls needs etcd.external.secret" .Values.etcd.external.secret }}
            {{- else }}
            secretName: {{ include "hub.etcdName" . }}
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: hub.crt, path: tls.crt}
              - {key: hub.key, path: tls.key}
            {{- end }}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if or .Values.workers.secret .Values.workers.names }}
        - name: kubeconfigs
          secret:
            defaultMode: 0440
            secretName: {{ required "workers.names needs workers.secret" .Values.workers.secret }}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}

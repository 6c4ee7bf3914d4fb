{{- if not .Values.etcd.external.urls }}
{{- $name := include "hub.etcdName" . }}
{{- $domain := include "hub.etcdDomain" . }}
{{- $etcd := list . "etcd" }}
{{- $peers := list }}
{{- range until 3 }}
  {{- $peers = append $peers (printf "%s-%d=https://%s-%d.%s:2380" $name . $name . $domain) }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # none is ready until it has found the others
  selector: {{- include "hub.selector" $etcd | nindent 4 }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "hub.selector" $etcd | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "hub.selector" $etcd | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hub.selector" $etcd | nindent 8 }}
    spec:
      {{- include "hub.pod" $etcd | nindent 6 }}
      containers:
        - name: etcd
          image: {{ .Values.etcd.image | default (include "hub.image" .) | quote }}
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --initial-cluster={{ join "," $peers }}
            - --initial-cluster-token={{ $domain }}
            - --initial-advertise-peer-urls=https://$(POD).{{ $domain }}:2380
            - --advertise-client-urls=https://$(POD).{{ $domain }}:2379
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --client-cert-auth
            - --trusted-ca-file=/etc/etcd/ca.crt
            - --cert-file=/etc/etcd/member.crt
            - --key-file=/etc/etcd/member.key
            - --peer-client-cert-auth
            - --peer-cert-allowed-cn=member
            - --peer-trusted-ca-file=/etc/etcd/ca.crt
            - --peer-cert-file=/etc/etcd/member.crt
            - --peer-key-file=/etc/etcd/member.key
            - --enable-grpc-gateway=false
            - --quota-backend-bytes={{ mul .Values.etcd.quotaGiB 1024 1024 1024 }}
            - --logger=zap
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          # /health fails without a quorum, which a restart would not bring back.
          livenessProbe:
            tcpSocket: {port: metrics}
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "hub.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            - {name: certificates, mountPath: /etc/etcd, readOnly: true}
      volumes:
        - name: certificates
          secret:
            secretName: {{ $name }}
            defaultMode: 0440
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: member.crt, path: member.crt}
              - {key: member.key, path: member.key}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.etcd.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.etcd.storage }}}
{{- end }}

{{- if .Values.podMonitor.enabled }}
{{- $secret := required "podMonitor.enabled needs podMonitor.secret" .Values.podMonitor.secret }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "hub.name" . }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "hub.selector" (list . "hub") | nindent 6 }}
  podMetricsEndpoints:
    - port: https
      scheme: https
      honorLabels: true  # or a team's namespace would give way to the pod's
      authorization:
        credentials: {name: {{ $secret }}, key: token}
      tlsConfig:
        serverName: {{ include "hub.name" . }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ $secret }}, key: ca.crt}
{{- end }}

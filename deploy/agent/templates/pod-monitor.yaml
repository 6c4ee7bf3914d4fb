{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: multikueue-agent
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true  # or a team's namespace would give way to the pod's
{{- end }}

{{/* A cluster has one agent, and the agent knows its objects by this name. */}}
{{- define "agent.selector" -}}
app.kubernetes.io/name: multikueue-agent
{{- end }}

{{- define "agent.config" -}}
{{- $own := dict "namespace" .Release.Namespace "metricsListen" "0.0.0.0:8080" "webhook" (dict "port" 9443) }}
{{- toYaml (mergeOverwrite (deepCopy .Values.config) $own) }}
{{- end }}

{{/* Short enough for the suffixes of etcd's pods and their revisions. */}}
{{- define "hub.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "hub.etcdName" -}}
{{ include "hub.name" . }}-etcd
{{- end }}

{{/* Takes a list: the chart's context, and "hub" or "etcd". */}}
{{- define "hub.selector" -}}
app.kubernetes.io/name: multikueue-{{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "hub.image" -}}
{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The domain of etcd's members. */}}
{{- define "hub.etcdDomain" -}}
{{ include "hub.etcdName" . }}.{{ .Release.Namespace }}.svc.{{ .Values.etcd.clusterDomain }}
{{- end }}

{{/* What the hub's pods and etcd's share. It takes the same list as hub.selector. */}}
{{- define "hub.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - weight: 100
        podAffinityTerm:
          topologyKey: {{ . }}
          labelSelector:
            matchLabels: {{- include "hub.selector" $ | nindent 14 }}
      {{- end }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- end }}

{{- define "hub.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "hub.config" -}}
{{- range list "dataDir" "listen" "peerHost" "etcd" "workers" }}
  {{- if hasKey $.Values.config . }}
    {{- fail (printf "config.%s is the chart's to set; see values.yaml" .) }}
  {{- end }}
{{- end }}
{{- $urls := .Values.etcd.external.urls }}
{{- if not $urls }}
  {{- range until 3 }}
    {{- $urls = append $urls (printf "https://%s-%d.%s:2379" (include "hub.etcdName" $) . (include "hub.etcdDomain" $)) }}
  {{- end }}
{{- end }}
{{- $pki := "/etc/multikueue/etcd" }}
{{- $etcd := dict "urls" $urls "ca" (print $pki "/ca.crt") "cert" (print $pki "/tls.crt") "key" (print $pki "/tls.key") }}
{{- $service := printf "%s.%s" (include "hub.name" .) .Release.Namespace }}
{{- $names := concat (.Values.config.advertise | default list) (list (print $service ".svc") $service) }}
{{- $own := dict "dataDir" "/var/lib/multikueue" "listen" "0.0.0.0:8443" "advertise" $names "etcd" $etcd }}
{{- toYaml (mergeOverwrite (deepCopy .Values.config) $own) }}
{{- end }}

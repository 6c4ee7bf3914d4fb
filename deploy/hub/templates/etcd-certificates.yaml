{{- if not .Values.etcd.external.urls }}
{{- $name := include "hub.etcdName" . }}
# Made at the first install, and read back at each upgrade. The authority's key is not kept, so
# nothing else can ever be let in.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{- with lookup "v1" "Secret" .Release.Namespace $name }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  {{- $hosts := list }}
  {{- range until 3 }}
    {{- $hosts = append $hosts (printf "%s-%d.%s" $name . (include "hub.etcdDomain" $)) }}
  {{- end }}
  {{- $ca := genCA "multikueue etcd CA" 3650 }}
  {{- $member := genSignedCert "member" (list "127.0.0.1") $hosts 3650 $ca }}
  {{- $hub := genSignedCert "hub" nil nil 3650 $ca }}
  ca.crt: {{ b64enc $ca.Cert }}
  member.crt: {{ b64enc $member.Cert }}
  member.key: {{ b64enc $member.Key }}
  hub.crt: {{ b64enc $hub.Cert }}
  hub.key: {{ b64enc $hub.Key }}
  {{- end }}
{{- end }}

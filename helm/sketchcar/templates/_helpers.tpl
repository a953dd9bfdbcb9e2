{{- define "sketchcar.name" -}}
{{ contains "sketchcar" .Release.Name | ternary .Release.Name (print .Release.Name "-sketchcar") }}
{{- end }}

{{- define "sketchcar.labels" -}}
app.kubernetes.io/name: sketchcar
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Leaves off within `labels`, so that more can follow. */}}
{{- define "sketchcar.metadata" -}}
metadata:
  name: {{ include "sketchcar.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "sketchcar.labels" . | nindent 4 }}
{{- end }}

{{- define "sketchcar.scheme" -}}
{{ if ((.Values.settings.security).tls).cert_file }}https{{ else }}http{{ end }}
{{- end }}

{{- define "sketchcar.settings" -}}
{{- $settings := deepCopy .Values.settings }}
{{- $storage := merge (dict "path" "/var/lib/sketchcar") ($settings.storage | default dict) }}
{{- /* With no upstream a limit would let the only copy be evicted, so that is left for the user to choose. */}}
{{- if and ($settings.upstream).url (not $storage.disk_limit) (not .Values.persistence.existingClaim) }}
  {{- $size := toString .Values.persistence.size }}
  {{- $number := regexFind "^[0-9.]+" $size }}
  {{- $_ := set $storage "disk_limit" (print (mulf $number 0.8) (trimPrefix $number $size)) }}
{{- end }}
{{- $_ := set $settings "storage" $storage }}
{{- range .Values.dashboardConfigMaps }}
  {{- $_ := set $settings "dashboards" (append ($settings.dashboards | default list) (print "/etc/sketchcar/dashboards/" .)) }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

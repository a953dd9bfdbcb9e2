{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sketchcar.metadata" . }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name  # The alerts look for the job "sketchcar".
  selector:
    matchLabels:
      {{- include "sketchcar.labels" . | nindent 6 }}
  endpoints:
    - {{ merge (dict "port" "http" "scheme" (include "sketchcar.scheme" .)) .Values.serviceMonitor.endpoint | toJson }}
{{- end }}

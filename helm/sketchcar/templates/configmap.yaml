apiVersion: v1
kind: ConfigMap
{{ include "sketchcar.metadata" . }}
data:
  sketchcar.yml: |
    {{- include "sketchcar.settings" . | nindent 4 }}

{{- $scheme := include "sketchcar.scheme" . | upper -}}
apiVersion: apps/v1
kind: Deployment
{{ include "sketchcar.metadata" . }}
spec:
  # A data folder takes one process at a time, and each process needs the whole stream.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "sketchcar.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sketchcar.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/settings" (include "sketchcar.settings" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120  # For requests under way, and the last checkpoint.
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: sketchcar
          image: {{ required "set image: build it with docker/Dockerfile, and push it to your registry" .Values.image | quote }}
          args: [serve, --config, /etc/sketchcar/settings/sketchcar.yml, --listen, "0.0.0.0:9095"]
          ports:
            - {name: http, containerPort: 9095}
          readinessProbe:
            httpGet: {path: /-/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # Whole folders, since Kubernetes does not update a file that is mounted by subPath.
          volumeMounts:
            - {name: data, mountPath: /var/lib/sketchcar}
            - {name: settings, mountPath: /etc/sketchcar/settings}
            {{- range $index, $name := .Values.dashboardConfigMaps }}
            - {name: dashboards-{{ $index }}, mountPath: /etc/sketchcar/dashboards/{{ $name }}}
            {{- end }}
            {{- range $index, $name := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/sketchcar/secrets/{{ $name }}}
            {{- end }}
      volumes:
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "sketchcar.name" .) | quote }}
          {{- else }}
          emptyDir: {sizeLimit: {{ quote .Values.persistence.size }}}
          {{- end }}
        - name: settings
          configMap: {name: {{ include "sketchcar.name" . }}}
        {{- range $index, $name := .Values.dashboardConfigMaps }}
        - name: dashboards-{{ $index }}
          configMap: {name: {{ quote $name }}, optional: true}  # Queries are answered without it too.
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}

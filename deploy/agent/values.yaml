image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# One leads, and all serve the webhook. With 0 you get only the account, for an agent that you run
# elsewhere.
replicas: 2

# Any of the agent's settings (docs/reference/configuration.md). The chart itself sets namespace,
# metricsListen and the webhook's port.
config:
  # Without it, the account may not touch CRDs.
  installCrds: true
  logFormat: json

# Variables for the container, such as OpenTelemetry's:
#   - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring:4318"}
env: []

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 250m, memory: 256Mi}
podLabels: {}
nodeSelector: {}
tolerations: []

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

replicas: 3

# Any of the hub's settings (docs/reference/configuration.md), such as oidc. The chart itself sets dataDir,
# listen, peerHost and etcd, and adds the Service's names to advertise.
config:
  # The names by which clients outside the cluster reach it.
  advertise: []
  logFormat: json

# Variables for the container, such as OpenTelemetry's:
#   - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring:4318"}
env: []

# Workers whose kubeconfigs you keep yourself, as those with an exec plugin must be.
# `multikueue cluster add` needs none of this.
workers:
  # A Secret with one key for each worker.
  secret: ""
  # Its keys, in the order of preference.
  names: []

service:
  # The hub ends TLS itself, so whatever is in front of it must pass TLS through.
  type: ClusterIP
  annotations: {}

serviceAccount:
  # For a cloud's workload identity. The account has no rights in the hub's own cluster.
  annotations: {}

etcd:
  external:
    # With any, no etcd is installed.
    urls: []
    # A Secret with ca.crt, tls.crt and tls.key.
    secret: ""
  # The rest is for the three members that are installed otherwise.
  # Default: the hub's image, which has etcd too.
  image: ""
  clusterDomain: cluster.local
  quotaGiB: 8
  storage: 20Gi
  storageClassName: ""
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# For the Prometheus Operator.
podMonitor:
  enabled: false
  # A Secret with the hub's ca.crt, and the token of a viewer of all namespaces.
  secret: ""
  labels: {}

resources:
  requests: {cpu: 500m, memory: 512Mi}
podLabels: {}
nodeSelector: {}
tolerations: []
# For other files that config or a kubeconfig names.
volumes: []
volumeMounts: []

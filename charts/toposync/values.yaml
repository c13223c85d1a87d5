# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: toposync
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With a source and a name, the agent keeps this one app converged and needs no CRD.
# Without them, it reconciles Sync resources.
app:
  # A Git URL, or the absolute path of a directory from extraVolumeMounts.
  source: ""
  name: ""
  # A branch, tag or commit. Default: the repository's HEAD.
  ref: ""
  # The app's directory within the source.
  path: ""
  # For objects that name none. Default: the app's settings, then the release's namespace.
  namespace: ""
  # Delete what has left the source.
  prune: true
  # Wait for readiness.
  wait: true
  # Take over objects that others manage.
  adopt: false
  # The deadline for one sync. Default: 10m.
  timeout: ""
  # Write nothing unless the UID of the kube-system namespace is this.
  clusterId: ""
  # A Secret with any of username, password and ca.crt, or for SSH with identity and known_hosts.
  existingSecret: ""

# The Sync resources that this release reconciles.
syncs:
  # A label selector, such as shard=a.
  selector: ""
  # Default: all namespaces, or the release's if rbac.scope is namespace.
  namespace: ""

# How often sources are polled.
interval: 30s
# How often an app is synced although nothing has changed.
resync: 30m
# The agent's --readiness-grace.
readinessGrace: 30s
# For probes, metrics and the webhook. On an IPv6 cluster: "[::]:8080".
listen: 0.0.0.0:8080

log:
  # text or json.
  format: text
  # error, warn, info or debug.
  level: info

# Naming a Secret enables POST /hooks/push.
webhook:
  existingSecret: ""
  secretKey: secret

crds:
  # Install and upgrade the Sync CRD. Only one release in a cluster can.
  install: true

rbac:
  create: true
  # cluster, or namespace for Roles only.
  scope: cluster
  # With scope namespace: existing namespaces to manage besides the release's.
  namespaces: []
  # What the agent may do to the objects of apps. Default: everything within the scope.
  rules: []
  # Let the built-in role admin manage Syncs, and view and edit read them.
  aggregate: true

serviceAccount:
  create: true
  # Default: the name of the Deployment. Required if create is false.
  name: ""
  annotations: {}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Needs the Prometheus operator.
serviceMonitor:
  enabled: false
  # Default: Prometheus's own.
  interval: ""
  labels: {}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# Turn it off to install the delete guard alone.
agent:
  enabled: true

# The delete guard, in a Deployment of its own. It always gets a ClusterRole.
companion:
  enabled: false
  replicas: 2
  warnOnly: false
  # Label selectors, such as env=production. Default: everything.
  namespaceSelector: ""
  objectSelector: ""
  # The groups of custom resources that it may list and watch. "*" also grants Secrets.
  apiGroups: ["*"]
  # The text of each rule pack of your own, by a file name such as shop.yaml.
  rulePacks: {}

# One replica leads and the others stand by.
replicas: 1

# Helm and Kustomize may take 640 MiB of the limit. --render-memory in extraArgs changes that.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# Each as --flag or --flag=value.
extraArgs: []
# A variable here replaces the chart's own of the same name.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
extraContainers: []

# Replaces the release's name in the names of objects.
fullnameOverride: ""

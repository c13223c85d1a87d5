# The first rule that matches a request decides.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    nonResourceURLs: ["/sandbox-marker/*"]

  # Kubernetes itself: only what shows the order of a rollout or a teardown.
  - level: Metadata
    userGroups: [sandbox:system]
    verbs: [delete, deletecollection]
  - level: Metadata
    userGroups: [sandbox:system]
    verbs: [create]
    resources: [{ group: "", resources: [pods] }]
  - level: None
    userGroups: [sandbox:system]
  - level: None
    users: [system:apiserver]

  # An operator's lists show whether it is running, and whether RBAC lets it.
  - level: Metadata
    users: [observer]
    verbs: [list]
    resources:
      - group: external-secrets.io
      - group: kafka.strimzi.io
      - group: nifi.konpyutaika.com
      - group: widgets.example.com

  # The helpers and stand-ins poll, so their other reads would swamp the log.
  - level: None
    userGroups: [sandbox:helpers]
    verbs: [get, list, watch]

  - level: Request

# toposync sync examples/kustomize --path overlays/production --app storefront
namespace: storefront
resources:
  - namespace.yaml
  - ../../base
replicas:
  - { name: web, count: 2 }
configMapGenerator:
  # Its name ends in a hash. The old one is pruned after the rollout that stops using it.
  - name: web
    behavior: merge
    literals: [GREETING=welcome]

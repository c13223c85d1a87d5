# The sidecar's configuration. It is a file, not a resource to apply.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: toposync
spec:
  # There is no `discover`, so only Applications that name the plugin get it.
  generate:
    command: [toposync]
    # Argo CD gives up after 60 s.
    args: [render, ".", --for, argocd, --render-timeout, 50s]
  parameters:
    static:
      - name: release
        title: Helm release name
      - name: values-files
        title: Helm values files, from the app's directory
        collectionType: array
      - name: values
        title: Helm values as YAML
      - name: set
        title: Single Helm values
        collectionType: map
      - name: data-guard
        title: Whether Argo CD keeps data (keep), or deletes it once you confirm (confirm)
        string: keep

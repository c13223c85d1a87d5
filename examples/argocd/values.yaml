# Values for Argo CD's own Helm chart, argo-cd.
configs:
  cmp:
    create: true
    plugins:
      toposync:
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
  # Health checks that Argo CD lacks. Without them, a wave does not wait for these kinds.
  cm:
    resource.customizations.health.nifi.konpyutaika.com_NifiCluster: |
      local spec, status = obj.spec or {}, obj.status or {}
      if spec.type == "external" or #(spec.nodes or {}) == 0 then
        return {status = "Healthy", message = "It has no nodes to wait for"}
      end
      if status.state ~= "ClusterRunning" and status.state ~= "ClusterReconciling" then
        return {status = "Progressing", message = "State " .. (status.state or "unknown")}
      end
      for id, node in pairs(status.nodesState or {}) do
        local action = (node.gracefulActionState or {}).actionState
        if node.configurationState ~= "ConfigInSync" or action ~= "GracefulUpscaleSucceeded"
            or not node.podIsReady then
          return {status = "Progressing", message = "Node " .. id .. " is not ready and in sync"}
        end
      end
      return {status = "Healthy"}
    resource.customizations.health.nifi.konpyutaika.com_NifiUser: |
      if ((obj.status or {}).id or "") == "" then
        return {status = "Progressing", message = "NiFi has not given it an ID"}
      end
      return {status = "Healthy"}
repoServer:
  extraContainers:
    - name: toposync
      # No image is published. Build the Dockerfile, and name your copy here.
      image: toposync
      imagePullPolicy: IfNotPresent
      command: [/var/run/argocd/argocd-cmp-server]
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: var-files, mountPath: /var/run/argocd}
        - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
        - name: toposync-plugin
          mountPath: /home/argocd/cmp-server/config/plugin.yaml
          subPath: toposync.yaml
        # Not the repo-server's own /tmp, which holds every repository.
        - {name: toposync-tmp, mountPath: /tmp}
  volumes:
    - {name: toposync-plugin, configMap: {name: argocd-cmp-cm}}
    - {name: toposync-tmp, emptyDir: {}}

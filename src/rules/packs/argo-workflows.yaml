# A Workflow runs to its end, as a Job does, and is often used as a hook.
apiVersion: toposync.dev/v1
kind: RulePack
name: argo-workflows

rules:
  - group: argoproj.io
    kinds: [Workflow]
    readiness:
      ready: self.status.phase == 'Succeeded'
      failed: self.status.phase in ['Failed', 'Error']
      message: "'phase ' + self.status.phase"

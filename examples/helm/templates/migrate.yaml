# The ConfigMap is no hook, but the hook needs it, so toposync applies it first.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.image }}
          args: [migrate]
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}

apiVersion: toposync.dev/v1
kind: Settings
app: notes
helm:
  valuesFiles: [values-production.yaml]
  values:
    databaseHost: db.example.com

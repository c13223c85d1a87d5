# toposync sync examples/helm -n NAMESPACE
apiVersion: v2
name: notes
description: A web server whose database is migrated by a hook
version: 1.0.0

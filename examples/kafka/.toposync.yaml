apiVersion: toposync.dev/v1
kind: Settings
app: kafka
namespace: kafka

# The client's account. The operator, a stand-in, turns it into the Secret `shop`.
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: shop
  namespace: kafka
  labels:
    strimzi.io/cluster: events
spec:
  authentication:
    type: scram-sha-512
    password:
      valueFrom:
        secretKeyRef:
          name: shop-password
          key: password
---
# A real repository would hold an ExternalSecret or a SealedSecret here.
apiVersion: v1
kind: Secret
metadata:
  name: shop-password
  namespace: kafka
stringData:
  password: only-for-the-demo

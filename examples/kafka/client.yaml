# A client whose image, like the operator, is a stand-in. It cannot start until the
# operator has made the Secret `shop`, which no manifest declares.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: kafka
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
      annotations:
        # Tells the stand-in for the kubelet how long the pods take to start.
        sandbox.toposync.dev/start-delay-ms: "2500"
    spec:
      containers:
        - name: shop
          image: stand-in.invalid/shop:1
          ports:
            - containerPort: 8080
          env:
            - name: KAFKA_BOOTSTRAP_SERVERS
              value: events-kafka-bootstrap:9093
          volumeMounts:
            - name: credentials
              mountPath: /etc/kafka
              readOnly: true
      volumes:
        - name: credentials
          secret:
            secretName: shop
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: kafka
spec:
  type: LoadBalancer
  selector: { app: shop }
  ports:
    - port: 80
      targetPort: 8080

# One pipeline on Kubernetes. See docs/guides/operations.md.
#
# It needs your image, and a Secret named reel-orders with DATABASE_URL,
# TOPIC_URL and REEL_HTTP_TOKEN.
apiVersion: v1
kind: ConfigMap
metadata:
  name: reel-orders
data:
  orders.yaml: |
    name: orders
    ledger: ${DATABASE_URL}   # on a server: a pod's files do not last
    source:
      url: ${TOPIC_URL}
    sink:
      url: ${DATABASE_URL}
      table: orders
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reel-orders
spec:
  # Further pods stand by, as does the new one in a rolling update.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: reel
      app.kubernetes.io/instance: orders
  template:
    metadata:
      labels: *labels
    spec:
      # The step in flight gets 30 seconds.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reel
          image: reel:latest   # build it from the Dockerfile, and name your copy here
          args: [run, /etc/reel/orders.yaml, --http, "0.0.0.0:8080", --log-format, json]
          envFrom:
            - secretRef: {name: reel-orders}
          ports:
            - {name: http, containerPort: 8080}
          # No probe asks /healthz, which fails while a server is down. As a liveness
          # probe it would restart a reel that is rightly waiting. As a readiness probe
          # it would take the page and the metrics out of a Service when they are needed.
          livenessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipeline, mountPath: /etc/reel, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: pipeline
          configMap: {name: reel-orders}
        - name: tmp
          emptyDir: {}

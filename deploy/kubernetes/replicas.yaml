# Replicas that share a bucket, in front of an HTTP server. Set the image and the variables, and:
#   kubectl create secret generic media-gateway-bucket --from-literal=AWS_REGION=... \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: media-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: media-gateway }
  template:
    metadata:
      labels: { app: media-gateway }
    spec:
      terminationGracePeriodSeconds: 40 # preStop, then http.drain_seconds
      automountServiceAccountToken: false
      containers:
        - name: gateway
          image: mcp-media-gateway:0.3.0
          envFrom:
            - secretRef: { name: media-gateway-bucket }
          env:
            - { name: MCP_MEDIA_GATEWAY_URL, value: "http://my-server:8000/mcp" }
            - { name: MCP_MEDIA_GATEWAY_PROFILE, value: generic } # or that of your clients
            - { name: MCP_MEDIA_GATEWAY_STORE__URL, value: "s3://my-bucket/media" }
            - { name: MCP_MEDIA_GATEWAY_HTTP__PUBLIC_URL, value: "https://mcp.example.com" }
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: MCP_MEDIA_GATEWAY_HTTP__ALLOWED_HOSTS # every name of the Service
              value: media-gateway,media-gateway.$(NAMESPACE),media-gateway.$(NAMESPACE).svc,media-gateway.$(NAMESPACE).svc.cluster.local
            - { name: MCP_MEDIA_GATEWAY_HTTP__ADMIN_PORT, value: "9090" } # /metrics and /readyz, which the Service leaves out
            - { name: MCP_MEDIA_GATEWAY_AUTH__ISSUER, value: "https://login.example.com" }
            - { name: MCP_MEDIA_GATEWAY_AUTH__AUDIENCE, value: "https://mcp.example.com/mcp" }
            - { name: MCP_MEDIA_GATEWAY_AUTH__JWKS_URL, value: "https://login.example.com/jwks.json" }
            - { name: MCP_MEDIA_GATEWAY_LOG__FORMAT, value: json }
            # These four decide the memory that it needs: see "Memory and overload" in docs/deployment.md.
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__WORKERS, value: "1" }
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__WORKER_BYTES, value: "1073741824" }
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__INFLIGHT_BYTES, value: "268435456" }
            - { name: MCP_MEDIA_GATEWAY_LIMITS__INCOMING_BYTES, value: "134217728" }
          ports: [{ name: http, containerPort: 8080 }, { name: admin, containerPort: 9090 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 3
            timeoutSeconds: 3
          lifecycle:
            preStop: # SIGTERM closes the port, so first let the Service stop sending to it
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 5Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts: [{ name: data, mountPath: /data }, { name: tmp, mountPath: /tmp }]
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: media-gateway
spec:
  selector: { app: media-gateway }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: media-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: media-gateway }

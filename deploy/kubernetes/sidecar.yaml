# The gateway in the pod of an HTTP server. Set both images, the public URL and the server's port, and:
#   kubectl create secret generic media-gateway --from-literal=token=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-server
spec:
  replicas: 1 # the store is this pod's own; replicas.yaml shares one
  selector:
    matchLabels: { app: my-server }
  template:
    metadata:
      labels: { app: my-server }
    spec:
      terminationGracePeriodSeconds: 40 # preStop, then http.drain_seconds
      initContainers:
        - name: server
          image: my-server:1.0 # listening on 127.0.0.1:8000, so that only the gateway reaches it
          restartPolicy: Always # it starts before the gateway, and stops only once that has drained
      containers:
        - name: gateway
          image: mcp-media-gateway:0.3.0
          env:
            # Logs, metrics and links call it my_server. A bare MCP_MEDIA_GATEWAY_URL would name it by its address.
            - { name: MCP_MEDIA_GATEWAY_SERVERS__MY_SERVER__URL, value: "http://127.0.0.1:8000/mcp" }
            - { name: MCP_MEDIA_GATEWAY_PROFILE, value: generic } # or that of your clients
            - { name: MCP_MEDIA_GATEWAY_MODE, value: observe } # then enforce
            - { name: MCP_MEDIA_GATEWAY_HTTP__PUBLIC_URL, value: "https://mcp.example.com" }
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: MCP_MEDIA_GATEWAY_HTTP__ALLOWED_HOSTS # every name of the Service
              value: my-server,my-server.$(NAMESPACE),my-server.$(NAMESPACE).svc,my-server.$(NAMESPACE).svc.cluster.local
            - { name: MCP_MEDIA_GATEWAY_HTTP__ADMIN_PORT, value: "9090" } # /metrics and /readyz, which the Service leaves out
            - { name: MCP_MEDIA_GATEWAY_LOG__FORMAT, value: json }
            # These four decide the memory that it needs: see "Memory and overload" in docs/deployment.md.
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__WORKERS, value: "1" }
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__WORKER_BYTES, value: "1073741824" }
            - { name: MCP_MEDIA_GATEWAY_CAPACITY__INFLIGHT_BYTES, value: "268435456" }
            - { name: MCP_MEDIA_GATEWAY_LIMITS__INCOMING_BYTES, value: "134217728" }
            # If the server does its own OAuth, set MCP_MEDIA_GATEWAY_FORWARD_AUTH to "true" instead.
            - name: MCP_MEDIA_GATEWAY_AUTH__TOKENS
              valueFrom:
                secretKeyRef: { name: media-gateway, key: token }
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
          emptyDir: { sizeLimit: 3Gi } # more than store.max_bytes
---
apiVersion: v1
kind: Service
metadata:
  name: my-server
spec:
  selector: { app: my-server }
  ports: [{ name: http, port: 80, targetPort: http }]

# Two replicas behind nginx, sharing a store volume, in front of an HTTP server:
#   SERVER_URL=https://example.com/mcp GATEWAY_TOKEN=... docker compose -f deploy/compose.yaml up --build
name: mcp-media-gateway

x-gateway: &gateway
  build: ..
  environment:
    MCP_MEDIA_GATEWAY_URL: ${SERVER_URL:?the URL of the MCP server}
    MCP_MEDIA_GATEWAY_AUTH__TOKENS: ${GATEWAY_TOKEN:?the token that clients must send}
    MCP_MEDIA_GATEWAY_HTTP__PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8080}
    MCP_MEDIA_GATEWAY_PROFILE: ${GATEWAY_PROFILE:-generic}
    MCP_MEDIA_GATEWAY_MODE: ${GATEWAY_MODE:-enforce}
    MCP_MEDIA_GATEWAY_LOG__FORMAT: json
    # These four decide the memory that it needs: see "Memory and overload" in docs/deployment.md.
    MCP_MEDIA_GATEWAY_CAPACITY__WORKERS: "1"
    MCP_MEDIA_GATEWAY_CAPACITY__WORKER_BYTES: "1073741824"
    MCP_MEDIA_GATEWAY_CAPACITY__INFLIGHT_BYTES: "268435456"
    MCP_MEDIA_GATEWAY_LIMITS__INCOMING_BYTES: "134217728"
  volumes: [store:/data]
  tmpfs: ["/tmp:size=64m"]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  deploy:
    resources:
      limits: { memory: 5G }
  stop_grace_period: 30s # longer than http.drain_seconds
  restart: unless-stopped

services:
  gateway-1: *gateway
  gateway-2: *gateway
  nginx:
    image: nginx:stable
    ports: [127.0.0.1:8080:8080]
    volumes: [./nginx.conf:/etc/nginx/conf.d/default.conf:ro]
    deploy:
      resources:
        limits: { memory: 256M }
    depends_on:
      gateway-1: { condition: service_healthy, restart: true }
      gateway-2: { condition: service_healthy, restart: true }
    restart: unless-stopped

volumes:
  store:

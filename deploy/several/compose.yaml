# Several servers at one endpoint, on port 8080, with /metrics and /readyz on port 9090 only:
#   FILES=~/Documents TEAM_TOKEN=... AGENT_TOKEN=... SEARCH_URL=... SEARCH_TOKEN=... \
#     docker compose -f deploy/several/compose.yaml up --build
name: mcp-media-gateway-several

services:
  gateway:
    build: { context: ../.., target: launchers }
    environment:
      MCP_MEDIA_GATEWAY_CONFIG: /config/config.toml
      TEAM_TOKEN: ${TEAM_TOKEN:?the token of the caller team}
      AGENT_TOKEN: ${AGENT_TOKEN:?the token of the caller agent}
      SEARCH_URL: ${SEARCH_URL:?the URL of an HTTP server}
      SEARCH_TOKEN: ${SEARCH_TOKEN:?the token for that server}
    volumes:
      - store:/data
      - .:/config:ro # the folder, since a mounted file would not follow an editor's save
      - ${FILES:?a folder for the filesystem server}:/files:ro
    tmpfs: ["/tmp:size=256m"]
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    deploy:
      resources:
        limits: { cpus: "2", memory: 8G, pids: 1024 }
    stop_grace_period: 30s # longer than http.drain_seconds
    restart: unless-stopped
  nginx:
    image: nginx:stable
    ports: [127.0.0.1:8080:8080, 127.0.0.1:9090:9090]
    volumes: [./nginx.conf:/etc/nginx/conf.d/default.conf:ro]
    deploy:
      resources:
        limits: { cpus: "1", memory: 256M }
    depends_on:
      gateway: { condition: service_healthy, restart: true }
    restart: unless-stopped

volumes:
  store:

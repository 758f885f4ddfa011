# Prometheus alert rules. Name this file under rule_files, and the scrape job mcp-media-gateway.
groups:
  - name: mcp-media-gateway
    rules:
      - alert: GatewayDown
        expr: up{job="mcp-media-gateway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: GatewayCallsFailing
        expr: |
          sum by (server) (rate(mcp_gateway_requests_total{method="tools/call", outcome="error"}[5m]))
            / sum by (server) (rate(mcp_gateway_requests_total{method="tools/call"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.server }} fail"
      - alert: GatewayStoreFailing
        expr: increase(mcp_gateway_store_failures_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot store originals"
      - alert: GatewayAtALimit
        expr: increase(mcp_gateway_refusals_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} turns requests away at {{ $labels.limit }}"
      - alert: GatewayConversionsWaiting
        expr: |
          histogram_quantile(0.9, sum by (instance, le) (rate(mcp_gateway_phase_seconds_bucket{phase="queue"}[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Conversions at {{ $labels.instance }} wait for a worker: raise capacity.workers, or add a replica"
      - alert: GatewayReloadRefused
        expr: increase(mcp_gateway_reloads_total{outcome="refused"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a reload, so a removed token may still get in"

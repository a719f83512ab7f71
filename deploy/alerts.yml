groups:
  - name: tokenserve
    rules:
      - alert: TokenserveDown
        expr: up{job="tokenserve"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: TokenserveFailing
        expr: sum(rate(tokenserve_errors_total{code="internal_error"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Requests are failing inside the server; its log has the cause."}
      - alert: TokenserveOverloaded
        expr: sum(rate(tokenserve_errors_total{code="overloaded"}[5m])) / sum(rate(tokenserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of requests are refused for lack of room; add workers or replicas."}
      - alert: TokenserveSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(tokenserve_request_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The slowest 1% of requests take over a second."}
      - alert: TokenserveModelUnavailable
        expr: sum(rate(tokenserve_errors_total{code="model_unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Clients keep asking for a model that is not loaded."}
      - alert: TokenserveRedisOutOfUse
        expr: max(tokenserve_redis_breaker_open) == 1
        for: 10m
        labels: {severity: info}
        annotations: {summary: "Redis is slow or gone. Replies are still right, but are not shared."}
      - alert: TokenserveReloadFailed
        expr: tokenserve_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} still serves its old config, and may not survive a restart; its log has the cause."}
      - alert: TokenserveWorkersDying
        expr: increase(tokenserve_worker_deaths_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A worker of {{ $labels.instance }} died and was replaced; check its log and its memory limit."}

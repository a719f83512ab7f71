# docker compose up                          the service and Redis
# docker compose --profile monitoring up     with Prometheus (port 9090) and Grafana (port 3000)
# To require a key, set TOKENSERVE_API_KEYS in the shell or in a .env file.
services:
  tokenserve:
    build: .
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:9464:9464"]
    environment:
      TOKENSERVE_API_KEYS: ${TOKENSERVE_API_KEYS:-}
      # Prometheus needs no key on this port.
      TOKENSERVE_METRICS_PORT: 9464
      TOKENSERVE_REDIS_URL: redis://redis:6379
      # So that a first try shows a hit. The default, auto, is faster for small texts.
      TOKENSERVE_CACHE_POLICY: always
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on: [redis]

  redis:
    image: redis:7.4-alpine
    command: ["redis-server", "--save", "", "--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lfu"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tokenserve.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/tokenserve.yml:ro
      - ./deploy/grafana/tokenserve.json:/etc/grafana/dashboards/tokenserve.json:ro
    depends_on: [prometheus]

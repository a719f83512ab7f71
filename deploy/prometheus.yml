global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tokenserve
    static_configs:
      # The server's --metrics-port, which needs no key even when the API does.
      - targets: ["tokenserve:9464"]

global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tokenserve
    static_configs:
      - targets: ["tokenserve:8000"]

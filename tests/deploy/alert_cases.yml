# For `promtool test rules`.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: a reload fails and is later mended
    interval: 1m
    input_series:
      - {series: 'tokenserve_reload_failed{instance="a"}', values: "0 1x9 0x9"}
      - {series: 'tokenserve_reload_failed{instance="b"}', values: "0x20"}
    alert_rule_test:
      - {eval_time: 3m, alertname: TokenserveReloadFailed}
      - eval_time: 8m
        alertname: TokenserveReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a still serves its old config, and may not survive a restart; its log has the cause."}
      - {eval_time: 12m, alertname: TokenserveReloadFailed}
  - name: a worker dies once
    interval: 1m
    input_series:
      - {series: 'tokenserve_worker_deaths_total{instance="a"}', values: "0x4 1x30"}
    alert_rule_test:
      - {eval_time: 3m, alertname: TokenserveWorkersDying}
      - eval_time: 6m
        alertname: TokenserveWorkersDying
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A worker of a died and was replaced; check its log and its memory limit."}
      - {eval_time: 25m, alertname: TokenserveWorkersDying}

apiVersion: 1
providers:
  - name: tokenserve
    type: file
    options: {path: /etc/grafana/dashboards}

# For the profile `prometheus` of compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: keyfan
    static_configs:
      - targets: ["keyfan:9180"]

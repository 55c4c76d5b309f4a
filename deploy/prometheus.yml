# Merge this into your Prometheus configuration. Each organisation keeps the job of the server that it runs.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: horoball-coordinator
    static_configs:
      - targets: ["127.0.0.1:9743"]
  - job_name: horoball-helper
    static_configs:
      - targets: ["127.0.0.1:9744"]

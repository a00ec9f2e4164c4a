global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rule SkerryDown looks for this job's name.
  - job_name: skerry
    static_configs:
      # Each server's metrics-bind and metrics-port.
      - targets: ["127.0.0.1:9121"]

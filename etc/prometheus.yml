# Scrapes a fleet of boards. The agent needs no token for this.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: jetson-debug
    scrape_interval: 1m
    static_configs:
      - targets: ["orin-1.local:8345", "192.168.55.1:8345"]

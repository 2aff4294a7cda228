rule_files: [alerts.yml]

scrape_configs:
  - job_name: agecask
    authorization:
      credentials_file: agecask.token # from: agecask token create --role reader
    static_configs:
      - targets: ["127.0.0.1:8420"]

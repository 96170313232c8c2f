# Docker's DNS gives one address for each replica of a service.
global:
  scrape_interval: 15s

scrape_configs:
  - job_name: evomesh
    dns_sd_configs:
      - names: [gateway, memory, teams, structures, agents, grader, codream, lifecycle, meta_sag, tools]
        type: A
        port: 8421
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service

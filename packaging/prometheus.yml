# A whole configuration for Prometheus, or a job to copy into yours.
scrape_configs:
  - job_name: perftally
    scrape_interval: 10s
    static_configs:
      - targets: ["127.0.0.1:9778"]

# Queries to start from:
#
# The cgroups that use the most CPUs; "/" holds the idle time too.
#   topk(10, rate(perftally_cpu_clock_seconds_total{cgroup!="/"}[5m]))
# Page faults a second, by cgroup.
#   sum by (cgroup) (rate(perftally_page_faults_total[5m]))
# Context switches for each second on a CPU.
#   rate(perftally_context_switches_total[5m]) / rate(perftally_cpu_clock_seconds_total[5m])
# The rate of all series together, without the steps that retired series make in "other".
#   sum without (cgroup) (rate(perftally_page_faults_total[5m])) - rate(perftally_retired_page_faults_total[5m])
# The share that is in no series.
#   rate(perftally_unattributed_page_faults_total[5m]) / rate(perftally_overall_page_faults_total[5m])
# What perftally lost, by kind.
#   increase(perftally_losses_total[1h])
# What it costs, in CPUs.
#   rate(process_cpu_seconds_total{job="perftally"}[5m])

# Example alerts for Prometheus. They expect the controllers' port 7080 to be scraped as the job "kernelfarm".
groups:
  - name: kernelfarm
    rules:
      - alert: FarmHasNoLeader
        expr: max(farm_leader) == 0 or absent(farm_leader)
        for: 5m
        annotations:
          summary: No controller polls GitHub, posts or scales pools.
      - alert: FarmJobsWaitLong
        expr: histogram_quantile(0.9, sum by (le, hardware) (rate(farm_queue_wait_seconds_bucket[30m]))) > 1800
        for: 30m
        annotations:
          summary: Jobs for {{ $labels.hardware }} wait more than half an hour. Raise the pool's max.
      - alert: FarmQueueStands
        expr: max(farm_jobs_queued) > 0 and max(farm_agents) == 0
        for: 8m
        annotations:
          summary: Jobs wait and no agent is connected. They will be given up.
      - alert: FarmFaults
        expr: sum(increase(farm_faults_total[1h])) > 20
        annotations:
          summary: Attempts keep failing by a fault of the farm, such as a full disk. The controller's log says why.
      - alert: FarmGpuInQuarantine
        expr: max(farm_gpus_quarantined) > 0
        annotations:
          summary: A GPU failed its canary. `farmctl agents` says which.
      - alert: FarmCannotReachGitHub
        expr: sum(increase(farm_github_failures_total[10m])) > 5
        for: 30m
        annotations:
          summary: Polls or writes keep failing. Has the token expired?
      - alert: FarmGitHubQuotaLow
        expr: min(farm_github_quota_remaining) < 200
        for: 10m
        annotations:
          summary: The token's quota is nearly used up. Does something else share it?

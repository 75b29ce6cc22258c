# Prometheus alert rules. They expect one scrape job for each broker, with all of its nodes as targets.
groups:
  - name: skein
    rules:
      - alert: SkeinNoMaster
        expr: sum by (job) (skein_ready) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} serves clients. Run skein cluster status."
      - alert: SkeinNodeDown
        expr: up == 0 and on (job, instance) max_over_time(skein_info[1h])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: SkeinVoterUnreachable
        expr: skein_raft_voters_reachable < skein_raft_voters
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The master of {{ $labels.job }} cannot reach every voter, so one more loss may stop the broker."
      - alert: SkeinSlaveBehind
        expr: skein_raft_lag_entries > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} is far behind its master. Check its disk and network."
      - alert: SkeinFrequentElections
        expr: max by (job) (delta(skein_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its master. Check disk latency, or raise --election-timeout."
      - alert: SkeinDiskFull
        expr: skein_store_full == 1
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full, and persistent sends are refused."
      - alert: SkeinNearLimit
        expr: skein_usage_bytes{area!="memory"} / (skein_usage_limit_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} uses over 90% of its {{ $labels.area }}Usage."
      - alert: SkeinProducersHeld
        expr: skein_destination_full > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is full, and its producers wait."
      - alert: SkeinQueueNotDraining
        expr: skein_destination_depth{kind="queue",name!~".*DLQ.*"} > 0 and rate(skein_destination_dequeued_total[10m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing leaves {{ $labels.name }}. Run skein explain queue://{{ $labels.name }}."
      - alert: SkeinDeadLetters
        expr: increase(skein_destination_dead_lettered_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Messages of {{ $labels.name }} are being dead-lettered."
      - alert: SkeinBridgeDown
        expr: skein_bridge_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bridge {{ $labels.connector }} to {{ $labels.remote }} is down. Run skein bridges."
      - alert: SkeinBridgeHalted
        expr: skein_bridge_halted == 1
        labels: {severity: critical}
        annotations:
          summary: "The bridge {{ $labels.connector }} to {{ $labels.remote }} has halted and needs an operator. Run skein bridges."

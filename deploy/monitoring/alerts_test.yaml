# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a slave is no fault, and a broker with no master is
    interval: 1m
    input_series:
      - {series: 'skein_ready{job="east",instance="a"}', values: 1x5 0x5}
      - {series: 'skein_ready{job="east",instance="b"}', values: 0x11}
    alert_rule_test:
      - {eval_time: 5m, alertname: SkeinNoMaster, exp_alerts: []}
      - eval_time: 8m
        alertname: SkeinNoMaster
        exp_alerts:
          - exp_labels: {severity: critical, job: east}
            exp_annotations: {summary: No node of east serves clients. Run skein cluster status.}
  - name: only the queue that nothing leaves is stuck
    interval: 1m
    input_series:
      - {series: 'skein_destination_depth{kind="queue",name="STUCK"}', values: 5x30}
      - {series: 'skein_destination_dequeued_total{kind="queue",name="STUCK"}', values: 7x30}
      - {series: 'skein_destination_depth{kind="queue",name="BUSY"}', values: 5x30}
      - {series: 'skein_destination_dequeued_total{kind="queue",name="BUSY"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: SkeinQueueNotDraining
        exp_alerts:
          - exp_labels: {severity: warning, kind: queue, name: STUCK}
            exp_annotations: {summary: Nothing leaves STUCK. Run skein explain queue://STUCK.}

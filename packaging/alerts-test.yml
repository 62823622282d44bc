# promtool test rules packaging/alerts-test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: an outage pages once, and missing flows page when the switch is back
    interval: 1m
    input_series:
      - series: flow_sync_connected{bridge="br0",instance="h",peer="switch"}
        values: 1 0 0 0 1 1 1 1
      - series: flow_sync_missing_flows{bridge="br0",instance="h"}
        values: 0 9 9 9 9 9 9 0
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="FlowSyncSwitchDown"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="FlowSyncFlowsMissing"}', value: 1}]
      - expr: ALERTS
        eval_time: 7m
        exp_samples: []
  - name: each lasting trouble has its alert
    interval: 1m
    input_series:
      - {series: flow_sync_in_sync, values: 0x70}
      - {series: flow_sync_held_flows, values: 2x70}
      - {series: 'flow_sync_connected{peer="fdb"}', values: 0x70}
      - {series: 'flow_sync_refusals_total{reason="files"}', values: 0+1x70}
      - {series: 'flow_sync_repairs_total{cause="drift"}', values: 0+1x70}
      - {series: 'flow_sync_repairs_total{cause="revision"}', values: 0+100x70}
      - {series: flow_sync_paused, values: 1x70}
      - {series: flow_sync_snapshot_age_seconds, values: 0+60x70}
      - {series: flow_sync_updated_timestamp_seconds, values: 0x70}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: "{}", value: 8}]
  - name: each kind of problem has its alert
    interval: 1m
    input_series:
      - {series: 'flow_sync_problems{kind="restore_wait"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="hold"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="patch_peer"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="not_saving"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="stale_port"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="swept"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="undefined"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="deletion_limit"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="not_in_force"}', values: 0 1x9 0}
      - {series: 'flow_sync_problems{kind="network_missing"}', values: 0 1x9 0}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 8m
        exp_samples: [{labels: "{}", value: 10}]
      - expr: ALERTS
        eval_time: 11m
        exp_samples: []

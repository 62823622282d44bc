# Example Prometheus rules for flow-sync. Add this file to rule_files.
groups:
  - name: flow-sync
    rules:
      - alert: FlowSyncSwitchDown
        expr: flow_sync_connected{peer="switch"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: flow-sync has no connection to {{ $labels.bridge }} on {{ $labels.instance }}
      - alert: FlowSyncFlowsMissing
        expr: flow_sync_missing_flows > 0 and ignoring(peer) flow_sync_connected{peer="switch"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.bridge }} on {{ $labels.instance }} lacks {{ $value }} flows"
      - alert: FlowSyncOutOfSync
        expr: flow_sync_in_sync == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.bridge }} on {{ $labels.instance }} is not as desired; see flow-sync status"
      - alert: FlowSyncFlowsHeld
        expr: flow_sync_held_flows > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} flows of {{ $labels.bridge }} on {{ $labels.instance }} are held back"
      - alert: FlowSyncDatabaseDown
        expr: flow_sync_connected{peer!="switch"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: flow-sync on {{ $labels.instance }} cannot reach its {{ $labels.peer }}
      - alert: FlowSyncRefusals
        expr: increase(flow_sync_refusals_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A change to {{ $labels.bridge }} on {{ $labels.instance }} was refused ({{ $labels.reason }})
      - alert: FlowSyncFrequentRepairs
        expr: increase(flow_sync_repairs_total{cause=~"drift|audit|reconnect"}[15m]) > 10
        labels:
          severity: warning
        annotations:
          summary: Something keeps changing the flows of {{ $labels.bridge }} on {{ $labels.instance }}
      - alert: FlowSyncLeftPaused
        expr: flow_sync_paused == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Repairs of {{ $labels.bridge }} on {{ $labels.instance }} are still paused
      - alert: FlowSyncSnapshotOld
        expr: flow_sync_snapshot_age_seconds > 600
        labels:
          severity: warning
        annotations:
          summary: The snapshot of {{ $labels.bridge }} on {{ $labels.instance }} is not being kept
      - alert: FlowSyncRestoreWait
        expr: flow_sync_problems{kind="restore_wait"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: flow-restore-wait is still set on {{ $labels.instance }}, so no new traffic is forwarded
      - alert: FlowSyncHoldLeftBehind
        expr: flow_sync_problems{kind="hold"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A hold of flow-sync hitless has not ended on {{ $labels.instance }}; run flow-sync hitless cancel
      - alert: FlowSyncPatchPeerLost
        expr: flow_sync_problems{kind="patch_peer"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A patch port of {{ $labels.bridge }} on {{ $labels.instance }} has no peer
      - alert: FlowSyncNotSaving
        expr: flow_sync_problems{kind="not_saving"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The state folder of {{ $labels.bridge }} on {{ $labels.instance }} cannot be written
      - alert: FlowSyncStalePortNumber
        expr: flow_sync_problems{kind="stale_port"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Flows of {{ $labels.bridge }} on {{ $labels.instance }} use a port's old number
      - alert: FlowSyncRestoredFlowsSwept
        expr: flow_sync_problems{kind="swept"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The owner of {{ $labels.bridge }} on {{ $labels.instance }} swept away {{ $value }} restored flows
      - alert: FlowSyncUndefinedGroupOrMeter
        expr: flow_sync_problems{kind="undefined"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Flows of {{ $labels.bridge }} on {{ $labels.instance }} use a group or meter that the files lack
      - alert: FlowSyncDeletionsPutOff
        expr: flow_sync_problems{kind="deletion_limit"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A limit holds up deletions from {{ $labels.bridge }} on {{ $labels.instance }}
      - alert: FlowSyncFilesNotInForce
        expr: flow_sync_problems{kind="not_in_force"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The files of {{ $labels.bridge }} on {{ $labels.instance }} are not in force
      - alert: FlowSyncNetworkMissing
        expr: flow_sync_problems{kind="network_missing"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The fleet's database lacks a network of {{ $labels.bridge }} on {{ $labels.instance }}
      - alert: FlowSyncHostNotSetUp
        expr: flow_sync_problems{kind="host_setup"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The overlay's bridges or ports on {{ $labels.instance }} are not as its file says
      - alert: FlowSyncPortsNotPublished
        expr: flow_sync_problems{kind="not_published"} > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The fleet's database lacks ports of {{ $labels.instance }}
      - alert: FlowSyncBadPort
        expr: flow_sync_problems{kind="bad_port"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} ports on {{ $labels.instance }} have settings that the overlay cannot use"
      # For --metrics-file. With --metrics-listen, alert on the job's `up` instead.
      - alert: FlowSyncMetricsStale
        expr: time() - flow_sync_updated_timestamp_seconds > 180
        labels:
          severity: critical
        annotations:
          summary: flow-sync has stopped running for {{ $labels.bridge }} on {{ $labels.instance }}

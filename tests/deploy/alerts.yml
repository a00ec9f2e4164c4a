# Unit tests of the alert rules, for promtool. Every alert must fire for a server named `ill`, and
# none for the others, which come close.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="skerry",instance="ill"}', values: 0x30}
      - {series: 'up{job="skerry",instance="blip"}', values: 1x29 0}
      - {series: 'up{job="other",instance="other"}', values: 0x30}
      - {series: 'skerry_responsive{instance="ill"}', values: 0x30}
      - {series: 'skerry_responsive{instance="blip"}', values: 1x29 0}
      - {series: 'skerry_uptime_seconds{instance="ill"}', values: 0+60x7 0+60x7 0+60x7 0+60x7}
      - {series: 'skerry_uptime_seconds{instance="upgraded"}', values: 0+60x15 0+60x15}
      - {series: 'skerry_aof_last_write_ok{instance="ill"}', values: 1x29 0}
      - {series: 'skerry_aof_last_write_ok{instance="mended"}', values: 0x29 1}
      - {series: 'skerry_rdb_last_save_ok{instance="ill"}', values: 0x30}
      - {series: 'skerry_rdb_last_save_ok{instance="mended"}', values: 0x29 1}
      - {series: 'skerry_aof_last_rewrite_ok{instance="ill"}', values: 0x30}
      - {series: 'skerry_aof_last_rewrite_ok{instance="retrying"}', values: 1x20 0x10}
      - {series: 'skerry_errors_total{instance="ill",code="OOM"}', values: 0+1x30}
      - {series: 'skerry_errors_total{instance="past",code="OOM"}', values: 9x30}
      - {series: 'skerry_errors_total{instance="other",code="ERR"}', values: 0+1x30}

      - {series: 'skerry_memory_used_bytes{instance="ill"}', values: 95x30}
      - {series: 'skerry_memory_not_counted_bytes{instance="ill"}', values: 0x30}
      - {series: 'skerry_memory_max_bytes{instance="ill"}', values: 100x30}
      - {series: 'skerry_evicted_keys_total{instance="ill"}', values: 0x30}
      - {series: 'skerry_memory_used_bytes{instance="cache"}', values: 100x30}
      - {series: 'skerry_memory_not_counted_bytes{instance="cache"}', values: 0x30}
      - {series: 'skerry_memory_max_bytes{instance="cache"}', values: 100x30}
      - {series: 'skerry_evicted_keys_total{instance="cache"}', values: 0+5x30}
      - {series: 'skerry_memory_used_bytes{instance="unlimited"}', values: 95x30}
      - {series: 'skerry_memory_not_counted_bytes{instance="unlimited"}', values: 0x30}
      - {series: 'skerry_memory_max_bytes{instance="unlimited"}', values: 0x30}
      - {series: 'skerry_memory_used_bytes{instance="buffering"}', values: 95x30}
      - {series: 'skerry_memory_not_counted_bytes{instance="buffering"}', values: 20x30}
      - {series: 'skerry_memory_max_bytes{instance="buffering"}', values: 100x30}

      - {series: 'skerry_connected_clients{instance="ill"}', values: 91x30}
      - {series: 'skerry_max_clients{instance="ill"}', values: 100x30}
      - {series: 'skerry_connected_clients{instance="busy"}', values: 89x30}
      - {series: 'skerry_max_clients{instance="busy"}', values: 100x30}
      - {series: 'skerry_connections_rejected_total{instance="ill"}', values: 0x29 1}
      - {series: 'skerry_connections_rejected_total{instance="past"}', values: 9x30}
      - {series: 'skerry_shard_busy_seconds_total{instance="ill",shard="0"}', values: 0+55x30}
      - {series: 'skerry_shard_busy_seconds_total{instance="busy",shard="0"}', values: 0+40x30}

      - {series: 'skerry_primary_link_up{instance="ill"}', values: 0x30}
      - {series: 'skerry_primary_sync_in_progress{instance="ill"}', values: 0x30}
      - {series: 'skerry_primary_link_up{instance="syncing"}', values: 0x30}
      - {series: 'skerry_primary_sync_in_progress{instance="syncing"}', values: 1x30}
      - {series: 'skerry_replica_lag_seconds{instance="ill",replica="a"}', values: 20x30}
      - {series: 'skerry_replica_online{instance="ill",replica="a"}', values: 1x30}
      - {series: 'skerry_replica_lag_seconds{instance="syncing",replica="a"}', values: 20x30}
      - {series: 'skerry_replica_online{instance="syncing",replica="a"}', values: 0x30}
      - {series: 'skerry_full_syncs_total{instance="ill"}', values: 0+1x30}
      - {series: 'skerry_full_syncs_total{instance="new"}', values: 0x20 2x10}
      - {series: 'skerry_tls_certificate_expiry_timestamp_seconds{instance="ill"}', values: 1000000x30}
      - {series: 'skerry_tls_certificate_expiry_timestamp_seconds{instance="new"}', values: 2000000x30}

    promql_expr_test:
      - expr: count by (instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="ill",severity="critical"}', value: 6}
          - {labels: '{instance="ill",severity="warning"}', value: 9}

groups:
  - name: skerry
    rules:
      - alert: SkerryDown
        expr: up{job="skerry"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The metrics port does not answer
          description: See systemctl status skerry.

      - alert: SkerryUnresponsive
        expr: skerry_responsive == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The shards do not answer
          description: A script or a slow command holds them. Try SCRIPT KILL, then read SLOWLOG.

      - alert: SkerryRestarting
        expr: resets(skerry_uptime_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Restarted three times in half an hour
          description: See journalctl -u skerry.

      - alert: SkerryAofFailing
        expr: skerry_aof_last_write_ok == 0
        labels: {severity: critical}
        annotations:
          summary: The AOF cannot be written, so writes are refused
          description: Free or repair the disk. The server retries by itself.

      - alert: SkerrySaveFailing
        expr: skerry_rdb_last_save_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The last snapshot failed
          description: By default writes are refused until one works. The log has the cause.

      - alert: SkerryRewriteFailing
        expr: skerry_aof_last_rewrite_ok == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The AOF cannot be rewritten, and keeps growing
          description: The log has the cause.

      - alert: SkerryOutOfMemory
        expr: increase(skerry_errors_total{code="OOM"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Writes are refused at maxmemory
          description: Raise maxmemory, delete keys or choose an eviction policy.

      - alert: SkerryMemoryNearLimit
        expr: |
          (skerry_memory_used_bytes - skerry_memory_not_counted_bytes)
            / (skerry_memory_max_bytes > 0) > 0.9
          unless increase(skerry_evicted_keys_total[1h]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Memory is over 90% of maxmemory, and nothing is being evicted
          description: Raise maxmemory or delete keys, unless this is a cache that is still filling.

      - alert: SkerryClientsNearLimit
        expr: skerry_connected_clients / skerry_max_clients > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Connections are over 90% of maxclients
          description: Look for a leak in CLIENT LIST, or raise maxclients.

      - alert: SkerryRejectingConnections
        expr: increase(skerry_connections_rejected_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Connections are being refused
          description: The cause is maxclients or protected mode.

      - alert: SkerryShardSaturated
        expr: rate(skerry_shard_busy_seconds_total[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A shard is over 80% busy
          description: If the others are not, look for a hot key with redis-cli --hotkeys.

      - alert: SkerryPrimaryLinkDown
        expr: skerry_primary_link_up == 0 unless skerry_primary_sync_in_progress == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica has lost its primary
          description: The log of the replica has the cause.

      - alert: SkerryReplicaSilent
        expr: skerry_replica_lag_seconds > 10 and skerry_replica_online == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A replica has not acknowledged for ten seconds
          description: Check its load and the network.

      - alert: SkerryRepeatedFullSyncs
        expr: increase(skerry_full_syncs_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Replicas keep needing a full copy
          description: Raise repl-backlog-size, or the replica class of client-output-buffer-limit.

      - alert: SkerryCertificateExpiring
        expr: skerry_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The TLS certificate expires within two weeks
          description: Renew it, and load it with CONFIG SET tls-cert-file.

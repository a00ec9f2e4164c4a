//! Every directive. To make one work, read its field and drop the row's `no_effect` or `needs`.

use std::path::PathBuf;

use super::events::{EventClasses, EventLetters};
use super::setting::{SETTINGS, Setting, Traits, settings};
use super::syntax::Location::{Directory, FileName, Path};
use super::syntax::Number::{self, Clamped, Int, Memory, Octal};
use super::syntax::{OneOf, Syntax, Text, YesNo};
use super::values::*;

type Choice = &'static str;

const I32: i128 = i32::MAX as i128;
const U32: i128 = u32::MAX as i128;
const I64: i128 = i64::MAX as i128;
const U64: i128 = u64::MAX as i128;

const PORT: Number = Int(0, 65535);
const NATURAL: Number = Int(0, I32);
const COUNT: Number = Int(0, I64);
const SIZE: Number = Memory(0, I64);

const FACILITIES: &str = "user local0 local1 local2 local3 local4 local5 local6 local7";
const POLICIES: &str = "volatile-lru volatile-lfu volatile-random volatile-ttl volatile-lrm \
                        allkeys-lru allkeys-lfu allkeys-random allkeys-lrm noeviction";

/// The cores that the affinity mask and the cgroup's quota let the process use.
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(1024))
}

settings! {
    // Network and clients
    port: u16 = "6379", PORT;
    bind: Words = "* -::*", ADDRESSES;
    metrics_port: u16 = "0", PORT, immutable, restatable;
    metrics_bind: Words = "127.0.0.1 -::1", ADDRESSES, immutable, restatable;
    unixsocket: PathBuf = "", Path, immutable;
    unixsocketperm: u32 = "0", Octal(0, 0o777), immutable;
    tcp_backlog: i32 = "511", Int(0, I32), immutable;
    tcp_keepalive: u64 = "300", NATURAL;
    timeout: u64 = "0", NATURAL;
    protected_mode: bool = "yes", YesNo;
    maxclients: usize = "10000", Int(1, U32);
    proto_max_bulk_len: usize = "512mb", Memory(1 << 20, I64);
    client_query_buffer_limit: usize = "1gb", Memory(1 << 20, I64);
    client_output_buffer_limit: OutputBufferLimits =
        "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", BUFFER_LIMITS;
    socket_mark_id: u32 = "0", Int(0, U32), immutable, needs("socket marks");

    // The process
    databases: usize = "16", Int(1, 65536), immutable;
    shards: usize = cores().to_string(), Int(1, 1024), immutable, restatable;
    min_serving_cores: usize = "1", Int(1, 1024);
    dir: PathBuf = ".", Directory, protected;
    pidfile: PathBuf = "", Path, immutable;
    daemonize: bool = "no", YesNo, immutable;
    supervised: Supervisor = "no", SUPERVISOR, immutable;
    loglevel: LogLevel = "notice", LOG_LEVEL;
    logfile: PathBuf = "", Path, immutable;
    locale_collate: Vec<u8> = "", Text, needs("locales");
    oom_score_adj: Choice = "no", OneOf("no yes relative absolute");
    server_cpulist | "server_cpulist": Vec<u8> = "", Text, immutable;
    syslog_enabled: bool = "no", YesNo, immutable;
    oom_score_adj_values: Words = "0 200 800", OOM_SCORES;
    shutdown_on_sigint: Words = "default", SHUTDOWN_FLAGS;
    shutdown_on_sigterm: Words = "default", SHUTDOWN_FLAGS;
    shutdown_timeout: u64 = "10", NATURAL;
    syslog_facility: Choice = "local0", OneOf(FACILITIES), immutable;
    syslog_ident: Vec<u8> = "redis", Text, immutable;

    // Access
    enable_debug_command: Permission = "no", PERMISSION, immutable;
    enable_protected_configs: Permission = "no", PERMISSION, immutable;
    aclfile: PathBuf = "", Path, immutable;
    requirepass: Vec<u8> = "", Text;
    acl_pubsub_default: Choice = "resetchannels", OneOf("allchannels resetchannels");
    acllog_max_len: usize = "128", COUNT;
    enable_module_command: Permission = "no", PERMISSION, immutable, no_effect;

    // Encodings
    hash_max_listpack_entries | "hash-max-ziplist-entries": usize = "512", COUNT;
    hash_max_listpack_value | "hash-max-ziplist-value": usize = "64", SIZE;
    set_max_intset_entries: usize = "512", COUNT;
    set_max_listpack_entries: usize = "128", COUNT;
    set_max_listpack_value: usize = "64", COUNT;
    zset_max_listpack_entries | "zset-max-ziplist-entries": usize = "128", COUNT;
    zset_max_listpack_value | "zset-max-ziplist-value": usize = "64", SIZE;
    list_max_listpack_size | "list-max-ziplist-size": i64 = "-2", Int(-I32 - 1, I32);
    array_slice_size: usize = "4096", Int(256, 65536), no_effect;
    array_sparse_kmax: usize = "10", Int(0, 256), no_effect;
    array_sparse_kmin: usize = "5", Int(0, 256), no_effect;
    hll_sparse_max_bytes: usize = "3000", SIZE;
    list_compress_depth: u64 = "0", NATURAL, no_effect;
    list_max_ziplist_entries: usize = "512", COUNT, hidden, no_effect;
    list_max_ziplist_value: usize = "64", SIZE, hidden, no_effect;
    stream_idmp_duration: u64 = "100", Int(1, 86400);
    stream_idmp_maxsize: usize = "100", Int(1, 10000);
    stream_node_max_bytes: usize = "4096", SIZE;
    stream_node_max_entries: usize = "100", COUNT;

    // Memory
    maxmemory: usize = "0", Memory(0, U64);
    maxmemory_clients: Allowance = "0", ALLOWANCE;
    maxmemory_policy: Choice = "noeviction", OneOf(POLICIES);
    lfu_decay_time: u64 = "1", NATURAL;
    lfu_log_factor: u64 = "10", NATURAL;
    maxmemory_eviction_tenacity: u64 = "10", Int(0, 100), no_effect;
    maxmemory_samples: usize = "5", Int(1, 64);

    // Persistence
    dbfilename: PathBuf = "dump.rdb", FileName("dbfilename"), protected;
    appendonly: bool = "yes", YesNo;
    save: SavePoints = "3600 1 300 100 60 10000", SAVE_POINTS, cumulative;
    aof_disable_auto_gc: bool = "no", YesNo, hidden, no_effect;
    aof_load_corrupt_tail_max_size: usize = "0", COUNT;
    aof_load_truncated: bool = "yes", YesNo;
    aof_rewrite_cpulist | "aof_rewrite_cpulist": Vec<u8> = "", Text, immutable, no_effect;
    aof_rewrite_incremental_fsync: bool = "yes", YesNo, no_effect;
    aof_timestamp_enabled: bool = "no", YesNo, no_effect;
    aof_use_rdb_preamble: bool = "yes", YesNo, no_effect;
    appenddirname: PathBuf = "appendonlydir", FileName("appenddirname"), immutable;
    appendfilename: PathBuf = "appendonly.aof", FileName("appendfilename"), immutable;
    appendfsync: Choice = "everysec", OneOf("everysec always no");
    auto_aof_rewrite_min_size: usize = "64mb", SIZE;
    auto_aof_rewrite_percentage: u64 = "100", NATURAL;
    key_load_delay: i32 = "0", Int(-I32 - 1, I32), hidden;
    loading_process_events_interval_bytes: usize = "524288", Memory(1024, I32), hidden, no_effect;
    no_appendfsync_on_rewrite: bool = "no", YesNo;
    rdb_del_sync_files: bool = "no", YesNo, no_effect;
    rdb_key_save_delay: i32 = "0", Int(-I32 - 1, I32), hidden;
    rdb_save_incremental_fsync: bool = "yes", YesNo, no_effect;
    rdbchecksum: bool = "yes", YesNo, immutable;
    rdbcompression: bool = "yes", YesNo;
    sanitize_dump_payload: Choice = "no", OneOf("no yes clients"), no_effect;
    stop_writes_on_bgsave_error: bool = "yes", YesNo;

    // Replication
    min_replicas_to_write | "min-slaves-to-write": u64 = "0", NATURAL;
    replicaof | "slaveof": Words = "", WORDS, immutable;
    bind_source_addr: Vec<u8> = "", Text;
    masterauth | "primaryauth": Vec<u8> = "", Text;
    masteruser | "primaryuser": Vec<u8> = "", Text;
    min_replicas_max_lag | "min-slaves-max-lag": u64 = "10", NATURAL;
    propagation_error_behavior: Choice =
        "ignore", OneOf("ignore panic panic-on-replicas");
    repl_backlog_size: usize = "1mb", Memory(1, I64);
    repl_backlog_ttl: u64 = "3600", COUNT;
    repl_disable_tcp_nodelay: bool = "no", YesNo;
    repl_diskless_load: Choice =
        "disabled", OneOf("disabled on-empty-db swapdb flushdb"), no_effect;
    repl_diskless_sync: bool = "yes", YesNo, no_effect;
    repl_diskless_sync_delay: u64 = "5", NATURAL, no_effect;
    repl_diskless_sync_max_replicas: u64 = "0", NATURAL, no_effect;
    repl_ping_replica_period | "repl-ping-slave-period": u64 = "10", Int(1, I32);
    repl_rdb_channel | "dual-channel-replication-enabled": bool = "yes", YesNo, hidden, no_effect;
    repl_timeout: u64 = "60", Int(1, I32);
    replica_announce_ip | "slave-announce-ip": Vec<u8> = "", Text;
    replica_announce_port | "slave-announce-port": u16 = "0", PORT;
    replica_announced: bool = "yes", YesNo;
    replica_full_sync_buffer_limit: usize = "0", SIZE, no_effect;
    replica_ignore_disk_write_errors: bool = "no", YesNo, no_effect;
    replica_ignore_maxmemory | "slave-ignore-maxmemory": bool = "yes", YesNo;
    replica_lazy_flush | "slave-lazy-flush": bool = "no", YesNo, no_effect;
    replica_priority | "slave-priority": u64 = "100", NATURAL;
    replica_read_only | "slave-read-only": bool = "yes", YesNo;
    replica_serve_stale_data | "slave-serve-stale-data": bool = "yes", YesNo;

    // Scripts, notifications and statistics
    key_memory_histograms: bool = "no", YesNo, needs("key histograms");
    latency_monitor_threshold: u64 = "0", COUNT;
    latency_tracking: bool = "yes", YesNo;
    notify_keyspace_events: EventClasses = "", EventLetters;
    busy_reply_threshold | "lua-time-limit": u64 = "5000", COUNT;
    lua_enable_deprecated_api: bool = "no", YesNo, immutable, hidden, needs("the deprecated Lua API");
    commandlog_large_reply_max_len: usize = "128", COUNT, hidden, no_effect;
    commandlog_large_request_max_len: usize = "128", COUNT, hidden, no_effect;
    commandlog_reply_larger_than: i64 = "1048576", Int(-1, I64), hidden, no_effect;
    commandlog_request_larger_than: i64 = "1048576", Int(-1, I64), hidden, no_effect;
    latency_tracking_info_percentiles: Words = "50 99 99.9", PERCENTILES;
    lua_replicate_commands: bool = "yes", YesNo, hidden, no_effect;
    slowlog_entry_max_argc: usize = "32", Int(2, I32);
    slowlog_entry_max_string_len: usize = "128", Int(1, I64);
    slowlog_log_slower_than | "commandlog-execution-slower-than": i64 =
        "10000", Int(-1, I64);
    slowlog_max_len | "commandlog-slow-execution-max-len": usize = "128", COUNT;
    tracking_table_max_keys: usize = "1000000", COUNT;

    // TLS
    tls_cluster: bool = "no", YesNo, needs("cluster mode");
    tls_port: u16 = "0", PORT;
    tls_replication: bool = "no", YesNo;
    tls_auth_clients: Choice = "yes", OneOf("no yes optional");
    tls_auth_clients_user: Choice = "off", OneOf("CN off");
    tls_ca_cert_dir: PathBuf = "", Path;
    tls_ca_cert_file: PathBuf = "", Path;
    tls_cert_file: PathBuf = "", Path;
    tls_ciphers: Vec<u8> = "", Text;
    tls_ciphersuites: Vec<u8> = "", Text;
    tls_client_cert_file: PathBuf = "", Path;
    tls_client_key_file: PathBuf = "", Path;
    tls_client_key_file_pass: Vec<u8> = "", Text;
    tls_dh_params_file: PathBuf = "", Path, no_effect;
    tls_key_file: PathBuf = "", Path;
    tls_key_file_pass: Vec<u8> = "", Text;
    tls_prefer_server_ciphers: bool = "no", YesNo;
    tls_protocols: Vec<u8> = "", Text;
    tls_session_cache_size: usize = "20480", NATURAL;
    tls_session_cache_timeout: u64 = "300", NATURAL;
    tls_session_caching: bool = "yes", YesNo;

    // Cluster
    cluster_enabled: bool = "no", YesNo, immutable, needs("cluster mode");
    cluster_allow_pubsubshard_when_down: bool = "yes", YesNo, no_effect;
    cluster_allow_reads_when_down: bool = "no", YesNo, no_effect;
    cluster_allow_replica_migration: bool = "yes", YesNo, no_effect;
    cluster_announce_bus_port: u16 = "0", PORT, no_effect;
    cluster_announce_hostname: Vec<u8> = "", Text, no_effect;
    cluster_announce_human_nodename: Vec<u8> = "", Text, no_effect;
    cluster_announce_ip: Vec<u8> = "", Text, no_effect;
    cluster_announce_port: u16 = "0", PORT, no_effect;
    cluster_announce_tls_port: u16 = "0", PORT, no_effect;
    cluster_compatibility_sample_ratio: u64 = "0", Int(0, 100), no_effect;
    cluster_config_file: PathBuf = "nodes.conf", Path, immutable, no_effect;
    cluster_link_sendbuf_limit: usize = "0", Memory(0, U64), no_effect;
    cluster_migration_barrier: u64 = "1", NATURAL, no_effect;
    cluster_node_timeout: u64 = "15000", COUNT, no_effect;
    cluster_ping_interval: usize = "0", COUNT, hidden, no_effect;
    cluster_port: u16 = "0", PORT, immutable, no_effect;
    cluster_preferred_endpoint_type: Choice =
        "ip", OneOf("ip hostname unknown-endpoint"), no_effect;
    cluster_replica_no_failover | "cluster-slave-no-failover": bool = "no", YesNo, no_effect;
    cluster_replica_validity_factor | "cluster-slave-validity-factor": u64 =
        "10", NATURAL, no_effect;
    cluster_require_full_coverage: bool = "yes", YesNo, no_effect;
    cluster_slot_migration_handoff_max_lag_bytes: usize = "1mb", SIZE, no_effect;
    cluster_slot_migration_write_pause_timeout: u64 = "10000", COUNT, no_effect;
    cluster_slot_stats_enabled: Words = "no", SLOT_STATS, no_effect;

    // Redis's and Valkey's internals
    active_defrag_cycle_max: u64 = "25", Int(1, 99), no_effect;
    active_defrag_cycle_min: u64 = "1", Int(1, 99), no_effect;
    active_defrag_cycle_us: usize = "500", COUNT, hidden, no_effect;
    active_defrag_ignore_bytes: usize = "100mb", Memory(1, I64), no_effect;
    active_defrag_max_scan_fields: u64 = "1000", Int(1, I64), no_effect;
    active_defrag_threshold_lower: u64 = "10", Int(0, 1000), no_effect;
    active_defrag_threshold_upper: u64 = "100", Int(0, 1000), no_effect;
    active_expire_effort: u64 = "1", Int(1, 10), no_effect;
    activedefrag: bool = "no", YesNo, no_effect;
    activerehashing: bool = "yes", YesNo, no_effect;
    always_show_logo: bool = "no", YesNo, immutable, no_effect;
    bgsave_cpulist | "bgsave_cpulist": Vec<u8> = "", Text, immutable, no_effect;
    bio_cpulist | "bio_cpulist": Vec<u8> = "", Text, immutable, no_effect;
    crash_log_enabled: bool = "yes", YesNo, no_effect;
    crash_memcheck_enabled: bool = "yes", YesNo, no_effect;
    disable_thp: bool = "yes", YesNo, immutable;
    dynamic_hz: bool = "yes", YesNo, no_effect;
    events_per_io_thread: usize = "2", COUNT, hidden, no_effect;
    extended_redis_compatibility: bool = "no", YesNo, hidden, no_effect;
    hide_user_data_from_log: bool = "no", YesNo, no_effect;
    hz: u32 = "10", Clamped(1, 500), no_effect;
    ignore_warnings: Vec<u8> = "", Text, no_effect;
    io_threads: usize = "1", Int(1, 128), immutable, no_effect;
    io_threads_do_reads: bool = "no", YesNo, hidden, no_effect;
    jemalloc_bg_thread: bool = "yes", YesNo, no_effect;
    lazyexpire_nested_arbitrary_keys: bool = "yes", YesNo, hidden, no_effect;
    lazyfree_lazy_eviction: bool = "no", YesNo;
    lazyfree_lazy_expire: bool = "no", YesNo;
    lazyfree_lazy_server_del: bool = "no", YesNo;
    lazyfree_lazy_user_del: bool = "no", YesNo, no_effect;
    lazyfree_lazy_user_flush: bool = "no", YesNo;
    lookahead: u64 = "16", Int(1, I32), no_effect;
    max_new_connections_per_cycle: u64 = "10", Int(1, 1000), no_effect;
    max_new_tls_connections_per_cycle: u64 = "1", Int(1, 1000), no_effect;
    prefetch_batch_max_size: usize = "16", Int(0, 128), hidden, no_effect;
    proc_title_template: Vec<u8> = "{title} {listen-addr} {server-mode}", Text, no_effect;
    set_proc_title: bool = "yes", YesNo, immutable, no_effect;
    use_exit_on_panic: bool = "no", YesNo, hidden, no_effect;
    vset_force_single_threaded_execution: bool = "no", YesNo, no_effect;
    watchdog_period: u64 = "0", NATURAL, hidden, no_effect;
}

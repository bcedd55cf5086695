# Interloci keeps a copy of this in each workspace's Dagster home.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1 # one study already uses every core
run_monitoring:
  enabled: true
  start_timeout_seconds: 1800 # importing from a busy network disk can take many minutes
  max_runtime_seconds: 604800 # a week: above the longest real run
code_servers:
  local_startup_timeout: 1800
retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days: 7
compute_logs: # steps write to the event log; capturing their output would hide the progress bars
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

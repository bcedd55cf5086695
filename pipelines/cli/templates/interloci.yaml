# The workspace's settings. Every key is optional.

# schedule: "0 2 * * *"          # when `interloci up` refreshes, in cron's notation; or off
# timezone: Europe/Paris         # default: this computer's
# watch: true                    # `interloci up` also refreshes a study whose files change
# private: /secure/interloci     # where individual-level data goes; default: store/private
# keep_snapshots_hours: 24       # how long a reader may keep using replaced results
# compute: {threads: 8}          # default: every core
# compute: {dask: "tcp://scheduler:8786"}
# console: {seconds: 10, memory_mb: 1024, rows: 100000}

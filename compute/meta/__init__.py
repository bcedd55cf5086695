"""Meta-analysis and replication."""

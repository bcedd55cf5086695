"""The stage after the studies: replication and meta-analysis."""

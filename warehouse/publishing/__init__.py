"""Snapshots, their DuckDB catalogs, and atomic publishing."""

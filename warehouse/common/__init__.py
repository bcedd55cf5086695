"""Errors, atomic file operations, YAML parsing and SQL quoting."""

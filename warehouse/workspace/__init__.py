"""A workspace's directory layout and settings."""

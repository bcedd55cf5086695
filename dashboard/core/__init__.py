"""View registration, warehouse access, navigation and value formatting."""

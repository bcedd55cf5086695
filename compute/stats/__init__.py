"""General statistics that several methods share."""

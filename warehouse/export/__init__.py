"""Query results and summary statistics as files."""

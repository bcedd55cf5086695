"""Queries for the notices that accompany results. `tables` lists what an analysis published."""

# The samples and genotypes that these analyses check are the input of every other analysis.
INPUT_ANALYSES = ["qc", "cohort"]

_TABLES = """(
    SELECT study, analysis, list(DISTINCT table_name) AS tables FROM parts
    WHERE table_name NOT IN ('notes', 'checks', 'studies') GROUP BY study, analysis
)"""

# Every stale analysis, in the order in which its study runs them.
STALE_ANALYSES = f"""
    SELECT study, title, analysis, reason, analyses.refreshed_at, coalesce(tables, []) AS tables
    FROM analyses JOIN studies USING (study) LEFT JOIN {_TABLES} USING (study, analysis)
    WHERE state = 'stale' ORDER BY study, step
"""
# One row if the results are from an export of only the significant ones.
SIGNIFICANT_ONLY = "FROM snapshot WHERE significant_only"
# Every failed check.
FAILED_CHECKS = f"""
    SELECT study, title, analysis, name, detail, coalesce(tables, []) AS tables
    FROM checks JOIN studies USING (study) LEFT JOIN {_TABLES} USING (study, analysis)
    WHERE NOT passed ORDER BY study, analysis, name
"""

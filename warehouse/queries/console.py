"""The SQL console's schema listing and example queries."""

# Every column of every table and view, with its description.
SCHEMA_COLUMNS = """
    WITH relations AS (
        SELECT table_name, comment FROM duckdb_tables()
        UNION ALL SELECT view_name, comment FROM duckdb_views() WHERE NOT internal
    )
    SELECT table_name, relations.comment AS table_comment, column_name, data_type, c.comment
    FROM duckdb_columns() AS c JOIN relations USING (table_name)
    WHERE NOT internal ORDER BY table_name, column_index
"""

# By title. The first is the console's initial query.
EXAMPLE_QUERIES = {
    "The most significant variant of every trait": """\
SELECT study, trait, variant, chrom, pos, effect_allele, beta, se, neglog10p
FROM top_hits
WHERE rank = 1
ORDER BY neglog10p DESC""",
    "Supported interactions": """\
SELECT study, trait, method, variants, loci, beta, se, neglog10p
FROM interactions
WHERE verdict = 'supported'
ORDER BY neglog10p DESC""",
    "A region, across studies": """\
SELECT study, build, trait, variant, pos, effect_allele, beta, se, neglog10p
FROM associations JOIN studies USING (study)
WHERE chrom = '2' AND pos BETWEEN 1 AND 1_000_000
ORDER BY neglog10p DESC
LIMIT 100""",
    "The provenance of each result": """\
SELECT study, analysis, state, started_at, version, settings, input_hashes
FROM analyses JOIN runs USING (study, analysis, run_id)
ORDER BY study, step""",
}

"""Queries of studies and of their analyses, runs, checks and notes."""

# Every study, with its analysis names and its counts of failed and stale analyses.
STUDIES = """
    FROM studies JOIN (
        SELECT study, count_if(state = 'failed')::INT AS n_failed,
               count_if(state = 'stale')::INT AS n_stale, list(analysis) AS analyses
        FROM analyses GROUP BY study
    ) USING (study)
    ORDER BY lower(title), study
"""
# A study's analyses, each with the run that produced its results.
ANALYSES = """
    SELECT a.*, seconds, version, settings, input_hashes
    FROM analyses AS a LEFT JOIN runs USING (study, analysis, run_id)
    WHERE study = $study ORDER BY step
"""
# The failed and stale analyses of every study.
NON_FRESH_ANALYSES = (
    "SELECT study, analysis, state, reason FROM analyses WHERE state <> 'fresh' ORDER BY step"
)
# A study's runs, newest first.
RUNS = """
    SELECT analysis, status, started_at, seconds, error, run_id, version
    FROM runs WHERE study = $study ORDER BY started_at DESC
"""
# The current runs that wrote each table. Cross-study comparisons have no `study`.
RUNS_BY_TABLE = """
    SELECT DISTINCT table_name, study, analysis, run_id, started_at AS refreshed_at, version
    FROM parts JOIN runs USING (study, analysis, run_id)
    UNION ALL
    SELECT unnest(tables), NULL, name, run_id, refreshed_at, version FROM comparisons
    ORDER BY refreshed_at DESC
"""
# The outcome of each data check.
CHECKS = "SELECT analysis, name, passed, detail FROM checks WHERE study = $study"
# What each analysis repaired, dropped or skipped.
NOTES = "SELECT analysis, trait, note FROM notes WHERE study = $study ORDER BY analysis, number"
# The studies whose positions are all on a genetic map. Imported scans beside genotypes need not be.
GENETIC_MAP_STUDIES = """
    SELECT study FROM studies WHERE position_unit = 'cM' AND NOT (
        ploidy IS NOT NULL AND study IN (SELECT study FROM analyses WHERE analysis = 'sumstats')
    )
"""
# Whether a region is on a genetic map: every study of its build has one, or else it is centred on
# a marker of a study that does. A region that is clipped at 0 cM has that marker before its centre.
IS_GENETIC_REGION = f"""
    WITH on_build AS (
        SELECT study, study IN ({GENETIC_MAP_STUDIES}) AS is_genetic FROM studies
        WHERE coalesce(genome, '') = $build
    )
    SELECT coalesce(bool_and(is_genetic), false) OR EXISTS (
        FROM variants WHERE study IN (SELECT study FROM on_build WHERE is_genetic)
            AND chrom = $chrom AND (2 * pos = $first + $last OR ($first = 0 AND 2 * pos < $last))
    ) AS is_genetic
    FROM on_build
"""

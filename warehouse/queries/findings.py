"""Queries of what each study found: interactions, effects in context, loci and eQTLs."""

from warehouse.publishing.evidence import FINDINGS_SQL, LOCUS_METHOD_SQL
from warehouse.queries.gwas import INFLATED_SCANS

# The values of `status`, from the strongest kind of finding to the weakest.
STATUSES = (
    *("replicated", "supported", "not_replicated", "coordinated"),
    *("gxe", "stratum_difference", "vqtl", "locus", "eqtl"),
)

# One row per supported interaction, however many methods or linked markers found it.
_INTERACTIONS = f"""
    WITH tests AS (
        SELECT interaction_id, list(replication_study) FILTER (replicated) AS replicated_in,
               list(replication_study) FILTER (NOT replicated) AS failed_in
        FROM replications GROUP BY interaction_id
    ), ranked AS (
        SELECT *, row_number() OVER (
            ORDER BY replicated_in IS NULL, neglog10p DESC, interaction_id
        ) AS rank
        FROM {FINDINGS_SQL} LEFT JOIN tests USING (interaction_id) WHERE verdict = 'supported'
    )
    SELECT study, trait, 'interaction' AS kind,
           CASE WHEN count(replicated_in) > 0 THEN 'replicated'
                WHEN count(failed_in) > 0 THEN 'not_replicated' ELSE 'supported' END AS status,
           concat_ws(' in ', array_to_string(arg_min(loci, rank), ' × '), cell_line) AS finding,
           list_sort(list(DISTINCT method)) AS methods, arg_min(neglog10p, rank) AS neglog10p,
           arg_min(interaction_id, rank) AS target, pair, cell_line,
           list_sort(list_distinct(flatten(list(replicated_in)))) AS replicated_in,
           list_sort(list_filter(
               list_distinct(flatten(list(failed_in))),
               lambda key: NOT list_contains(flatten(list(replicated_in)), key)
           )) AS failed_in,
           list(interaction_id) || [concat_ws(' in ', pair, cell_line)] AS identifiers,
           list(method) || list(CASE WHEN cell_line IS NOT NULL THEN 'cells'
                                     WHEN method = 'losirf' THEN 'losirf_verdicts'
                                     ELSE 'verdicts' END) AS analyses
    FROM ranked GROUP BY study, trait, pair, cell_line
"""
_COORDINATED = """
    SELECT study, trait, 'coordinated' AS kind, 'coordinated' AS status,
           'Between polygenic scores' AS finding, ['coordinated'] AS methods,
           0 - log10(greatest(p, 1e-300)) AS neglog10p, trait AS target, [trait] AS identifiers,
           ['coordinated'] AS analyses
    FROM ce_traits WHERE verdict = 'supported'
"""
# The top significant variant of each chromosome. It is not new while that chromosome has one.
_CONTEXT_EFFECTS = """
    SELECT study, trait, scan AS kind, scan AS status, term, neglog10p, variant AS target,
           variant || CASE scan WHEN 'gxe' THEN ' × ' || term WHEN 'vqtl' THEN ''
                                ELSE ' by ' || term END AS finding,
           [scan] AS methods, [concat_ws(' on ', term, chrom)] AS identifiers,
           [if(scan = 'stratum_difference', 'gwas', scan)] AS analyses,
           inflation_status = 'unexplained' AS is_inflated
    FROM context_hits JOIN context_scans USING (study, trait, scan, term)
    WHERE significant AND leads_chromosome AND scan IN ('gxe', 'stratum_difference', 'vqtl')
"""
_CREDIBLE_SETS = """
    SELECT study, trait, lead_variant,
           format('{} credible set{}; top PIP {:.2f}, {}', count(*), if(count(*) = 1, '', 's'),
                  max(pip), first(variant ORDER BY pip DESC, credible_set)) AS fine_mapping
    FROM finemap_sets GROUP BY study, trait, lead_variant
"""
_LOCI = f"""
    SELECT study, trait, 'locus' AS kind, 'locus' AS status,
           concat_ws(' near ', lead_variant, nearest_gene) AS finding,
           [method] AS methods, neglog10p, lead_variant AS target, chrom,
           least(first_pos, pos) AS first_pos, greatest(last_pos, pos) AS last_pos,
           [lead_variant] AS identifiers, fine_mapping,
           [if(method = 'qtl', 'qtl_loci', 'loci'), if(fine_mapping IS NULL, NULL, 'finemap')]
               AS analyses,
           (study, trait) IN (SELECT (study, trait) FROM ({INFLATED_SCANS})) AS is_inflated
    FROM (SELECT *, {LOCUS_METHOD_SQL} AS method FROM loci)
    LEFT JOIN ({_CREDIBLE_SETS}) USING (study, trait, lead_variant)
"""
_EQTLS = """
    SELECT study, coalesce(symbol, gene) AS trait, 'eqtl' AS kind, 'eqtl' AS status,
           variant AS finding, ['eqtel'] AS methods, gene_neglog10p AS neglog10p, gene AS target,
           [gene] AS identifiers, ['eqtl', 'eqtel'] AS analyses
    FROM eqtl_genes WHERE is_egene
"""

# Every finding, with the strongest first. `target` selects it on its page, and `identifiers` are
# the names by which it is recognised after a refresh.
FINDINGS = f"""
    SELECT * EXCLUDE (analyses, stale_analyses)
             REPLACE (coalesce(is_inflated, false) AS is_inflated),
           coalesce(list_has_any(analyses, stale_analyses), false) AS is_stale
    FROM (
        ({_INTERACTIONS}) UNION ALL BY NAME ({_COORDINATED})
        UNION ALL BY NAME ({_CONTEXT_EFFECTS})
        UNION ALL BY NAME ({_LOCI}) UNION ALL BY NAME ({_EQTLS})
    ) LEFT JOIN (
        SELECT study, list(analysis) AS stale_analyses FROM analyses WHERE state = 'stale'
        GROUP BY study
    ) USING (study)
    ORDER BY list_position({list(STATUSES)}, status), neglog10p DESC, study, trait, finding
"""

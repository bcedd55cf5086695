"""The SQL of the views `evidence`, `gene_evidence` and `pair_evidence`, and of `published`.

Their columns are declared in `warehouse.schema.evidence`. The views read every method's
interactions from the table `interactions`, so a new interaction method needs no change here.
"""

from pathlib import Path

from warehouse.common.sql_text import escape_glob, quote_literal

CITATIONS = {
    "lo-siRF": "Wang et al., medRxiv 2023.11.06.23297858 (2023)",
    "coordinated epistasis": "Sheppard, Rappoport et al., PNAS (2021)",
    "iFORM": "Gosik, Sun, Chinchilli and Wu, Current Genomics 19(5) (2018)",
    "eQTeL": "Das et al., Nature Communications 6:8555 (2015)",
    "REGLE": "Yun et al., medRxiv 2023.04.28.23289285 (2023)",
}
PUBLISHED_FINDINGS_FILE = Path(__file__).with_name("published.tsv")

# Matches an upper-case locus name that is not a gene, such as `CHR2:1500`. A colon alone does not
# identify a position, because zebrafish have gene symbols such as `zgc:158463`.
NON_GENE_LOCUS_PATTERN = r"NONE|([^:]*[0-9][^:]*|(CHR)?([IVXYZW]+|MT?)):[0-9].*"

# `interactions` with two more columns: `names`, its sorted upper-case loci, and `pair`, a key that
# is comparable between studies. If any locus is a position, `pair` includes the genome build; or
# the study's key, if the build is unknown or the positions are in cM.
FINDINGS_SQL = r"""(
    SELECT * FROM interactions JOIN (
        SELECT interaction_id, string_agg(
            regexp_replace(name, '(:[0-9.]+)CM$', '\1cM'), ' × ' ORDER BY name
        ) || CASE
            WHEN bool_or(name LIKE '%:%') THEN ' (' || coalesce(
                max(genome) FILTER (position_unit IS DISTINCT FROM 'cM'), max(study)
            ) || ')' ELSE ''
        END AS pair, list(name ORDER BY name) AS names
        FROM (SELECT study, interaction_id, upper(unnest(loci)) AS name FROM interactions)
        JOIN studies USING (study) GROUP BY 1
    ) USING (interaction_id)
)"""

# Pairs of studies that share samples, or whose genotypes cannot rule that out.
_OVERLAPPING_STUDIES_SQL = """
    SELECT study, other_study FROM study_overlaps WHERE coalesce(overlapping, true)
    UNION SELECT other_study, "overlaps" FROM meta_studies
    UNION SELECT "overlaps", other_study FROM meta_studies
"""
_IS_SUPPORTED_INTERACTION = "kind = 'interaction' AND verdict = 'supported'"
_IS_GENETIC_EVIDENCE = f"kind = 'association' OR ({_IS_SUPPORTED_INTERACTION})"


def _build_published_query() -> str:
    """Build a query that reads `published.tsv`, splits its list columns and adds citations."""
    list_columns = ", ".join(
        f"coalesce(string_split({name}, '|'), []) AS {name}"
        for name in ("trait_names", "genes", "variants")
    )
    citation_rows = ", ".join(
        f"({quote_literal(paper)}, {quote_literal(citation)})"
        for paper, citation in CITATIONS.items()
    )
    return f"""
        SELECT * REPLACE ({list_columns})
        FROM read_csv({quote_literal(escape_glob(PUBLISHED_FINDINGS_FILE))}, delim = '\t',
                      quote = '', header = true, all_varchar = true, hive_partitioning = false)
        JOIN (VALUES {citation_rows}) AS papers (paper, citation) USING (paper)
    """


def _build_distinct_list(column: str, condition: str = "true") -> str:
    """Build an aggregate: the sorted distinct values of `column` where `condition` holds."""
    return f"list_sort(list(DISTINCT {column}) FILTER (WHERE {condition}))"


def _build_gene_unnest(locus_column: str) -> str:
    """Build an expression that expands a locus name into one upper-case row per gene.

    lo-siRF names an intergenic locus `A;B`, and distinguishes loci of the same name with `@`.
    """
    return f"unnest(string_split(upper(regexp_replace({locus_column}, '@[^;]*', '', 'g')), ';'))"


def _build_cohort_count_query(relation: str, key: str) -> str:
    """Build a query of `n_studies` and `n_cohorts` for each `key` of a (`key`, study) relation.

    `n_cohorts` omits each study that shares samples with an alphabetically earlier one.
    """
    return f"""
        SELECT {key}, count(DISTINCT study) AS n_studies,
               count(DISTINCT study) - count(DISTINCT redundant_study) AS n_cohorts
        FROM {relation} LEFT JOIN (
            SELECT DISTINCT a.{key}, a.study, a.study AS redundant_study FROM {relation} AS a
            JOIN ({_OVERLAPPING_STUDIES_SQL}) AS s ON s.study = a.study AND s.other_study < a.study
            JOIN {relation} AS b ON b.study = s.other_study AND b.{key} = a.{key}
        ) USING ({key}, study) GROUP BY {key}
    """


# The method behind a row of `loci`. That of a QTL has no effect per allele.
LOCUS_METHOD_SQL = """if(
    beta IS NULL AND (study, trait, lead_variant) IN (SELECT (study, trait, marker) FROM qtl_peaks),
    'qtl', 'gwas'
)"""
_LOCUS_RESULTS_SQL = f"""
    SELECT study, upper(nearest_gene) AS gene, 'association' AS kind,
           {LOCUS_METHOD_SQL} AS method, trait,
           lead_variant AS subject, NULL::VARCHAR AS verdict, NULL::VARCHAR AS interaction_id,
           neglog10p
    FROM loci WHERE nearest_gene IS NOT NULL
    UNION ALL
    SELECT study, {_build_gene_unnest("locus")}, 'association', 'losirf', trait, variant,
           NULL, NULL, NULL
    FROM losirf_loci WHERE selected AND locus <> variant
    UNION ALL
    SELECT DISTINCT study, {_build_gene_unnest("name")},
           CASE WHEN cell_line IS NULL THEN 'interaction' ELSE 'knock-down' END, method, trait,
           concat_ws(' in ', array_to_string(loci, ' × '), cell_line), verdict, interaction_id,
           neglog10p
    FROM (SELECT *, unnest(loci) AS name FROM interactions)
    WHERE NOT list_contains(variants, name)
    UNION ALL
    SELECT study, upper(coalesce(symbol, gene)), 'eqtl', 'eqtel', NULL, variant, NULL, NULL,
           gene_neglog10p
    FROM eqtl_genes WHERE is_egene
    UNION ALL
    SELECT DISTINCT study, upper(coalesce(symbol, gene)), 'colocalisation', 'eqtel', trait,
           lead_variant, NULL, NULL, NULL
    FROM colocalisations JOIN eqtl_genes USING (study, gene) WHERE shared >= 0.8
    UNION ALL
    SELECT study, upper(condition), 'knock-down', 'morphology', feature, cell_line, NULL, NULL,
           -log10(greatest(p, 1e-300))
    FROM cell_effects WHERE condition NOT LIKE '%+%' AND p IS NOT NULL
"""

_EVIDENCE_SQL = f"""
    SELECT * FROM ({_LOCUS_RESULTS_SQL})
    WHERE gene NOT SIMILAR TO {quote_literal(NON_GENE_LOCUS_PATTERN)}
"""

_GENE_EVIDENCE_SQL = f"""
    WITH gene_studies AS (SELECT DISTINCT gene, study FROM evidence WHERE {_IS_GENETIC_EVIDENCE})
    SELECT gene, {_build_distinct_list("method")} AS methods,
           {_build_distinct_list("trait", _IS_GENETIC_EVIDENCE)} AS traits,
           coalesce(max(n_studies), 0) AS n_studies, coalesce(max(n_cohorts), 0) AS n_cohorts,
           count(DISTINCT upper(subject)) FILTER (WHERE kind = 'interaction') AS n_interactions,
           count(DISTINCT upper(subject)) FILTER (WHERE {_IS_SUPPORTED_INTERACTION}) AS n_supported,
           count(DISTINCT upper(subject)) FILTER (
               WHERE {_IS_SUPPORTED_INTERACTION} AND replicated_id IS NOT NULL
           ) AS n_replicated,
           count(DISTINCT study) FILTER (WHERE kind = 'eqtl') AS n_eqtls,
           count(*) FILTER (WHERE kind = 'colocalisation') AS n_colocalised,
           count(*) FILTER (
               WHERE kind = 'knock-down' AND verdict IS NULL AND neglog10p > -log10(0.05)
           ) AS n_knockdowns
    FROM evidence LEFT JOIN ({_build_cohort_count_query("gene_studies", "gene")}) USING (gene)
    LEFT JOIN (SELECT DISTINCT interaction_id AS replicated_id FROM replications WHERE replicated)
        ON replicated_id = interaction_id
    GROUP BY gene
"""

_PAIR_EVIDENCE_SQL = f"""
    WITH findings AS {FINDINGS_SQL},
    discoveries AS (
        SELECT DISTINCT pair, study FROM findings WHERE verdict = 'supported' AND cell_line IS NULL
    ),
    attempts AS (
        SELECT pair, replication_study AS study, bool_or(replicated) AS replicated
        FROM replications JOIN findings USING (interaction_id)
        WHERE verdict = 'supported' GROUP BY 1, 2
    ),
    successes AS (SELECT pair, study FROM attempts WHERE replicated),
    pair_genes AS (
        SELECT DISTINCT pair, {_build_gene_unnest("name")} AS gene
        FROM (SELECT pair, unnest(names) AS name FROM findings)
    ),
    pairs AS (
        SELECT pair, first(names) AS loci, {_build_distinct_list("method")} AS methods,
               {_build_distinct_list("study")} AS studies,
               {_build_distinct_list("trait")} AS traits,
               {_build_distinct_list("verdict")} AS verdicts,
               max(neglog10p) FILTER (WHERE cell_line IS NULL) AS neglog10p,
               count(DISTINCT cell_line) AS n_cell_lines,
               count(DISTINCT cell_line) FILTER (WHERE verdict = 'supported')
                   AS n_cell_lines_supported
        FROM findings GROUP BY pair
    )
    SELECT pair, loci, methods, studies, traits, verdicts, neglog10p,
           coalesce(n_studies, 0) AS n_studies, coalesce(n_cohorts, 0) AS n_cohorts,
           coalesce(n_replicated, 0) AS n_replicated, coalesce(n_failed, 0) AS n_failed,
           coalesce(n_untestable, 0) AS n_untestable, coalesce(n_eqtl_genes, 0) AS n_eqtl_genes,
           n_cell_lines, n_cell_lines_supported, coalesce(n_published, 0) AS n_published
    FROM pairs LEFT JOIN ({_build_cohort_count_query("discoveries", "pair")}) USING (pair)
    LEFT JOIN (
        SELECT pair, n_cohorts AS n_replicated
        FROM ({_build_cohort_count_query("successes", "pair")})
    ) USING (pair)
    LEFT JOIN (
        SELECT pair, count(*) FILTER (WHERE NOT replicated) AS n_failed,
               count(*) FILTER (WHERE replicated IS NULL) AS n_untestable
        FROM attempts GROUP BY pair
    ) USING (pair)
    LEFT JOIN (
        SELECT pair, count(*) AS n_eqtl_genes FROM pair_genes
        WHERE gene IN (SELECT upper(coalesce(symbol, gene)) FROM eqtl_genes WHERE is_egene)
        GROUP BY pair
    ) USING (pair)
    LEFT JOIN (
        SELECT pair, count(*) AS n_published FROM pairs JOIN published
            ON len(genes) > 1 AND list_has_all(genes, loci) GROUP BY pair
    ) USING (pair)
"""

PUBLISHED_FINDINGS_SQL = _build_published_query()
EVIDENCE_VIEWS = {  # In dependency order.
    "evidence": _EVIDENCE_SQL,
    "gene_evidence": _GENE_EVIDENCE_SQL,
    "pair_evidence": _PAIR_EVIDENCE_SQL,
}

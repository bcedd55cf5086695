"""Queries over every study.

`$build` is a study's `genome`, or the empty string if it states none. `$trait` is a trait key: the
trait's alias, or else its name, in lower case. `$gene` is an upper-case symbol.
"""

from collections.abc import Iterable

from warehouse.publishing.evidence import FINDINGS_SQL
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.filters import STUDY_HAS_BUILD

# The number of scans that `REGION_ASSOCIATIONS` returns.
MAX_TRACKS = 6

_STUDIES = """(
    SELECT study, title, coalesce(genome, '') AS build, species, position_unit FROM studies
)"""
# Most studies share a gene annotation, so only one copy of each annotation is searched.
_GENES = """(
    FROM genes WHERE study IN (
        SELECT min(study) FROM parts JOIN studies USING (study) WHERE table_name = 'genes'
        GROUP BY genome, n_rows
    )
)"""
_TRAITS = """(
    SELECT *, lower(coalesce(alias, trait)) AS trait_key
    FROM traits LEFT JOIN (SELECT study, trait, alias FROM trait_aliases) USING (study, trait)
)"""
_VARIANT_POSITIONS = (
    f"SELECT DISTINCT build, chrom, pos FROM variant_places JOIN {_STUDIES} USING (study)"
)
_IS_AT_POSITION = "chrom = $chrom AND pos = $pos"
_IS_IN_REGION = f"chrom = $chrom AND pos BETWEEN $first AND $last AND {STUDY_HAS_BUILD}"
_JOIN_TRAIT_KEY = f"SEMI JOIN (FROM {_TRAITS} WHERE trait_key = $trait) USING (study, trait)"

# Every name of a study, trait or gene. `n` is the number of studies with results for it.
SEARCHABLE_NAMES = f"""
    SELECT 'study' AS kind, study AS target, unnest([title, study]) AS name, title AS label, 0 AS n
    FROM studies
    UNION ALL
    SELECT 'trait', trait_key, unnest(list_distinct(list(trait) || [trait_key])), mode(trait),
           count(DISTINCT study)
    FROM {_TRAITS} GROUP BY trait_key
    UNION ALL
    SELECT 'gene', gene, gene, gene, count(*) FILTER (study IS NOT NULL) FROM (
        SELECT gene, study FROM evidence UNION SELECT unnest(genes), NULL FROM published
    ) GROUP BY gene
    UNION ALL
    SELECT DISTINCT 'gene', upper(coalesce(symbol, gene)), unnest([gene, coalesce(symbol, gene)]),
           coalesce(symbol, gene), 0
    FROM {_GENES}
"""
# The genome builds, with the most common first.
BUILDS = f"SELECT build, count(*) AS n FROM {_STUDIES} GROUP BY build ORDER BY n DESC, build"
# A variant's positions, by the number of its rsID.
POSITIONS_BY_RSID = f"{_VARIANT_POSITIONS} WHERE rs = $rs AND chrom <> '0' ORDER BY ALL LIMIT 8"
# A variant's positions, by its lower-case ID.
POSITIONS_BY_NAME = f"{_VARIANT_POSITIONS} WHERE name = $name AND chrom <> '0' ORDER BY ALL LIMIT 8"
# The builds with associations in a region, by the distance from `$pos` to the nearest one.
BUILDS_IN_REGION = f"""
    SELECT build, min(abs(pos - $pos)) AS distance FROM associations JOIN {_STUDIES} USING (study)
    WHERE chrom = $chrom AND pos BETWEEN $first AND $last
    GROUP BY build ORDER BY distance, build LIMIT 8
"""

# Every association at one position. `multiplier` converts its effect to the pooled scale.
VARIANT_ASSOCIATIONS = f"""
    SELECT results.*, title, build, species, position_unit,
           lower(coalesce(alias, trait)) AS trait_key,
           coalesce(sign * factor, 1) AS multiplier
    FROM associations AS results JOIN {_STUDIES} USING (study)
    LEFT JOIN (SELECT study, trait, sign, factor FROM ({TRAIT_UNITS})) USING (study, trait)
    LEFT JOIN (SELECT study, trait, alias FROM trait_aliases) USING (study, trait)
    WHERE {_IS_AT_POSITION} AND build = $build AND neglog10p IS NOT NULL
    ORDER BY neglog10p DESC, study, trait
"""
# The IDs of the genotyped variants at one position.
VARIANT_IDS = f"SELECT DISTINCT variant FROM variants WHERE {_IS_AT_POSITION} AND {STUDY_HAS_BUILD}"
# The meta-analysis of one trait at one position.
VARIANT_META_ANALYSIS = (
    f"FROM meta_associations WHERE {_IS_AT_POSITION} AND trait = $trait AND {STUDY_HAS_BUILD}"
)
# The interactions that include one position.
VARIANT_INTERACTIONS = f"""
    FROM {FINDINGS_SQL}
    WHERE list_contains(positions, concat($chrom, ':', $pos)) AND {STUDY_HAS_BUILD}
    ORDER BY verdict <> 'supported', neglog10p DESC LIMIT 500
"""

# The most significant scans in a region, thinned to one point per cell of a 300 × 20 grid.
REGION_ASSOCIATIONS = f"""
    WITH tested AS MATERIALIZED (
        SELECT study, trait, variant, chrom, pos, neglog10p, run_id FROM associations
        WHERE {_IS_IN_REGION} AND neglog10p IS NOT NULL
    ), top_scans AS (
        SELECT study, trait, max(neglog10p) AS top, count(*) OVER () AS n_scans FROM tested
        GROUP BY study, trait ORDER BY top DESC, study, trait LIMIT {MAX_TRACKS}
    )
    SELECT tested.*, title, build, position_unit, threshold, n_scans
    FROM tested JOIN top_scans USING (study, trait) JOIN {_STUDIES} USING (study)
    JOIN (SELECT study, trait, threshold FROM scans) USING (study, trait)
    QUALIFY 1 = row_number() OVER (
        PARTITION BY study, trait, (pos - $first) * 300 // ($last - $first + 1),
                     floor(neglog10p * 20 / greatest(top, threshold))
        ORDER BY neglog10p DESC, variant)
    ORDER BY top DESC, study, trait, pos
"""
# The loci whose lead variant is in a region.
REGION_LOCI = f"FROM loci WHERE {_IS_IN_REGION} ORDER BY neglog10p DESC, study, trait LIMIT 500"
# The genes that overlap a region: protein-coding first, then nearest to its centre.
REGION_GENES = f"""
    SELECT coalesce(symbol, gene) AS name, min(first_pos) AS first_pos, max(last_pos) AS last_pos,
           any_value(strand) AS strand
    FROM {_GENES}
    WHERE chrom = $chrom AND last_pos >= $first AND first_pos <= $last AND {STUDY_HAS_BUILD}
    GROUP BY name
    ORDER BY NOT coalesce(bool_or(biotype = 'protein_coding'), false),
             abs(min(first_pos) + max(last_pos) - $first - $last)
"""
# The most significant locus of any study.
TOP_LOCUS = f"""
    SELECT build, chrom, pos, nearest_gene FROM loci JOIN {_STUDIES} USING (study)
    ORDER BY neglog10p DESC, study, trait LIMIT 1
"""

# The genes with the most evidence.
TOP_GENES = """
    FROM gene_evidence
    ORDER BY n_replicated DESC, n_supported > 0 DESC, len(methods) DESC, n_cohorts DESC, gene
    LIMIT 500
"""
# One gene's counts of evidence.
GENE_SUMMARY = "FROM gene_evidence WHERE gene = $gene"
# Every result that names one gene.
GENE_EVIDENCE = """
    FROM evidence WHERE gene = $gene
    ORDER BY kind <> 'interaction', kind, verdict <> 'supported', neglog10p DESC, study LIMIT 1000
"""
# A gene's interval on each build, with the builds that have evidence first.
GENE_POSITIONS = f"""
    SELECT build, chrom, min(first_pos) AS first_pos, max(last_pos) AS last_pos
    FROM {_GENES} JOIN {_STUDIES} USING (study) WHERE upper(coalesce(symbol, gene)) = $gene
    GROUP BY build, chrom
    QUALIFY row_number() OVER (PARTITION BY build ORDER BY length(chrom), chrom) = 1
    ORDER BY build NOT IN (
        SELECT build FROM evidence JOIN {_STUDIES} USING (study) WHERE gene = $gene
    ), build
"""

# Every interacting pair or set of genes, with the best supported first.
PAIRS = """
    FROM pair_evidence
    ORDER BY n_replicated DESC, n_cohorts + (n_cell_lines_supported > 0)::INT DESC,
             len(methods) DESC, neglog10p DESC, pair
"""
# Every interaction of one pair.
PAIR_INTERACTIONS = f"""
    SELECT results.*, title, position_unit FROM {FINDINGS_SQL} AS results JOIN studies USING (study)
    WHERE pair = $pair ORDER BY verdict <> 'supported', neglog10p DESC, interaction_id
"""
# The pair to which one interaction belongs.
PAIR_BY_INTERACTION_ID = f"SELECT pair FROM {FINDINGS_SQL} WHERE interaction_id = $id"
# The pairs with an interaction that matches four filters. An empty filter matches all.
FILTERED_PAIRS = f"""
    SELECT DISTINCT pair FROM {FINDINGS_SQL}
    LEFT JOIN (SELECT study, trait, alias FROM trait_aliases) USING (study, trait)
    WHERE $study IN ('', study) AND $trait IN ('', lower(coalesce(alias, trait)))
      AND $method IN ('', method) AND $verdict IN ('', verdict)
"""
# The values that those filters can take.
PAIR_FILTER_OPTIONS = """
    SELECT DISTINCT study, lower(coalesce(alias, trait)) AS trait, method, verdict
    FROM interactions LEFT JOIN (SELECT study, trait, alias FROM trait_aliases) USING (study, trait)
"""
# One interaction's test in each other study.
REPLICATIONS = """
    SELECT tests.*, title, pooling_reason FROM replications AS tests
    JOIN studies ON studies.study = replication_study
    LEFT JOIN (
        SELECT interaction_id, other_study AS replication_study, reason AS pooling_reason
        FROM meta_exclusions
    ) USING (interaction_id, replication_study)
    WHERE interaction_id = $id ORDER BY replicated DESC, n DESC, replication_study
"""
# The other genotyped studies with the trait `$trait` that have no such test.
UNTESTED_STUDIES = f"""
    SELECT DISTINCT title FROM {_TRAITS} JOIN studies USING (study)
    WHERE trait_key = $trait AND ploidy IS NOT NULL AND study <> $study
      AND study NOT IN (SELECT replication_study FROM replications WHERE interaction_id = $id)
    ORDER BY title
"""
# Its meta-analyses, without and with the discovery study.
INTERACTION_META_ANALYSIS = "FROM meta_interactions WHERE interaction_id = $id ORDER BY scope DESC"
# Its estimate under the hierarchical model.
INTERACTION_POSTERIOR = "FROM meta_posteriors WHERE interaction_id = $id"
# The cross-study comparisons that failed or are stale.
NON_FRESH_COMPARISONS = "FROM comparisons WHERE state <> 'fresh' ORDER BY name"

# Every trait key, by the number of studies that have it.
TRAIT_KEYS = f"""
    SELECT trait_key, count(DISTINCT study) AS n FROM {_TRAITS}
    GROUP BY trait_key ORDER BY n DESC, trait_key
"""
# The studies with one trait. Scanned studies on the most common build are first.
TRAIT_STUDIES = f"""
    SELECT study, title, build, position_unit, trait, kind, measured.n, model, threshold,
           n_significant, h2, measured.run_id
    FROM {_TRAITS} AS measured JOIN {_STUDIES} USING (study) LEFT JOIN scans USING (study, trait)
    LEFT JOIN (FROM heritability WHERE method = 'reml') USING (study, trait)
    WHERE trait_key = $trait
    ORDER BY model IS NULL, count(model) OVER (PARTITION BY build) DESC, measured.n DESC, study
"""
# The studies considered for a trait's meta-analysis. An excluded one has a `reason`.
META_STUDIES = (
    f"FROM meta_studies WHERE trait = $trait AND {STUDY_HAS_BUILD} ORDER BY n_variants DESC"
)
# The studies that are left out of any meta-analysis of a trait.
META_EXCLUDED_STUDIES = """
    SELECT title, other_trait AS trait, members.* EXCLUDE (trait) FROM meta_studies AS members
    JOIN studies ON studies.study = other_study
    WHERE members.trait = $trait AND reason IS NOT NULL ORDER BY reason, title
"""
# The studies with a trait that its last meta-analysis did not consider, and why.
META_ABSENT_STUDIES = f"""
    SELECT title, if(
        n_tests IS NULL, 'it has no scan of this trait', 'it took no part in the last comparison'
    ) AS reason
    FROM {_TRAITS} JOIN studies USING (study) LEFT JOIN scans USING (study, trait)
    WHERE trait_key = $trait AND EXISTS (FROM meta_studies WHERE trait = $trait)
      AND study NOT IN (SELECT other_study FROM meta_studies WHERE trait = $trait)
    ORDER BY title
"""
# The aligned effects in studies `$a` and `$b` of the top meta-analysis variants.
META_EFFECTS = """
    FROM meta_effects WHERE trait = $trait AND other_study IN ($a, $b)
    ORDER BY pooled_neglog10p DESC, chrom, pos
"""
# The top variants of a trait's meta-analysis.
META_HITS = f"""
    FROM meta_hits WHERE trait = $trait AND {STUDY_HAS_BUILD} ORDER BY neglog10p DESC, abs(z) DESC
"""
# A trait's 20 most significant genetic correlations.
TRAIT_CORRELATIONS = f"""
    FROM (
        SELECT study, unnest([trait_a, trait_b]) AS trait, unnest([trait_b, trait_a]) AS other,
               rg, se, neglog10p, run_id
        FROM genetic_correlations WHERE rg IS NOT NULL
    ) {_JOIN_TRAIT_KEY} ORDER BY neglog10p DESC LIMIT 20
"""

# The findings transcribed from the methods' papers.
PUBLISHED_FINDINGS = 'FROM published ORDER BY paper, "table", row'


def build_trait_findings_query(method_queries: Iterable[str]) -> str:
    """Return a query for every method's findings about `$trait`, with supported ones first.

    Args:
        method_queries: Queries without parameters, each over every study and trait. They have
            the columns `study`, `trait`, `method`, `finding` (a description), `page` (a URL path)
            and `run_id`. They may also have `verdict`, `neglog10p`, and a query `parameter` whose
            value `target` selects the finding on its page.
    """
    union = "\n    UNION ALL BY NAME\n    ".join(query.strip() for query in method_queries)
    return (
        f"FROM (\n    {union}\n) {_JOIN_TRAIT_KEY}\n"
        "ORDER BY verdict IS DISTINCT FROM 'supported', neglog10p DESC, study, finding LIMIT 1000"
    )

"""Queries of the functional interpretation of loci, and of co-expression networks."""

from warehouse.queries.filters import WHERE_STUDY_TRAIT

_WHERE_ANALYSIS = f"{WHERE_STUDY_TRAIT} AND analysis = $analysis"
_WHERE_LEAD = f"{_WHERE_ANALYSIS} AND lead_variant = $lead"
_ANNOTATIONS = "(SELECT variant, annotation, value FROM candidate_annotations WHERE study = $study)"

# The interpreted lead variants of one trait, from every analysis.
LEAD_VARIANTS = f"FROM interpreted_leads {WHERE_STUDY_TRAIT} ORDER BY locus, pos, lead_variant"
# The variants in linkage disequilibrium with one lead, and their annotations.
CANDIDATE_VARIANTS = f"""
    SELECT variant, chrom, pos, r2, region, string_agg(
        concat_ws(' = ', annotation, round(value, 2)), '; ' ORDER BY annotation
    ) AS annotations
    FROM candidate_variants LEFT JOIN {_ANNOTATIONS} USING (variant) {_WHERE_LEAD}
    GROUP BY ALL ORDER BY r2 DESC, pos
"""
# The candidates' positions in up to 30 interval annotations.
CANDIDATE_ANNOTATIONS = f"""
    SELECT annotation, pos FROM candidate_variants JOIN {_ANNOTATIONS} USING (variant)
    {_WHERE_LEAD} AND value IS NULL
    QUALIFY dense_rank() OVER (ORDER BY annotation) <= 30 ORDER BY 1 DESC
"""
# The genes mapped to one lead, nearest first, with one row per source of evidence.
MAPPED_GENES = f"""
    SELECT mapped.*, first_pos, last_pos, strand
    FROM (FROM mapped_genes {_WHERE_LEAD}) AS mapped
    JOIN genes ON genes.study = $study AND genes.gene = gene_id AND genes.chrom = mapped.chrom
     AND tss IN (first_pos, last_pos)
    ORDER BY min(distance) OVER (PARTITION BY mapped.gene), mapped.gene, evidence DESC, source
"""
# Up to 300 links: between interacting leads, and from leads to genes by eQTL or contact.
GENOME_LINKS = f"""
    WITH leads AS (FROM interpreted_leads {_WHERE_ANALYSIS}), ends AS (
        SELECT interaction_id, unnest(variants) AS lead_variant FROM interactions
        {WHERE_STUDY_TRAIT} AND method = $analysis
    ), located AS (FROM ends JOIN leads USING (lead_variant))
    SELECT 'interaction' AS kind, a.chrom AS chrom_a, a.pos AS pos_a, a.lead_variant AS name_a,
           b.chrom AS chrom_b, b.pos AS pos_b, b.lead_variant AS name_b, 0 AS locus_index
    FROM located AS a JOIN located AS b USING (interaction_id)
    WHERE a.lead_variant < b.lead_variant
    UNION
    SELECT evidence, leads.chrom, pos, lead_variant, mapped.chrom, tss, gene, locus
    FROM (FROM mapped_genes {_WHERE_ANALYSIS} AND evidence <> 'position') AS mapped
    JOIN leads USING (lead_variant) ORDER BY locus_index, name_a, name_b, kind LIMIT 300
"""
# Expression by tissue of the 40 genes with the most kinds of evidence.
TISSUE_EXPRESSION = f"""
    FROM gene_tissues WHERE study = $study AND gene IN (
        SELECT gene FROM mapped_genes {_WHERE_ANALYSIS}
        GROUP BY gene ORDER BY count(DISTINCT evidence) DESC, min(distance), gene LIMIT 40
    )
"""
# The gene sets that overlap at least one locus.
GENE_SET_ENRICHMENT = f"""
    SELECT * EXCLUDE (run_id) RENAME (expected AS expected_loci) FROM enrichment
    {_WHERE_ANALYSIS} AND overlap > 0 ORDER BY neglog10p DESC, gene_set LIMIT 500
"""
# The enrichment of the loci in each annotation.
ANNOTATION_ENRICHMENT = (
    f"FROM annotation_enrichment {_WHERE_ANALYSIS} ORDER BY neglog10p DESC, annotation"
)
# The 10 top-ranked transcription factors, with their rank for the deprioritised genes.
REGULATORS = f"""
    FROM (FROM regulator_ranks {_WHERE_ANALYSIS} AND prioritised) LEFT JOIN (
        SELECT regulator, rank AS deprioritised_rank FROM regulator_ranks
        {_WHERE_ANALYSIS} AND NOT prioritised
    ) USING (regulator) ORDER BY rank LIMIT 10
"""
# The gene sets and regulators that interacting genes share.
COASSOCIATIONS = (
    f"FROM coassociations {_WHERE_ANALYSIS} ORDER BY rank_p, gene_a, gene_b, kind LIMIT 200"
)
# Ranks traits by their number of interpreted lead variants.
TRAIT_PRIORITY = """
    SELECT trait, count(*) AS priority FROM interpreted_leads WHERE study = $study GROUP BY trait
"""

# Each condition's co-expression modules. Module 0, the unassigned genes, is last.
COEXPRESSION_MODULES = """
    FROM coexpression_modules WHERE study = $study ORDER BY number, module = 0, module
"""
# The stored edges. `interacts` marks those between the genes of an interaction.
COEXPRESSION_EDGES = """
    SELECT edges.*, change IS NOT NULL AS interacts FROM coexpression_edges AS edges
    LEFT JOIN connectivity_changes USING (study, gene_a, gene_b) WHERE study = $study
"""
# The genes of those edges, ordered by their module in the first condition.
COEXPRESSION_GENES = """
    WITH edges AS (FROM coexpression_edges WHERE study = $study)
    SELECT condition, gene, module FROM coexpression_genes
    JOIN coexpression_modules USING (study, condition, module)
    WHERE study = $study AND gene IN (SELECT unnest([gene_a, gene_b]) FROM edges)
    ORDER BY arg_min(module, number) OVER (PARTITION BY gene), gene
"""
# The change in each gene pair's connectivity between the two conditions.
CONNECTIVITY_CHANGES = """
    SELECT * EXCLUDE (run_id) FROM connectivity_changes WHERE study = $study
    ORDER BY permutation_p, rank_p LIMIT 500
"""
# Each candidate pair's edge, ranked within each condition's network.
PAIR_CONNECTIVITIES = """
    SELECT * EXCLUDE (run_id) FROM pair_connectivities WHERE study = $study
    ORDER BY min(rank_p) OVER (PARTITION BY gene_a, gene_b), gene_a, gene_b, condition LIMIT 1000
"""
# The pairs of modules, one from each condition, that overlap with p < 0.001.
MODULE_OVERLAPS = """
    FROM module_overlaps WHERE study = $study AND neglog10p > 3 ORDER BY neglog10p DESC
"""

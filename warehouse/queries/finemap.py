"""Queries of fine-mapping and colocalisation."""

from warehouse.publishing.evidence import FINDINGS_SQL
from warehouse.queries.filters import STUDY_HAS_BUILD, WHERE_STUDY_TRAIT

# A direction is meaningless unless the variant is probably shared.
_SHOWN_DIRECTION = "CASE WHEN pp_h4 >= 0.5 THEN direction END AS direction"
# Each credible set's comparisons with traits and genes. `partner` is a trait or a gene's symbol.
_COLOCALISATIONS = f"""(
    SELECT study, trait, lead_variant, credible_set, 'trait' AS partner_kind,
           other_trait AS partner, other_study AS partner_study, other_lead_variant,
           other_credible_set AS partner_set, variant, pp_h3, pp_h4, {_SHOWN_DIRECTION}, run_id
    FROM trait_colocalisations
    UNION ALL BY NAME
    SELECT other_study AS study, trait, lead_variant, credible_set, 'gene' AS partner_kind,
           upper(coalesce(symbol, gene)) AS partner, study AS partner_study,
           gene_credible_set AS partner_set, variant, pp_h3, pp_h4, {_SHOWN_DIRECTION}, run_id
    FROM gene_colocalisations JOIN (SELECT study, gene, symbol FROM eqtl_genes) USING (study, gene)
)"""
_BY_SHARING = "ORDER BY pp_h4 DESC, study, trait, partner_study, partner, partner_set LIMIT 500"
_WHERE_LOCUS = f"{WHERE_STUDY_TRAIT} AND lead_variant = $lead"

# Makes the trait with the most credible sets the default.
TRAIT_PRIORITY = """
    SELECT trait, sum(n_sets) AS priority FROM finemap_loci WHERE study = $study GROUP BY trait
"""
# One trait's loci, with or without credible sets.
LOCI = f"FROM finemap_loci {WHERE_STUDY_TRAIT} ORDER BY try_cast(chrom AS INT), chrom, pos"
# One study's credible sets, with each locus's nearest gene.
STUDY_SETS = """
    FROM finemap_sets JOIN (SELECT study, trait, lead_variant, nearest_gene FROM loci)
        USING (study, trait, lead_variant)
    WHERE study = $study ORDER BY trait, log10_bf DESC, chrom, pos
"""
# One trait's credible sets.
TRAIT_SETS = f"FROM ({STUDY_SETS}) WHERE trait = $trait ORDER BY log10_bf DESC, chrom, pos"
# The credible sets of one locus.
LOCUS_SETS = f"FROM finemap_sets {_WHERE_LOCUS} ORDER BY credible_set"
# The variants of one locus, the most probable first.
LOCUS_VARIANTS = f"FROM finemap_variants {_WHERE_LOCUS} ORDER BY pip DESC, pos LIMIT 3000"
# Every comparison of one locus's credible sets.
LOCUS_COLOCALISATIONS = f"FROM {_COLOCALISATIONS} {_WHERE_LOCUS} {_BY_SHARING}"
# What probably colocalises with one trait.
TRAIT_COLOCALISATIONS = (
    f"FROM {_COLOCALISATIONS} {WHERE_STUDY_TRAIT} AND pp_h4 >= 0.5 {_BY_SHARING}"
)
# What probably colocalises with any trait of one study.
STUDY_COLOCALISATIONS = (
    f"FROM {_COLOCALISATIONS} WHERE study = $study AND pp_h4 >= 0.8 {_BY_SHARING}"
)

# Cross-study queries. `$gene` is an upper-case symbol.
GENE_COLOCALISATIONS = f"""
    FROM {_COLOCALISATIONS}
    WHERE partner_kind = 'gene' AND partner = $gene
       OR pp_h4 >= 0.5 AND partner_kind = 'trait' AND (study, trait, lead_variant) IN (
           SELECT (study, trait, lead_variant) FROM loci WHERE upper(nearest_gene) = $gene)
    {_BY_SHARING}
"""
# The credible sets that hold the variant at one position.
VARIANT_SETS = f"""
    FROM (FROM finemap_variants WHERE chrom = $chrom AND pos = $pos AND {STUDY_HAS_BUILD})
    JOIN (SELECT study, trait, lead_variant, credible_set, n_variants FROM finemap_sets)
        USING (study, trait, lead_variant, credible_set)
    ORDER BY pip DESC, study, trait
"""
# What those sets probably colocalise with.
VARIANT_COLOCALISATIONS = f"""
    FROM {_COLOCALISATIONS} SEMI JOIN ({VARIANT_SETS})
        USING (study, trait, lead_variant, credible_set)
    WHERE pp_h4 >= 0.5 {_BY_SHARING}
"""
# Each variant of one pair's interactions in the studies that are fine-mapped, with any credible
# set of the same trait that holds it. `status` explains the others.
PAIR_VARIANTS = f"""
    WITH members AS (
        SELECT DISTINCT study, trait, unnest(variants) AS variant FROM {FINDINGS_SQL}
        WHERE pair = $pair AND (study, trait) IN (SELECT (study, trait) FROM finemap_loci)
    )
    SELECT study, trait, variant, lead_variant, credible_set, pip, run_id,
           CASE WHEN credible_set IS NOT NULL THEN 'in a credible set'
                WHEN pip IS NOT NULL THEN 'in a locus, but in no set'
                ELSE 'in no fine-mapped locus' END AS membership
    FROM members LEFT JOIN finemap_variants USING (study, trait, variant)
    QUALIFY 1 = row_number() OVER (PARTITION BY study, trait, variant ORDER BY credible_set)
    ORDER BY study, trait, variant
"""

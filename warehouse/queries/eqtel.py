"""Queries of expression quantitative trait loci (eQTLs) and their fine-mapping by eQTeL."""

from warehouse.queries.filters import STUDY_HAS_BUILD

_WHERE_GENE = "WHERE study = $study AND gene = $gene"

# Every tested gene, with its fine-mapping summary if it has one.
GENES = """
    SELECT scanned.* EXCLUDE (run_id), mapped.* EXCLUDE (study, gene, run_id)
    FROM (FROM eqtl_genes WHERE study = $study) AS scanned
    LEFT JOIN (FROM eqtel_genes WHERE study = $study) AS mapped USING (gene)
    ORDER BY gene_neglog10p DESC, gene
"""
# A gene's variants by credible set and posterior inclusion probability (PIP).
FINE_MAPPED_VARIANTS = f"""
    SELECT * EXCLUDE (run_id) FROM (FROM eesnps {_WHERE_GENE})
    LEFT JOIN (SELECT variant, effect_allele FROM eqtls {_WHERE_GENE} AND chrom = $chrom)
        USING (variant)
    ORDER BY credible_set, pip DESC
"""
# A gene's cis associations, with the PIP of the fine-mapped variants.
GENE_ASSOCIATIONS = f"""
    SELECT variant, pos, neglog10p, pip, credible_set
    FROM (
        FROM eqtls {_WHERE_GENE} AND chrom = $chrom
            AND pos BETWEEN $pos - 10_000_000 AND $pos + 10_000_000
    )
    LEFT JOIN (SELECT variant, pip, credible_set FROM eesnps {_WHERE_GENE}) USING (variant)
    ORDER BY pip IS NULL, neglog10p DESC LIMIT 5000
"""
# Mean expression by genotype.
GENOTYPE_MEANS = f"""
    SELECT variant, [dosage] AS dosages, [genotype] AS genotypes, n, mean, se FROM eqtel_cells
    LEFT JOIN credible_sets USING (study, gene, variant) {_WHERE_GENE} ORDER BY credible_set, dosage
"""
# The weights of the regulatory prior, by their size relative to their interval.
FEATURE_WEIGHTS = """
    SELECT * EXCLUDE (run_id) FROM eqtel_weights WHERE study = $study
    ORDER BY abs(weight) / (ci_high - ci_low) DESC
"""
# The intervals within a region of the 8 annotation tracks with the largest weights.
ANNOTATION_TRACKS = """
    WITH weighted AS (
        SELECT feature AS track, weight FROM eqtel_weights WHERE study = $study AND kind = 'track'
    )
    SELECT track, first_pos, last_pos FROM eqtel_tracks JOIN weighted USING (track)
    WHERE study = $study AND chrom = $chrom AND last_pos >= $first AND first_pos <= $last
    QUALIFY dense_rank() OVER (ORDER BY weight DESC, track) <= 8 ORDER BY weight DESC LIMIT 20_000
"""
# The validations against independent data.
VALIDATIONS = "FROM eqtel_validations WHERE study = $study"
# The accuracy of each gene's predicted expression in the replication study.
PREDICTIONS = "FROM eqtel_predictions WHERE study = $study ORDER BY r DESC"
# The 20 most significantly disrupted motifs.
DISRUPTED_MOTIFS = (
    "FROM eqtel_motifs WHERE study = $study ORDER BY p, value - control DESC LIMIT 20"
)
# Colocalisations with GWAS loci, by the posterior probability of a shared variant.
COLOCALISATIONS = """
    SELECT * REPLACE (CASE WHEN shared >= 0.5 THEN direction END AS direction)
    FROM colocalisations WHERE study = $study ORDER BY shared DESC
"""

# Cross-study queries. `$gene` is an upper-case symbol.
STUDIES_WITH_GENE = """
    SELECT study, gene FROM eqtl_genes WHERE upper(coalesce(symbol, gene)) = $gene
"""
# Every gene that was tested against the variant at one position.
VARIANT_EQTLS = f"""
    SELECT study, upper(coalesce(symbol, gene)) AS gene, variant, effect_allele, beta, se,
           neglog10p, pip, run_id
    FROM (FROM eqtls WHERE chrom = $chrom AND pos = $pos AND {STUDY_HAS_BUILD})
    JOIN (SELECT study, gene, symbol FROM eqtl_genes) USING (study, gene)
    LEFT JOIN (SELECT study, gene, variant, pip FROM eesnps WHERE chrom = $chrom AND pos = $pos)
        USING (study, gene, variant)
    ORDER BY neglog10p DESC LIMIT 200
"""
# Every probable colocalisation, for `cross_study.build_trait_findings_query`.
TRAIT_FINDINGS = """
    SELECT other_study AS study, trait, 'eqtel' AS method,
           lead_variant || ' colocalised with ' || gene AS finding,
           'region' AS page, 'variant' AS parameter, lead_variant AS target, run_id
    FROM colocalisations WHERE shared >= 0.8
"""

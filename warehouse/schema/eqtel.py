"""eQTeL: cis expression quantitative trait loci (eQTLs), fine-mapping and colocalisation.

An eeSNP is a variant that eQTeL identifies as a causal regulator of a gene's expression.
"""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CREDIBLE_HIGH,
    CREDIBLE_LOW,
    EFFECT_ALLELE,
    ESS,
    MEAN_SE,
    NEGLOG10P,
    OTHER_ALLELE,
    POS,
    RHAT,
    SAMPLE,
    SE,
    TRAIT,
    VARIANT,
)

_GENE = "Gene ID from the expression file, without the Ensembl version."
_BETA = "Change in rank-normalised expression per copy of the effect allele, given the covariates."
_CREDIBLE_SET = "Number of the gene's 95% credible set, from 1."


class Eqtls(ResultTable, table=True):
    """One test per gene and variant in its cis window. Filter by `chrom` and `pos` for speed."""

    gene: str = key(_GENE)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str = column(OTHER_ALLELE)
    eaf: float = column("Effect allele frequency (EAF) among the samples with expression.")
    distance: int = column(
        "Distance from the transcription start site (TSS); negative is upstream."
    )
    beta: float | None = column(_BETA)
    se: float | None = column(SE)
    neglog10p: float | None = column(NEGLOG10P)


class EqtlGenes(ResultTable, table=True):
    """Each gene that has variants in its cis window, with its lead variant."""

    __tablename__ = "eqtl_genes"

    gene: str = key(_GENE)
    symbol: str | None = column("Gene symbol, from the study's `genes`.")
    chrom: str = column(CHROM)
    tss: int = column("Position of the transcription start site (TSS).")
    n_variants: int = column("Number of variants tested.")
    variant: str = column("Lead (most significant) variant.")
    pos: int = column("Position of the lead variant.")
    effect_allele: str = column(EFFECT_ALLELE)
    beta: float | None = column(_BETA)
    se: float | None = column(SE)
    neglog10p: float | None = column("Nominal -log10 p of the lead variant.")
    lead_gap: float = column(
        "Difference in -log10 p between the lead variant and the second strongest."
    )
    permutation_p: float = column(
        "Proportion of permutations in which some variant is at least as significant."
    )
    gene_neglog10p: float = column(
        "Gene-level -log10 p, from a beta distribution fitted to the permutations."
    )
    fdr: float = column("Benjamini-Hochberg false discovery rate (FDR) over genes.")
    is_egene: bool = column(
        "Whether the gene is significant at the `fdr` setting, and is therefore fine-mapped."
    )


class Eesnps(ResultTable, table=True):
    """Every variant with a posterior inclusion probability over 0.01, or in a credible set."""

    gene: str = key(_GENE)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    pip: float = column("Posterior inclusion probability (PIP).")
    credible_set: int | None = column(_CREDIBLE_SET)
    is_eesnp: bool = column("Whether `pip` is over 0.5.")
    posterior_beta: float | None = column(
        "Posterior mean of the variant's effect if it is causal, given the gene's other causal "
        "variants: the change in rank-normalised expression per copy of `eqtls.effect_allele`. "
        "NULL if no draw includes the variant."
    )
    prior: float = column("Prior probability that the variant is causal.")
    potential: float = column("Prior probability that the variant is a regulator of the gene.")
    regulatory_potential: float = column(
        "Contribution of the variant's own features to the log odds of `potential`."
    )
    interaction_potential: float = column(
        "Contribution of the variant-gene features, including distance, to those log odds."
    )


class CredibleSets(ResultTable, table=True):
    """Sets of variants that contain a causal variant with a probability of at least 95%.

    The variants of a set have pairwise correlations |r| of at least 0.5.
    """

    __tablename__ = "credible_sets"

    gene: str = key(_GENE)
    credible_set: int = key(_CREDIBLE_SET)
    variant: str = column(
        "Variant with the highest posterior inclusion probability (PIP) in the set."
    )
    n_variants: int = column("Number of variants in the set.")
    coverage: float = column("Posterior probability that the set contains a causal variant.")


class EqtelGenes(ResultTable, table=True):
    """One row per fine-mapped gene, with convergence diagnostics."""

    __tablename__ = "eqtel_genes"

    gene: str = key(_GENE)
    n_causal: float = column("Posterior expected number of causal variants.")
    n_sets: int = column("Number of credible sets.")
    n_eesnps: int = column("Number of eeSNPs.")
    eesnp_r2: float | None = column(
        "Proportion of the covariate-adjusted variance that the eeSNPs explain jointly, by least "
        "squares in the samples that selected them."
    )
    posterior_r2: float | None = column(
        "Posterior mean of the proportion that all causal variants explain, eeSNPs or not."
    )
    n_sweeps: int = column("Number of sweeps in each of the four Markov chains.")
    rhat: float = column(
        "The larger split R-hat of the Bayes factor and of the number of included variants."
    )
    pip_error: float = column("Largest Monte Carlo standard error of any `pip`.")
    converged: bool = column("Whether `rhat` is within 1.05 and `pip_error` is within 0.02.")
    cv_r2: float | None = column("Proportion of variance predicted in held-out samples.")
    lasso_r2: float | None = column(
        "The same proportion for the lasso, at the penalty that is best over all genes."
    )


class EqtelWeights(ResultTable, table=True):
    """The regulatory prior: each feature's effect on the log odds that a variant is a regulator."""

    __tablename__ = "eqtel_weights"

    feature: str = key("Feature name.")
    kind: str = column(
        "`intercept`; `regulatory` for a variant feature; `interaction` for a variant-gene "
        "feature; or `track` for the sum over an annotation track's two windows."
    )
    scale: float | None = column("Change in the feature to which `weight` refers.")
    weight: float = column("Posterior mean of the effect.")
    ci_low: float = column(CREDIBLE_LOW)
    ci_high: float = column(CREDIBLE_HIGH)
    rhat: float = column(RHAT)
    ess: float = column(ESS)


class EqtelTracks(ResultTable, table=True):
    """Annotation intervals around the fine-mapped genes. A signal track keeps only its top 10%."""

    __tablename__ = "eqtel_tracks"

    track: str = key("Track name.")
    chrom: str = key(CHROM)
    first_pos: int = key("Position of the interval's first base (1-based).")
    last_pos: int = key("Position of the interval's last base.")


class EqtelCells(ResultTable, table=True):
    """Mean expression by genotype, at the most probable variant of each credible set.

    A gene with no credible set uses its own most probable variant.
    """

    __tablename__ = "eqtel_cells"

    gene: str = key(_GENE)
    variant: str = key(VARIANT)
    dosage: int = key("Number of copies of the effect allele.")
    genotype: str = column("Genotype, written as alleles.")
    n: int | None = column(
        "Number of samples; NULL if suppressed to protect a group of fewer than 5."
    )
    mean: float | None = column("Mean rank-normalised expression, adjusted for covariates.")
    se: float | None = column(MEAN_SE)


class _ControlComparisonColumns(ResultTable):
    """The columns of a comparison between eeSNPs and matched control variants."""

    n: int = column("Number of eeSNPs, genes or motifs that could be assessed.")
    value: float = column("Mean of the statistic.")
    control: float | None = column(
        "Mean over 20 control variants per eeSNP, matched on allele frequency and distance. For "
        "`prediction` it is the lasso's mean, and for `egene_replication` that of other genes."
    )
    p: float | None = column(
        "One-sided p-value, from permuting each eeSNP with its controls. For `prediction` it is "
        "from Wilcoxon's signed-rank test."
    )


class EqtelValidations(_ControlComparisonColumns, table=True):
    """The validation analyses of the eQTeL paper."""

    __tablename__ = "eqtel_validations"

    validation: str = key(
        "`footprints`, `footprint_variance`, `allelic_imbalance`, `loops`, `motifs`, "
        "`causal_fraction`, `replication`, `egene_replication` or `prediction`."
    )
    also_feature: str | None = column(
        "Annotation that has the same data as the validation, which makes it circular."
    )


class EqtelPredictions(ResultTable, table=True):
    """Each gene's expression in the `replication` study, predicted from this study's eeSNPs."""

    __tablename__ = "eqtel_predictions"

    other_study: str = key("Study in which expression is predicted.")
    gene: str = key(_GENE)
    n_eesnps: int = column("Number of the gene's eeSNPs that both studies tested.")
    r: float = column("Correlation of predicted with observed expression, given the covariates.")
    lasso_r: float = column("The same for as many variants, chosen by the lasso in this study.")


class EqtelMotifs(_ControlComparisonColumns, table=True):
    """The disruption of each motif: the change in -log10 p of its best match between alleles."""

    __tablename__ = "eqtel_motifs"

    motif: str = key("Motif name.")
    fdr: float = column("Benjamini-Hochberg false discovery rate (FDR) over motifs.")
    causal_fraction: float | None = column(
        "Causal fraction estimated from this motif, if unambiguous lead variants also disrupt it."
    )


class Colocalisations(ResultTable, table=True):
    """Colocalisation of each GWAS locus with each eQTL signal of the nearby genes.

    The loci come from every study on the same genome build.
    """

    other_study: str = key("Study of the GWAS, which may be this study.")
    trait: str = key(TRAIT)
    lead_variant: str = key("Lead variant of the GWAS locus; see `loci`.")
    gene: str = key(_GENE)
    credible_set: int = key(
        "eQTL signal, conditional on the gene's other signals; 0 for a gene with no credible set."
    )
    n_variants: int = column("Number of variants in both the GWAS and the eQTL scan.")
    has_lead: bool = column("Whether the locus's lead variant is among those variants.")
    shared: float = column("Posterior probability of one shared causal variant (H4).")
    distinct: float = column("Posterior probability of two distinct causal variants (H3).")
    variant: str = column("Most probable shared causal variant.")
    direction: int | None = column(
        "1 if higher expression is associated with a higher trait value; otherwise -1. NULL if "
        "`shared` is below 0.5."
    )


class Expression(PrivateTable, table=True):
    """The rank-normalised expression of each tested gene, before covariate adjustment."""

    gene: str = key(_GENE)
    sample: str = key(SAMPLE)
    value: float = column(
        "Standard normal quantile of the sample's rank; 0 if the value was missing."
    )

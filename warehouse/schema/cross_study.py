"""Replication and meta-analysis across studies.

A row is removed when any study that it depends on is dropped.
"""

from warehouse.schema.base import TEXT_LIST, CrossStudyTable, ResultTable, column, key
from warehouse.schema.descriptions import (
    CHROM,
    CREDIBLE_HIGH,
    CREDIBLE_LOW,
    EFFECT_ALLELE,
    INTERACTION_ID,
    NEGLOG10P,
    OTHER_ALLELE,
    POS,
    SE,
    TRAIT,
    VARIANT,
)

_SHARED_TRAIT = "Trait name or alias, in lower case, by which the studies are matched."


class TraitAliases(ResultTable, table=True):
    """The `aliases` of the study file."""

    __tablename__ = "trait_aliases"

    trait: str = key(TRAIT)
    alias: str = column("Name by which the trait is matched to the traits of other studies.")


class TraitScales(ResultTable, table=True):
    """The `trait_scales` of the study file, which apply only in comparisons of studies."""

    __tablename__ = "trait_scales"

    trait: str = key(TRAIT)
    sign: int | None = column("-1 if the trait's effects are reversed, or 1 if they are not.")
    factor: float = column("Multiplier that converts the trait's effects to `unit`.")
    unit: str | None = column("Unit of the trait after that conversion.")


class StudyOverlaps(CrossStudyTable, table=True):
    """The sample overlap of each pair of studies that were compared by genotype, in both orders."""

    __tablename__ = "study_overlaps"

    other_study: str = key("Key of the other study.")
    n_variants: int = column("Number of variants that both studies have.")
    n_shared: int | None = column(
        "Number of samples that both studies analyse; NULL if that cannot be determined."
    )
    n_related: int | None = column(
        "Number of analysed samples that have a first- or second-degree relative in the other "
        "study, counted in the study with fewer of them."
    )
    overlapping: bool | None = column(
        "Whether the shared samples and relatives amount to at least 10% of either study, or can "
        "give the studies' errors a correlation of at least 0.02."
    )


class Replications(CrossStudyTable, table=True):
    """Each interaction of `study`, tested in every other genotyped study that has its trait."""

    interaction_id: str = key(INTERACTION_ID)
    replication_study: str = key("Key of the replication study.")
    replication_trait: str = column("Name of the trait in the replication study.")
    variants: list[str] | None = column(
        "Variants tested, in the order of the original interaction.", type=TEXT_LIST
    )
    proxy_r2: float | None = column(
        "Smallest linkage disequilibrium (LD, r²) of any proxy variant; NULL if no proxy was "
        "needed."
    )
    n: int | None = column("Number of samples tested.")
    n_left_out: int | None = column(
        "Number of samples with the trait that were excluded because the discovery study "
        "analysed them or a close relative."
    )
    beta: float | None = column(
        "Interaction effect as in `interactions`, for the same effect alleles and after applying "
        "`trait_scales`. For a genotypic interaction, the multiple of the discovered pattern."
    )
    se: float | None = column(SE)
    neglog10p: float | None = column(NEGLOG10P)
    same_direction: bool | None = column("Whether `beta` has the sign of the discovery estimate.")
    replicated: bool | None = column(
        "Whether the direction is the same and the one-sided p-value is below 0.05 divided by "
        "the number of the trait's interactions tested in that study; NULL if it could not be "
        "tested."
    )
    power: float | None = column(
        "Probability of replication if the discovery estimate is the true effect, without "
        "winner's curse."
    )
    sd_ratio: float | None = column(
        "Standard deviation of the trait in the replication study, divided by that in the "
        "discovery study."
    )
    same_units: bool | None = column(
        "Whether the trait has the same units in both studies, as declared or as its means and "
        "standard deviations indicate."
    )
    direction_z: float | None = column(
        "z-score in the replication study of the discovery study's strongest additive effects; "
        "negative if they are reversed, and NULL if there are none."
    )
    reason: str | None = column("Reason why the interaction could not be tested.")


class _MetaAnalysisColumns(CrossStudyTable):
    """The columns of a fixed-effect and a random-effects meta-analysis."""

    n_studies: int = column("Number of studies in the meta-analysis.")
    n: int | None = column("Total number of samples.")
    beta: float | None = column("Fixed-effect estimate, with inverse-variance weights.")
    se: float | None = column(SE)
    neglog10p: float | None = column(NEGLOG10P)
    random_beta: float | None = column("DerSimonian-Laird random-effects estimate.")
    random_se: float | None = column(
        "Standard error of `random_beta`, scaled so that 1.96 times it is the half-width of the "
        "95% interval of the modified Knapp-Hartung t-test."
    )
    random_neglog10p: float | None = column("-log10 p of `random_beta` in that test.")
    tau2: float | None = column("Between-study variance of the effect (tau²).")
    i2: float | None = column(
        "Proportion of the variation between estimates that is due to heterogeneity (I²)."
    )
    heterogeneity_neglog10p: float | None = column("-log10 p of Cochran's Q test of heterogeneity.")


class _VariantMetaAnalysisColumns(_MetaAnalysisColumns):
    """The columns of the meta-analysis of one variant."""

    trait: str = key(_SHARED_TRAIT)
    chrom: str = key(CHROM)
    pos: int = key(POS)
    variant: str = key("Variant ID in the largest study that has the variant.")
    effect_allele: str = key(EFFECT_ALLELE)
    other_allele: str | None = column(OTHER_ALLELE)
    z: float | None = column(
        "Sample-size-weighted z-score, which does not depend on the trait's units."
    )


class MetaAssociations(_VariantMetaAnalysisColumns, table=True):
    """Meta-analysis of each variant that several independent studies tested for one trait.

    The studies have the same genome build, and `study` is the largest of them.
    """

    __tablename__ = "meta_associations"


class MetaHits(_VariantMetaAnalysisColumns, table=True):
    """The 200 strongest meta-analysis associations that are more than 1 Mb from each other."""

    __tablename__ = "meta_hits"


class MetaStudies(CrossStudyTable, table=True):
    """The studies that are included in, or excluded from, each trait's meta-analysis."""

    __tablename__ = "meta_studies"

    trait: str = key(_SHARED_TRAIT)
    other_study: str = key(
        "Key of a study with associations for the trait, which may be `study` itself."
    )
    other_trait: str = column("Name of the trait in that study.")
    n_variants: int = column(
        "Number of that study's variants that are meta-analysed with another study's."
    )
    reason: str | None = column("Reason why that study is excluded.")
    overlaps: str | None = column(
        "Key of the larger study with which that study shares samples or relatives."
    )


class MetaEffects(CrossStudyTable, table=True):
    """The estimate of each study at each variant of `meta_hits`."""

    __tablename__ = "meta_effects"

    trait: str = key(_SHARED_TRAIT)
    chrom: str = key(CHROM)
    pos: int = key(POS)
    other_study: str = key("Key of the study that gives the estimate.")
    variant: str = column(VARIANT)
    effect_allele: str = column("Effect allele to which every study's `beta` is aligned.")
    beta: float | None = column("Effect estimate in that study.")
    se: float | None = column(SE)
    pooled_neglog10p: float = column("-log10 p of the variant in the meta-analysis of all studies.")


class MetaInteractions(_MetaAnalysisColumns, table=True):
    """Meta-analysis of each interaction over its independent tests.

    A genotypic interaction has a joint test of all its contrasts, and no single effect.
    """

    __tablename__ = "meta_interactions"

    interaction_id: str = key(INTERACTION_ID)
    scope: str = key(
        "`all`; or `replications`, which excludes the discovery study and so is free of winner's "
        "curse."
    )
    studies: list[str] = column("Keys of the studies in the meta-analysis.", type=TEXT_LIST)
    df: int | None = column("Degrees of freedom of the pooled test.")


class MetaExclusions(CrossStudyTable, table=True):
    """The tests in `replications` that are left out of `meta_interactions`."""

    __tablename__ = "meta_exclusions"

    interaction_id: str = key(INTERACTION_ID)
    other_study: str = key("Key of the replication study.")
    reason: str = column("Reason why its test is not pooled.")


class MetaPosteriors(CrossStudyTable, table=True):
    """A Bayesian hierarchical meta-analysis of each leading interaction, over the same studies."""

    __tablename__ = "meta_posteriors"

    interaction_id: str = key(INTERACTION_ID)
    mean: float = column("Posterior mean of the average effect.")
    ci_low: float = column(CREDIBLE_LOW)
    ci_high: float = column(CREDIBLE_HIGH)
    same_direction: float = column(
        "Posterior probability that the average effect has the sign of the discovery estimate."
    )
    tau: float = column("Posterior median of the between-study standard deviation of the effect.")
    rhat: float = column("The larger split R-hat of the average effect and `tau`.")
    ess: float = column("The smaller effective sample size (ESS) of the average effect and `tau`.")

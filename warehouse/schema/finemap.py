"""Fine-mapping of loci, and colocalisation of their signals with other traits and with genes."""

from warehouse.schema.base import CrossStudyTable, PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import CHROM, EFFECT_ALLELE, OTHER_ALLELE, POS, TRAIT, VARIANT

_LEAD_VARIANT = "Lead variant of the locus; see `loci`."
_CREDIBLE_SET = "Number of the credible set within its locus, from 1 for the strongest."
_PIP = "Posterior inclusion probability (PIP): the probability that the variant is causal."
_PP_H3 = "Posterior probability of two distinct causal variants (H3)."
_PP_H4 = "Posterior probability of one shared causal variant (H4)."
_SHARED_VARIANT = "Most probable shared causal variant."
_COMPARED_COUNT = "Number of variants that both signals were evaluated at."


class FinemapLoci(ResultTable, table=True):
    """Each locus of a fine-mapped trait, with the reason if its credible sets are withheld."""

    __tablename__ = "finemap_loci"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    chrom: str = column(CHROM)
    pos: int = column("Position of the lead variant.")
    basis: str = column("`genotypes`, `summary statistics` with LD, or `imported`.")
    n_variants: int = column("Number of variants in the model.")
    n_sets: int = column("Number of credible sets.")
    omitted_probability: float | None = column(
        "Probability that the strongest signal's variant is one that the model had to omit, such "
        "as one absent from the LD reference. The sets' coverage is conditional on it not being."
    )
    reason: str | None = column("Why the locus has no PIPs or sets; NULL if it was fine-mapped.")


class FinemapSets(ResultTable, table=True):
    """The credible sets. Each holds one causal variant with a probability of at least 95%."""

    __tablename__ = "finemap_sets"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    credible_set: int = key(_CREDIBLE_SET)
    variant: str = column("Most probable variant of the set.")
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    direction: int | None = column(
        "1 if the effect allele raises the trait, given the other signals; -1 if it lowers it."
    )
    pip: float = column(_PIP)
    n_variants: int = column("Number of variants in the set.")
    coverage: float = column("Posterior probability that the set holds the causal variant.")
    purity: float | None = column(
        "Smallest absolute correlation between two of its variants; NULL for an imported set."
    )
    log10_bf: float | None = column(
        "log10 Bayes factor of the signal, given the others; NULL for an imported set."
    )


class FinemapVariants(ResultTable, table=True):
    """The posterior inclusion probability (PIP) of each variant of a fine-mapped locus."""

    __tablename__ = "finemap_variants"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    pip: float = column(_PIP)
    credible_set: int | None = column(f"{_CREDIBLE_SET} NULL outside every set.")


class FinemapSignals(PrivateTable, table=True):
    """The unrounded evidence behind each credible set, which colocalisation compares."""

    __tablename__ = "finemap_signals"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    credible_set: int = key(_CREDIBLE_SET)
    variant: str = key(VARIANT)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    effect_allele: str = column(EFFECT_ALLELE)
    other_allele: str | None = column(OTHER_ALLELE)
    eaf: float | None = column("Effect allele frequency (EAF).")
    log_bf: float = column("Natural log of the variant's Bayes factor, given the other signals.")
    effect_sign: int = column("Sign of its effect given the other signals; 0 if unknown.")


class TraitColocalisations(CrossStudyTable, table=True):
    """Each pair of overlapping credible sets of two traits, in any studies and in both orders."""

    __tablename__ = "trait_colocalisations"

    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    credible_set: int = key(_CREDIBLE_SET)
    other_study: str = key("Study of the other trait, which may be this study.")
    other_trait: str = key("The other trait.")
    other_credible_set: int = key("Number of the other trait's credible set within its locus.")
    other_lead_variant: str = column(
        "Lead variant of that locus. Of several with this set number, the one of highest `pp_h4`."
    )
    n_variants: int = column(_COMPARED_COUNT)
    pp_h3: float = column(_PP_H3)
    pp_h4: float = column(_PP_H4)
    variant: str = column(_SHARED_VARIANT)
    direction: int | None = column(
        "1 if the allele that raises this trait raises the other, and -1 if it lowers it."
    )


class GeneColocalisations(ResultTable, table=True):
    """Each credible set of a trait, compared with each eQTL signal of this study's nearby genes."""

    __tablename__ = "gene_colocalisations"

    other_study: str = key("Study of the trait, which may be this study.")
    trait: str = key(TRAIT)
    lead_variant: str = key(_LEAD_VARIANT)
    credible_set: int = key(_CREDIBLE_SET)
    gene: str = key("Gene ID, as in `eqtl_genes`.")
    gene_credible_set: int = key(
        "eQTL signal, conditional on the gene's other signals; 0 for a gene with no credible set."
    )
    n_variants: int = column(_COMPARED_COUNT)
    pp_h3: float = column(_PP_H3)
    pp_h4: float = column(_PP_H4)
    variant: str = column(_SHARED_VARIANT)
    direction: int | None = column(
        "1 if the allele that raises expression raises the trait, and -1 if it lowers it."
    )

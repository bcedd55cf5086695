"""iFORM: forward selection of main effects and interactions under a heredity constraint."""

from warehouse.schema.base import NUMBER_LIST, TEXT_LIST, ResultTable, column, key
from warehouse.schema.descriptions import COMPLETE_CASES, MEAN_SE, SE, TRAIT

_STEP = "Step at which the term entered the model, from 1."
_VARIANTS = "Variants whose columns are multiplied in the term, in genome order."
_CODING = "Coding of each variant: `additive` or `dominance`."
_EBIC = (
    "Extended Bayesian information criterion (EBIC): ln(RSS / n) + terms * (ln n + 2 ln columns) "
    "/ n. Lower is better."
)
_R2 = "In-sample proportion of variance explained, after adjusting for the covariates."


class IformModels(ResultTable, table=True):
    """The model with the lowest EBIC for each trait, which can be the model with no terms."""

    __tablename__ = "iform_models"

    trait: str = key(TRAIT)
    ebic: float = column(_EBIC)
    r2: float = column(_R2)
    n: int = column(COMPLETE_CASES)
    n_markers: int = column(
        "Number of variants searched, after removing rare and duplicate variants."
    )
    n_terms: int = column("Number of terms in the model.")
    n_interactions: int = column("Number of terms of degree 2 or more.")
    max_degree: int = column("Highest degree searched, from the setting `order`.")
    heredity: str = column("Heredity constraint: `strong` or `weak`.")
    procedure: str | None = column(
        "`recommended`, or `published` for the procedure of the original paper."
    )
    scale: str | None = column(
        "Scale of the trait in the search and the estimates: `original`, `rank_normal` or "
        "`rank_rescaled`, as in `scans`."
    )
    n_products: int | None = column("Number of candidate interactions that the search evaluated.")
    cv_r2: float | None = column("Cross-validated R², with the whole search repeated in each fold.")
    permutation_p: float | None = column(
        "Permutation p-value: the probability that the search does as well on the permuted trait."
    )
    permuted_r2: float | None = column("The 95th percentile of R² over permutations of the trait.")


class IformTerms(ResultTable, table=True):
    """The terms of each selected model, refitted jointly.

    Standard errors and p-values do not account for model selection.
    """

    __tablename__ = "iform_terms"

    trait: str = key(TRAIT)
    step: int = key(_STEP)
    variants: list[str] = column(_VARIANTS, type=TEXT_LIST)
    coding: list[str] = column(_CODING, type=TEXT_LIST)
    degree: int = column(
        "Order of the term: 1 for a main effect, 2 for a pair, 3 for a triple, and so on."
    )
    beta: float | None = column(
        "Coefficient per copy of each effect allele; NULL if suppressed to protect a small group."
    )
    se: float | None = column(SE)
    raw_beta: float | None = column(
        "Coefficient for the untransformed trait, if the model has a rank scale; otherwise NULL."
    )
    raw_se: float | None = column("Standard error of `raw_beta`, assuming normal residuals.")
    neglog10p: float = column("-log10 p in the refitted model, not corrected for the search.")
    positions: list[str] = column("Position of each variant, as `chrom:pos`.", type=TEXT_LIST)
    effect_alleles: list[str] = column("Effect allele of each variant.", type=TEXT_LIST)
    frequency: float | None = column(
        "Selection frequency: the proportion of subsamples that select the term, or a term in "
        "linkage disequilibrium (LD) with it."
    )


class IformPath(ResultTable, table=True):
    """Every step of each forward search, including the steps after the selected model."""

    __tablename__ = "iform_path"

    trait: str = key(TRAIT)
    step: int = key("Number of terms in the model so far; 0 is the model with no terms.")
    variants: list[str] = column(_VARIANTS, type=TEXT_LIST)
    coding: list[str] | None = column(_CODING, type=TEXT_LIST)
    ebic: float = column(_EBIC)
    r2: float = column(_R2)


class IformCells(ResultTable, table=True):
    """The trait mean by genotype combination, for each selected term.

    A group with fewer than 5 samples is suppressed, as is any other group from which it could be
    derived.
    """

    __tablename__ = "iform_cells"

    trait: str = key(TRAIT)
    step: int = key(_STEP)
    cell: int = key("Index of the genotype combination within the term.")
    dosages: list[float] = column(
        "Number of copies of each variant's effect allele.", type=NUMBER_LIST
    )
    genotypes: list[str] = column("Genotype of each variant, written as alleles.", type=TEXT_LIST)
    n: int | None = column("Number of samples with the combination; NULL if suppressed.")
    mean: float | None = column("Trait mean, not adjusted for covariates.")
    se: float | None = column(MEAN_SE)

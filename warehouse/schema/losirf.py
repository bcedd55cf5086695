"""lo-siRF (low-signal signed iterative random forests): loci and their interactions."""

from warehouse.schema.base import TEXT_LIST, PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import CHROM, INTERACTION_ID, POS, SAMPLE, TRAIT, VARIANT

_SCREEN = "Screen size: the number of variants that each of the two association scans contributes."
_THRESHOLD = (
    "Binarisation threshold: the proportion of samples in each tail of the trait; 0.5 for a "
    "binary trait, for which all samples are used."
)
_LOCUS = (
    "Locus name: a gene, `A;B` between two genes, the lead variant of a linkage disequilibrium "
    "(LD) block, or a `stratify` covariate."
)
_LOCI = "Sorted locus names; see `losirf_loci`."
_SIGN_MEANING = (
    "`+` for more copies of the alleles in `losirf_variants`, and `-` for fewer. The sign of a "
    "covariate only distinguishes its levels."
)


class LosirfModels(ResultTable, table=True):
    """One row per trait and screen size."""

    __tablename__ = "losirf_models"

    trait: str = key(TRAIT)
    screen: int = key(_SCREEN)
    n_variants: int = column("Number of variants in the union of the two scans' selections.")
    n_loci: int = column("Number of loci that contain those variants.")
    n_train: int = column("Number of training samples, used for the screen and the forests.")
    n_validation: int = column(
        "Number of validation samples, used for the prediction check and the permutation tests."
    )
    n_test: int = column("Number of test samples, reserved for the test of non-additivity.")
    accuracy: float = column("Balanced accuracy of the forest, averaged over thresholds.")
    auroc: float = column(
        "Area under the ROC curve (AUROC) of the forest, averaged over thresholds."
    )
    best_baseline: str | None = column("Baseline classifier with the highest mean AUROC.")
    baseline_auroc: float | None = column("AUROC of that baseline, averaged over thresholds.")
    beats_baselines: bool | None = column(
        "Whether `auroc` exceeds `baseline_auroc`, which the paper also required. It does not "
        "affect `passed`."
    )
    passed: bool = column(
        "Whether the forest predicts better than chance at every threshold. If it does not, it "
        "is not interpreted."
    )
    chosen: bool = column(
        "Whether this is the trait's best screen size, which the other tables describe."
    )


class LosirfPrediction(ResultTable, table=True):
    """The prediction check on the validation samples."""

    __tablename__ = "losirf_prediction"

    trait: str = key(TRAIT)
    screen: int = key(_SCREEN)
    threshold: float = key(_THRESHOLD)
    model: str = key(
        "Classifier: `lo-siRF`, `forest` (equal feature weights), `lasso`, `ridge` or `svm`."
    )
    n: int = column("Number of validation samples in the high and low groups.")
    accuracy: float = column("Balanced accuracy.")
    auroc: float = column("Area under the ROC curve (AUROC).")
    auprc: float = column("Area under the precision-recall curve (AUPRC), as average precision.")
    p: float = column("P-value of a one-sided rank test against chance, within strata.")


class _RankingColumns(ResultTable):
    """The columns of a locus or a set of loci that is ranked over binarisation thresholds."""

    trait: str = key(TRAIT)
    signs: list[str] = column(
        f"The best-ranked sign of each locus: {_SIGN_MEANING}", type=TEXT_LIST
    )
    enriched_in: str = column(
        "Group whose decision paths more often contain the loci with those signs: `high` or `low`."
    )
    rank: int = column(
        "Rank, from 1: the selected rows in order of `mean_p`, followed by the others."
    )
    mean_p: float = column("Mean permutation p-value over thresholds. It is not itself a p-value.")
    n_thresholds: int = column("Number of thresholds at which it was tested.")
    selected: bool = column(
        "Whether it meets the paper's rule: tested at every threshold, with p at most 0.1."
    )


class LosirfLoci(_RankingColumns, table=True):
    """Each locus that was tested at any threshold."""

    __tablename__ = "losirf_loci"

    locus: str = key(_LOCUS)
    variant: str | None = column("Variant of the locus that occurs on the most decision paths.")
    chrom: str | None = column(CHROM)
    pos: int | None = column("Position of that variant.")
    n_variants: int = column("Number of the locus's variants that passed the screen.")
    n_prioritised: int | None = column("Number of those that are `prioritised`.")


class LosirfInteractions(_RankingColumns, table=True):
    """Each set of loci that was stable at any threshold, or that extends a recurrent pair.

    Loci with additive effects are often `selected`, so only `nonadditive` is evidence of epistasis.
    """

    __tablename__ = "losirf_interactions"

    loci: list[str] = key(_LOCI, type=TEXT_LIST)
    variants: list[str] = column(
        "One variant per locus: those that most often occur on the same decision path.",
        type=TEXT_LIST,
    )
    nonadditive_p: float | None = column(
        "For a tested set, the p-value of the variants' product on the test samples, given "
        "each variant as a genotype factor, multiplied by the number of sets tested."
    )
    nonadditive: bool = column(
        "Whether `nonadditive_p` is at most 0.05 and the verdict is `supported`."
    )
    verdict: str | None = column("Verdict; see `interactions`.")
    interaction_id: str | None = column(INTERACTION_ID)


class LosirfRankings(_RankingColumns, table=True):
    """The ranked loci and sets of loci for each screen size that passed the prediction check."""

    __tablename__ = "losirf_rankings"

    screen: int = key(_SCREEN)
    loci: list[str] = key(_LOCI, type=TEXT_LIST)
    variants: list[str] = column("Representative variant of each locus.", type=TEXT_LIST)
    chosen: bool = column("Whether this is the trait's best screen size.")
    interaction_id: str | None = column(
        "ID in `interactions`, for a set that was evaluated on the test samples."
    )


class _SignedSetColumns(ResultTable):
    """The key columns of a signed set of loci at one binarisation threshold."""

    trait: str = key(TRAIT)
    threshold: float = key(_THRESHOLD)
    signs: list[str] = key(f"Sign of each locus: {_SIGN_MEANING}", type=TEXT_LIST)


class LosirfScores(_SignedSetColumns, table=True):
    """Each signed set that the random intersection trees found, and its pairs and triples.

    Scores are means over bootstrap replicates, computed on out-of-bag samples. They are optimistic,
    because the screen used those samples.
    """

    __tablename__ = "losirf_scores"

    loci: list[str] = key(_LOCI, type=TEXT_LIST)
    enriched_in: str | None = column(
        "Group to which the scores refer: `high` or `low`, whichever has the set more often."
    )
    prevalence: float | None = column(
        "Proportion of that group's decision paths that contain the set."
    )
    precision: float | None = column(
        "Proportion of the decision paths containing the set that belong to that group."
    )
    cpe: float | None = column(
        "Class prevalence enrichment (CPE): log prevalence in that group minus that in the other."
    )
    fsd: float | None = column(
        "Feature selection dependence (FSD): the set's log prevalence minus those of its members."
    )
    mip: float | None = column(
        "Smallest increase in log precision that any one member of the set contributes."
    )
    stability: float | None = column(
        "Proportion of bootstrap replicates that found this set, or one that contains it."
    )
    cpe_stability: float | None = column(
        "Proportion of bootstrap replicates in which `cpe` is positive."
    )
    fsd_stability: float | None = column(
        "Proportion of bootstrap replicates in which `fsd` is positive."
    )
    mip_stability: float | None = column(
        "Proportion of bootstrap replicates in which `mip` is positive."
    )
    n_replicates: int = column(
        "Number of bootstrap replicates in which every score is finite. Only these are used."
    )
    is_stable: bool = column(
        "Whether the set passed the stability filter, and was therefore tested."
    )


class LosirfTests(_SignedSetColumns, table=True):
    """The permutation test of each signed locus or set of loci, on the validation samples.

    A sample's local stability importance is the proportion of trees in which its decision path
    contains the whole set.
    """

    __tablename__ = "losirf_tests"

    loci: list[str] = key(_LOCI, type=TEXT_LIST)
    mean_low: float = column("Mean local stability importance in the low group.")
    mean_high: float = column("Mean local stability importance in the high group.")
    z: float = column(
        "Difference between the means, divided by its standard deviation under permutation."
    )
    p: float = column(
        "Two-sided p-value, permuting within strata. A null locus can be significant if trees "
        "split on it below causal loci."
    )


class LosirfImportance(_SignedSetColumns, table=True):
    """Histograms of local stability importance. Every bin has at least 5 samples."""

    __tablename__ = "losirf_importance"

    loci: list[str] = key(_LOCI, type=TEXT_LIST)
    is_high: bool = key("True for the high group, and false for the low group.")
    low: float = key("Lower edge of the bin.")
    high: float = column("Upper edge of the bin.")
    n: int = column("Number of samples in the bin.")


class LosirfVariants(ResultTable, table=True):
    """The variants that passed the screen."""

    __tablename__ = "losirf_variants"

    trait: str = key(TRAIT)
    variant: str = key(VARIANT)
    locus: str = column(_LOCUS)
    chrom: str = column(CHROM)
    pos: int = column(POS)
    allele: str = column("Allele of which the sign `+` means more copies.")
    neglog10p: float = column("The larger -log10 p of the two scans, on the training samples.")
    importance: float = column(
        "The variant's proportion of the decrease in Gini impurity, in the final iteration's "
        "forests."
    )
    path_share: float = column("Proportion of decision paths that split on the variant.")
    prioritised: bool | None = column(
        "Whether its locus is selected, alone or in a set, and it is on a decision path at every "
        "threshold."
    )
    n_partners: int | None = column("Number of its rows in `losirf_variant_pairs`.")


class LosirfVariantPairs(ResultTable, table=True):
    """Variants from two loci of a selected set that share a decision path at every threshold.

    Variants with additive effects also share paths, so a row is not evidence of epistasis.
    """

    __tablename__ = "losirf_variant_pairs"

    trait: str = key(TRAIT)
    variant_a: str = key("Variant of `locus_a`.")
    variant_b: str = key("Variant of `locus_b`.")
    locus_a: str = column(_LOCUS)
    locus_b: str = column("The other locus, whose name sorts later.")
    path_share: float = column(
        "Proportion of decision paths that split on both variants, averaged over thresholds."
    )


class LosirfParts(PrivateTable, table=True):
    """lo-siRF's split of the samples. Relatives are in the same subset."""

    __tablename__ = "losirf_parts"

    sample: str = key(SAMPLE)
    part: str = column("Subset: `train`, `validation` or `test`.")

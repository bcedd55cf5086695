"""Cell morphology in gene knock-down experiments: measurements, effects and interactions."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import CI_HIGH, CI_LOW, CREDIBLE_HIGH, CREDIBLE_LOW, ESS, RHAT

_CELL_LINE = "Name of the cell line."
_FEATURE = "Measured feature. Lengths that are measured from video frames are in micrometres."
_CONDITION = "Treatment: the silenced gene, `A+B` for two genes, or the control."
_RECORDING = "File name of the recording, numbered if it repeats; empty for a table of cells."
_OUTCOME = (
    "`kept`, or the first gate that the object failed: `stuck`, `clump`, `shape` or `debris`."
)
_OUTLET = "Outlet whose cells are compared."
_BATCH = "Batch: an independent replicate of the experiment."
_FLOW_RATE = "Flow rate; empty if it was not given."
_QUANTILE = "Quantile, from 0.5 to 0.9."
_CELL_LEVEL = "As in the paper, treating cells as independent:"


class Cells(ResultTable, table=True):
    """The value of each feature for each cell that passed the gates."""

    cell: int = key("Number of the cell.")
    feature: str = key(_FEATURE)
    cell_line: str = column(_CELL_LINE)
    condition: str = column(_CONDITION)
    batch: str = column(_BATCH)
    flow_rate: str = column(_FLOW_RATE)
    outlet: str = column("Outlet; empty if it was not given.")
    value: float = column("Measured value.")


class CellGates(ResultTable, table=True):
    """The number of detected objects that were kept, or removed by each gate."""

    __tablename__ = "cell_gates"

    recording: str = key(_RECORDING)
    outcome: str = key(f"{_OUTCOME} `repeat` for the further detections of a tracked object.")
    n: int = column("Number of detections.")


class CellGatePoints(ResultTable, table=True):
    """The shape measurements of up to 3,000 objects, for plotting the gates."""

    __tablename__ = "cell_gate_points"

    number: int = key("Number of the object within this table.")
    outcome: str = column(_OUTCOME)
    solidity: float | None = column("Area divided by the area of the convex hull.")
    peaks: float | None = column("Number of intensity peaks within the object.")
    roundness_error: float | None = column("Coefficient of variation of the radius.")
    circularity: float | None = column("Circularity: 4 pi area / perimeter².")
    major: float | None = column("Major axis of the ellipse with the same second moments.")
    minor: float | None = column("Minor axis of that ellipse.")


class CellGallery(ResultTable, table=True):
    """Outlined images of a few objects per outcome and recording."""

    __tablename__ = "cell_gallery"

    recording: str = key(_RECORDING)
    number: int = key("Number of the image within the recording.")
    outcome: str = column(_OUTCOME)
    frame: int = column("Frame number, from 1.")
    diameter: float = column("Diameter of the circle with the same area.")
    png: str = column("Base64-encoded PNG image.")


class _FeatureColumns(ResultTable):
    """The key columns of one feature under one treatment in one cell line."""

    cell_line: str = key(_CELL_LINE)
    condition: str = key(_CONDITION)
    feature: str = key(_FEATURE)


class CellPools(_FeatureColumns, table=True):
    """One row per treatment and batch, which is the unit of replication in the primary tests."""

    __tablename__ = "cell_pools"

    batch: str = key(_BATCH)
    flow_rate: str = key(_FLOW_RATE)
    is_control: bool = column(
        "Whether this is the control with which the other treatments are compared."
    )
    n: int = column("Number of cells, from both outlets.")
    median: float = column("Median of the feature.")
    se: float = column("Bootstrap standard error (SE) of `median`.")
    expected: float | None = column(
        "For a double knock-down, the additive expectation: the sum of the single knock-downs' "
        "medians minus the control's median."
    )


class CellDistributions(_FeatureColumns, table=True):
    """A histogram of each treatment's cells over all batches. A feature has one set of bins."""

    __tablename__ = "cell_distributions"

    value: float = key("Centre of the bin.")
    share: float = column("Proportion of the cells that are in the bin.")


class _BatchTestColumns(_FeatureColumns):
    """The columns of a test in which the batch is the unit of replication."""

    n_batches: int = column(
        "Number of batches in the comparison; for separate experiments, the fewest of any "
        "knock-down."
    )
    n_cells: int = column("Number of cells in those batches, including the control's.")
    ci_low: float | None = column(
        "Lower bound of the 95% confidence interval, with the batch as the unit of replication."
    )
    ci_high: float | None = column(CI_HIGH)
    p: float | None = column(
        "Uncorrected p-value of the t test over batches; NULL if there is only one batch."
    )


class _EffectColumns(_BatchTestColumns):
    """The columns of a knock-down's effect relative to the control."""

    relative_change: float | None = column(
        "Change relative to the control, averaged over batches; -0.05 is 5% smaller."
    )
    cell_ci_low: float | None = column(
        f"{_CELL_LEVEL} the lower bound of the bootstrap confidence interval."
    )
    cell_ci_high: float | None = column(
        f"{_CELL_LEVEL} the upper bound of the bootstrap confidence interval."
    )
    cell_quantile_p: float = column(
        f"{_CELL_LEVEL} the largest p-value over batches of the Harrell-Davis quantile test."
    )


class _MedianEffectColumns(_EffectColumns):
    """The columns of a knock-down's effect on the median."""

    cell_rank_sum_p: float | None = column(
        f"{_CELL_LEVEL} the largest p-value over batches of the rank-sum test."
    )
    cell_trimmed_p: float | None = column(
        f"{_CELL_LEVEL} the largest p-value over batches of Yuen's test of 20% trimmed means."
    )


class CellEffects(_MedianEffectColumns, table=True):
    """The effect of each knock-down on the median of each feature."""

    __tablename__ = "cell_effects"


class CellOutletEffects(_MedianEffectColumns, table=True):
    """The effect of each knock-down on the median of each feature, within each outlet."""

    __tablename__ = "cell_outlet_effects"

    outlet: str = key(_OUTLET)


class CellEffectQuantiles(_EffectColumns, table=True):
    """The effect of each knock-down on the upper quantiles of each feature."""

    __tablename__ = "cell_effect_quantiles"

    quantile: float = key(_QUANTILE)


class _InteractionColumns(_BatchTestColumns):
    """The columns of a double knock-down's departure from additivity."""

    estimate: float = column(
        "Effect of the double knock-down minus the sum of the single effects, from quantile "
        "regression."
    )
    batch_estimate: float = column(
        "Mean of the per-batch estimates, on which the confidence interval is centred."
    )
    cell_se: float | None = column(f"{_CELL_LEVEL} the sandwich standard error.")
    cell_p: float | None = column(f"{_CELL_LEVEL} the bootstrap-t p-value.")
    cell_plain_p: float | None = column(f"{_CELL_LEVEL} the p-value from Student's t distribution.")


class _MedianInteractionColumns(_InteractionColumns):
    """The columns of a departure from additivity in the median, on the raw scale."""

    verdict: str = column(
        "`supported`, `scale_dependent`, `underpowered`, `not_significant` or `not_testable`, "
        "after correcting for the feature's gene pairs and cell lines, and any outlets."
    )
    separate_experiments: bool | None = column(
        "Whether the knock-downs come from different runs, each with its own control."
    )


class CellInteractions(_MedianInteractionColumns, table=True):
    """Each double knock-down's departure from additivity, in the median on the raw scale."""

    __tablename__ = "cell_interactions"

    interaction_id: str | None = column("ID in `interactions`, for the first feature only.")


class CellOutletInteractions(_MedianInteractionColumns, table=True):
    """Each double knock-down's departure from additivity, within each outlet."""

    __tablename__ = "cell_outlet_interactions"

    outlet: str = key(_OUTLET)


class CellLineContrasts(_FeatureColumns, table=True):
    """Each cell line against the reference line, with the batch as the unit of replication."""

    __tablename__ = "cell_line_contrasts"

    flow_rate: str = key(_FLOW_RATE)
    statistic: str = key(
        "`median` of the feature, or its `relative_change` from the same line's control."
    )
    reference_line: str = column("Cell line with which `cell_line` is compared.")
    line_value: float = column("The statistic in `cell_line`, averaged over batches.")
    reference_value: float = column("The same in `reference_line`.")
    difference: float = column("`line_value` minus `reference_value`.")
    ci_low: float | None = column(CI_LOW)
    ci_high: float | None = column(CI_HIGH)
    p: float | None = column(
        "Uncorrected p-value of the t test over batches; NULL if either line has only one."
    )
    n_batches: int = column("Number of batches of `cell_line`.")
    n_reference_batches: int = column("Number of batches of `reference_line`.")


class CellInteractionQuantiles(_InteractionColumns, table=True):
    """Departures from additivity in the upper quantiles, on the raw and the log scale."""

    __tablename__ = "cell_interaction_quantiles"

    scale: str = key("`raw` or `log`.")
    quantile: float = key(_QUANTILE)


class CellPosteriors(_FeatureColumns, table=True):
    """Posterior summaries from the hierarchical model, in the feature's units.

    For a double knock-down whose single knock-downs were also measured, the term is the
    interaction. For any other treatment it is the effect.
    """

    __tablename__ = "cell_posteriors"

    is_interaction: bool = column(
        "True if the term is an interaction, and false if it is an effect."
    )
    mean: float = column("Posterior mean.")
    ci_low: float = column(CREDIBLE_LOW)
    ci_high: float = column(CREDIBLE_HIGH)
    above_zero: float = column("Posterior probability that the term is positive.")
    rhat: float = column(RHAT)
    ess: float = column(ESS)
    divergences: int = column("Number of divergent transitions in the whole model.")


class CellKnockdowns(ResultTable, table=True):
    """The knock-down efficiency of each gene, from quantitative PCR (qPCR)."""

    __tablename__ = "cell_knockdowns"

    cell_line: str = key(_CELL_LINE)
    condition: str = key(_CONDITION)
    gene: str = key("Gene whose expression was measured.")
    efficiency: float = column("Knock-down efficiency, 1 - 2^-ΔΔCt, averaged over batches.")
    sd: float | None = column("Standard deviation (SD) of the efficiency over batches.")
    n_batches: int = column("Number of batches.")

"""The `morphology` analysis: the effects of gene knock-downs on cells, and their interactions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from compute.morphology import contrasts
from compute.morphology.pools import MIN_CELLS
from pipelines.analyses.morphology.cells import CELL_METADATA, validate_cells
from pipelines.analyses.morphology.comparisons import FeatureBlock, compare_conditions
from pipelines.analyses.morphology.conditions import (
    find_control,
    find_double_knockdowns,
    get_silenced_genes,
    normalize_condition,
)
from pipelines.analyses.morphology.lines import compare_cell_lines, find_reference_line
from pipelines.analyses.morphology.outlets import drop_incomplete_pools, select_comparable_pools
from pipelines.analyses.morphology.posteriors import fit_posteriors
from pipelines.analyses.morphology.settings import MorphologySettings
from pipelines.analyses.verdicts.terms import hash_interaction
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.tables import RowsByTable, TableCollector
from pipelines.readers.signals.cells import (
    DEFAULT_LABEL,
    QpcrFile,
    parse_condition_genes,
    read_qpcr,
)
from warehouse.schema import morphology as schema
from warehouse.schema.base import ResultTable
from warehouse.schema.interactions import Interactions

_MAX_HISTOGRAM_BINS = 60
_OUTLET_TABLES: dict[type[ResultTable], type[ResultTable]] = {
    schema.CellEffects: schema.CellOutletEffects,
    schema.CellInteractions: schema.CellOutletInteractions,
}
_VARIANT_COLUMNS = ("variants", "coding", "positions", "effect_alleles", "other_alleles")


@dataclass(frozen=True)
class MorphologyMetadata:
    """The number of comparisons of a condition with the control."""

    comparisons: int


def run_morphology(context: AnalysisContext[MorphologySettings]) -> MorphologyMetadata:
    """Compare each knock-down with the control, and each double one with its two single ones."""
    settings = context.settings.morphology
    cells = context.upstream["cells"].read_dataframe(schema.Cells)
    primary_feature = context.upstream.load(CELL_METADATA).features[0]
    treatments = cells[["cell_line", "condition"]].drop_duplicates()
    control = find_control(settings.control, list(treatments["condition"].unique()))
    reference_line = find_reference_line(
        settings.reference_line, list(treatments["cell_line"].unique())
    )
    n_tests = sum(
        len(find_double_knockdowns(list(conditions)))
        for _, conditions in treatments.groupby("cell_line")["condition"]
    )
    outlet_tables = _compare_within_outlets(context, cells, control, n_tests)
    cells = drop_incomplete_pools(cells, context.add_note)
    tables = _compare_blocks(context, cells, control, n_tests) | outlet_tables
    if schema.CellPools in tables:
        pools = select_comparable_pools(
            tables[schema.CellPools], cells, reference_line, context.add_note
        )
        tables[schema.CellLineContrasts] = compare_cell_lines(pools, reference_line, control)
    primary_cells = cells[cells["feature"] == primary_feature]
    _report_untestable_conditions(context, primary_cells, control, tables)
    if schema.CellInteractions in tables:
        interactions = tables[schema.CellInteractions]
        tables |= _build_gene_pairs(context.id_namespace, interactions, primary_feature, n_tests)
    if settings.posterior and schema.CellEffects in tables:
        tables |= fit_posteriors(context, tables[schema.CellPools], tables[schema.CellEffects])
    if settings.qpcr:
        tables[schema.CellKnockdowns] = _compute_knockdown_efficiencies(
            settings.qpcr, context.directory, treatments, control
        )
    for table, rows in tables.items():
        context.writer.write_table(table, rows)
    context.writer.write_table(schema.CellDistributions, _iter_histograms(cells))
    return MorphologyMetadata(len(tables.get(schema.CellEffects, ())))


def _compare_within_outlets(
    context: AnalysisContext[MorphologySettings], cells: pd.DataFrame, control: str, n_tests: int
) -> RowsByTable:
    """Return the effects and interactions within each outlet, if there are several."""
    outlet_count = cells["outlet"].nunique()
    if outlet_count < 2:
        return {}
    tables = _compare_blocks(context, cells, control, n_tests * outlet_count, by_outlet=True)
    return {
        outlet_table: tables[table]
        for table, outlet_table in _OUTLET_TABLES.items()
        if table in tables
    }


def _compare_blocks(
    context: AnalysisContext[MorphologySettings],
    cells: pd.DataFrame,
    control: str,
    n_tests: int,
    *,
    by_outlet: bool = False,
) -> RowsByTable:
    keys = ["cell_line", "feature", "outlet"] if by_outlet else ["cell_line", "feature"]
    blocks = [
        FeatureBlock(cell_line, feature, rows, *outlet)
        for (cell_line, feature, *outlet), rows in cells.groupby(keys, sort=False)
    ]
    compare_block = partial(
        compare_conditions,
        control=control,
        resamples=context.settings.morphology.resamples,
        n_tests=n_tests,
        seed=context.settings.seed,
    )
    tables = TableCollector()
    results = context.runner.map("outlets" if by_outlet else "blocks", compare_block, blocks)
    for block, block_rows in zip(blocks, results, strict=True):
        tables.add_rows(
            block_rows, cell_line=block.cell_line, feature=block.feature, outlet=block.outlet
        )
    return tables.concat_all_tables()


def _report_untestable_conditions(
    context: AnalysisContext[MorphologySettings],
    cells: pd.DataFrame,
    control: str,
    tables: RowsByTable,
) -> None:
    """Add notes on small pools, undefined relative changes, and comparisons in under 2 batches."""
    pool_sizes = cells.value_counts(["cell_line", "condition", "batch", "flow_rate"])
    small_count = int((pool_sizes < MIN_CELLS).sum())
    if small_count:
        context.add_note(
            f"{small_count} of {len(pool_sizes)} pools have under {MIN_CELLS} cells, and are "
            "left out."
        )
    if schema.CellEffects in tables:
        effects = tables[schema.CellEffects]
        for feature in effects["feature"][effects["relative_change"].isna()].unique():
            context.add_note(
                f"{feature}: the control's median is not above 0, so there is no relative change."
            )
    for cell_line, condition in pool_sizes.index.droplevel([2, 3]).unique().sort_values():
        requirements: dict[type[ResultTable], str] = {}
        if condition != control:
            requirements[schema.CellEffects] = "it with the control"
        if len(get_silenced_genes(condition)) == 2:
            requirements[schema.CellInteractions] = "one of its singles with the control"
        for table, requirement in requirements.items():
            batch_count = _count_batches(tables.get(table), cell_line, condition)
            if batch_count < 2:
                cause = "Only one batch has" if batch_count else "No batch has"
                context.add_note(
                    f"{cell_line}, {condition}: {cause} {requirement}, so the question cannot be "
                    "answered."
                )
                break


def _count_batches(rows: pd.DataFrame | None, cell_line: str, condition: str) -> int:
    if rows is None:
        return 0
    is_match = (rows["cell_line"] == cell_line) & (rows["condition"] == condition)
    return max(rows["n_batches"][is_match], default=0)


def _build_gene_pairs(
    id_namespace: str, interactions: pd.DataFrame, feature: str, n_tests: int
) -> RowsByTable:
    """Return the interactions for `feature` as rows of `interactions`, and link them by ID."""
    rows = interactions[interactions["feature"] == feature]
    interaction_ids = [
        hash_interaction(
            id_namespace, feature, "morphology", [cell_line, normalize_condition(condition)]
        )
        for cell_line, condition in zip(rows["cell_line"], rows["condition"], strict=True)
    ]
    empty_lists: list[list[str]] = [[]] * len(rows)
    pairs = rows.assign(
        **dict.fromkeys(_VARIANT_COLUMNS, empty_lists),
        interaction_id=interaction_ids,
        trait=feature,
        method="morphology",
        loci=rows["condition"].map(lambda condition: list(parse_condition_genes(condition))),
        degree=2,
        n=rows["n_batches"],
        beta=rows["batch_estimate"],
        se=rows["batch_se"],
        neglog10p=-np.log10(rows["p"].clip(lower=1e-300)),
        unrelated_neglog10p=None,
        n_tests=n_tests,
        **dict.fromkeys(["distance", "df", "risk_scale", "rank_scale", "patterns", "q_value"]),
        covariates=None,
    )
    return {
        Interactions: pairs,
        schema.CellInteractions: interactions.assign(interaction_id=pairs["interaction_id"]),
    }


def _iter_histograms(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for feature, rows in cells.groupby("feature"):
        bin_count = min(10 + len(rows) // 100, _MAX_HISTOGRAM_BINS)
        edges = np.histogram_bin_edges([], bin_count, rows["value"].quantile([0.001, 0.999]))
        midpoints = (edges[1:] + edges[:-1]) / 2
        for (cell_line, condition), values in rows.groupby(["cell_line", "condition"])["value"]:
            proportions = np.histogram(values, edges)[0] / len(values)
            histogram = pd.DataFrame({"value": midpoints, "share": proportions})
            yield histogram.assign(cell_line=cell_line, condition=condition, feature=feature)


def _compute_knockdown_efficiencies(
    qpcr: QpcrFile, directory: Path, treatments: pd.DataFrame, control: str
) -> pd.DataFrame:
    """Return the rows of `cell_knockdowns`, with labels spelled as in `treatments`."""
    wells = read_qpcr(qpcr, directory)
    for column in ("cell_line", "condition"):
        spellings = {normalize_condition(label): label for label in treatments[column]}
        wells[column] = [spellings.get(normalize_condition(name), name) for name in wells[column]]
    if control not in set(wells["condition"]):
        raise qpcr.resolve_file(directory).make_error(
            f"it has no wells of the control, `{control}`."
        )
    return contrasts.compute_knockdown_efficiency(wells, control, qpcr.reference.upper())


def validate_morphology(context: ValidationContext[MorphologySettings]) -> None:
    """Report the control condition, and check the batches and any qPCR file."""
    settings, rows = context.settings.morphology, context.get_result(validate_cells)
    control = find_control(settings.control, list(rows["condition"].unique()))
    context.log_message(f"The control is `{control}`.")
    cell_lines = list(rows["cell_line"].unique())
    reference_line = find_reference_line(settings.reference_line, cell_lines)
    if len(cell_lines) > 1:
        context.log_message(f"The reference cell line is `{reference_line}`.")
    if set(rows["batch"]) == {DEFAULT_LABEL}:
        context.log_message("There is no `batch` column, so nothing can be tested.")
    if settings.qpcr:
        treatments = rows[["cell_line", "condition"]].drop_duplicates()
        efficiencies = _compute_knockdown_efficiencies(
            settings.qpcr, context.directory, treatments, control
        )
        context.log_message(f"{len(efficiencies)} knock-down efficiencies.")


ANALYSIS = Analysis(
    name="morphology",
    description="Knock-downs against their control in `cell_effects`, and `cell_interactions`.",
    order=310,
    settings=MorphologySettings,
    trigger_keys=("morphology",),
    requires=("cells",),
    checks={"posterior": "The hierarchical model's chains converge, with at most 5 divergences."},
    run=run_morphology,
    estimate_cpu_seconds=lambda settings, _: 5 + 20 * settings.morphology.posterior,
    validate=validate_morphology,
)

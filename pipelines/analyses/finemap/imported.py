"""Attach the credible sets of another program to a trait's loci."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from compute.finemap.colocalisation import Signal
from pipelines.analyses.finemap.regions import MappedSet, Region, describe_withheld, tabulate_sets
from pipelines.framework.context import AnalysisContext
from pipelines.framework.tables import RowsByTable
from pipelines.readers.annotations.credible_sets import CredibleSetFile, read_credible_sets
from warehouse.common.errors import InterlociError

IMPORTED_BASIS = "imported"
_MIN_PROBABILITY = 1e-6  # of all the variants outside a set
_PRIOR_VARIANCE_RATIO = 40  # of an effect to its sampling variance, for a signal's Bayes factor
_MIN_LOG_BF = 20  # a set is taken as evidence of a signal, even if its marginal p-value is large


def import_credible_sets(
    context: AnalysisContext[Any], spec: CredibleSetFile, regions: list[Region]
) -> Iterator[RowsByTable]:
    """Yield the rows of one trait's `regions` from the file `spec`, with a note in `context`.

    Raises:
        InterlociError: If none of the file's variants is near a locus.
    """
    variants = pd.concat([region.rows for region in regions]).drop_duplicates("variant")
    variants = variants.sort_values("neglog10p", ascending=False, kind="stable")
    rows = read_credible_sets(spec, context.directory, context.settings.build, variants)
    matched = rows.dropna(subset="variant")
    if matched.empty:
        raise InterlociError(
            f"`finemap.imported`: no variant of `{spec.file}` is among the associations around "
            f"the loci of `{spec.trait}`. Check its variant IDs, its build and its trait."
        )
    members = rows.dropna(subset="credible_set")
    context.add_note(
        f"Imported {members['credible_set'].nunique():,} credible sets. Of their {len(members):,} "
        f"variants, {members['variant'].count():,} are among the associations around a locus.",
        trait=spec.trait,
    )
    for region in regions:
        yield _attach_sets(region, matched)


def _attach_sets(region: Region, imported: pd.DataFrame) -> RowsByTable:
    rows = region.rows
    imported = imported.assign(row=pd.Index(rows["variant"]).get_indexer(imported["variant"]))
    imported = imported[imported["row"] >= 0].sort_values("pip", ascending=False, kind="stable")
    if not rows["is_own"].to_numpy()[imported["row"]].any():
        return describe_withheld(region, IMPORTED_BASIS, "the imported file does not cover it")
    pips = imported.groupby("row")["pip"].max().reindex(rows.index).to_numpy()
    sets = [
        _build_set(rows, members.drop_duplicates("row"))
        for _, members in imported.groupby("credible_set")
    ]
    sets.sort(key=lambda each: -rows["neglog10p"].iloc[each.members[0]])
    return tabulate_sets(region, rows, pips, sets, basis=IMPORTED_BASIS)


def _build_set(rows: pd.DataFrame, members: pd.DataFrame) -> MappedSet:
    """Derive Bayes factors from PIPs, sharing the remaining probability among other variants."""
    indices, coverage = members["row"].to_numpy(), min(float(members["pip"].sum()), 1)
    remainder = max(1 - coverage, _MIN_PROBABILITY) / max(len(rows) - len(indices), 1)
    probabilities = np.full(len(rows), remainder)
    probabilities[indices] = members["pip"].clip(lower=_MIN_PROBABILITY)
    z = rows["signed_z"].fillna(0).to_numpy(float)
    peak_log_bf = max((z[indices[0]] ** 2 - np.log(_PRIOR_VARIANCE_RATIO)) / 2, _MIN_LOG_BF)
    log_bfs = np.log(probabilities / probabilities[indices[0]]) + peak_log_bf
    return MappedSet(indices, coverage, Signal(log_bfs, np.sign(z)))

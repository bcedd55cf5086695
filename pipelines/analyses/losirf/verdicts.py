"""The `losirf_verdicts` analysis: lo-siRF's sets of loci, with their tests on held-out samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.stats.pvalues import z_to_neglog10p
from compute.verdicts.rules import SUPPORTED
from pipelines.analyses.losirf.analysis import LOSIRF_METADATA
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.interactions import InteractionChecks, Interactions
from warehouse.schema.losirf import LosirfInteractions, LosirfRankings
from warehouse.storage.outputs import OutputReader

_MIN_P_VALUE = 1e-300


@dataclass(frozen=True)
class LosirfVerdictsMetadata:
    """The numbers of sets of loci that lo-siRF selects, and that are also non-additive."""

    selected: int
    nonadditive: int


def run_losirf_verdicts(context: AnalysisContext[ConfigModel]) -> LosirfVerdictsMetadata:
    """Publish each chosen model's sets of two or more loci, with the verdicts of those tested."""
    search = context.upstream.load(LOSIRF_METADATA)
    if not search.passed:
        return LosirfVerdictsMetadata(selected=0, nonadditive=0)
    rankings = context.upstream["losirf"].read_dataframe(LosirfRankings)
    sets = rankings[rankings["chosen"] & (rankings["loci"].map(len) > 1)]
    if search.findings:
        sets = sets.join(_read_verdicts(context.upstream["verdicts"]), on="interaction_id")
    else:
        sets = sets.assign(verdict=None, nonadditive_p=None)
    sets["nonadditive"] = sets["verdict"] == SUPPORTED
    context.writer.write_table(LosirfInteractions, sets)
    return LosirfVerdictsMetadata(
        selected=int(sets["selected"].sum()), nonadditive=int(sets["nonadditive"].sum())
    )


def _read_verdicts(reader: OutputReader) -> pd.DataFrame:
    """Return `verdict` and `nonadditive_p` by interaction ID.

    The p-value is the larger of those of the checks `significance` and `additive`, with a
    Bonferroni correction for the number of sets tested.
    """
    interactions = reader.read_dataframe(Interactions).set_index("interaction_id")
    checks = reader.read_dataframe(InteractionChecks)
    statistics = checks.pivot(index="interaction_id", columns="name", values="value")
    additive_neglog10p = z_to_neglog10p(statistics["additive"].clip(lower=0))
    neglog10p = np.minimum(statistics["significance"], additive_neglog10p)
    corrected_p = (interactions["n_tests"] * 10**-neglog10p).clip(_MIN_P_VALUE, 1)
    return interactions[["verdict"]].assign(nonadditive_p=corrected_p)


ANALYSIS = Analysis(
    name="losirf_verdicts",
    description="One row of `losirf_interactions` per set of loci, with its non-additivity test.",
    order=240,
    settings=ConfigModel,
    trigger_keys=("losirf",),
    requires=("losirf", "verdicts"),
    run=run_losirf_verdicts,
)

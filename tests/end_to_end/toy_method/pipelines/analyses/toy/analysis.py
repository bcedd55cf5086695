"""The `toy` analysis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from compute.toy.search import select_strongest_pair
from warehouse.schema.toy import ToyPairs

from compute.genotypes.blocks import read_dosages
from compute.verdicts import Finding
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import (
    CANDIDATE_PROVIDER,
    InteractionCandidates,
    write_interaction_candidates,
)
from warehouse.common.yaml_files import ConfigModel


class ToySection(ConfigModel):
    """The `toy:` section."""

    traits: list[str] | None = None


class ToySettings(ConfigModel):
    """The study keys that `toy` reads."""

    toy: ToySection


@dataclass(frozen=True)
class ToyMetadata:
    """The number of traits searched."""

    traits: int


def run_toy(context: AnalysisContext[ToySettings]) -> ToyMetadata:
    """Select a pair for each trait, and pass it to the verdicts."""
    genotypes, cohort = context.upstream.load(FILTERED_GENOTYPES), context.upstream.load(COHORT)
    variants = np.arange(len(genotypes.variant_table))
    pair_count = len(variants) * (len(variants) - 1) // 2
    scores, candidates = {}, {}
    for trait in cohort.select_traits("toy", context.settings.toy.traits):
        with context.skip_untestable(trait, "Skipped"):
            outcome = cohort.build_outcome(trait)
            dosages = read_dosages(genotypes.source, variants, outcome.samples)
            pair, scores[trait] = select_strongest_pair(dosages, outcome.values)
            finding = Finding(tuple(pair.tolist()), ("additive", "additive"), pair_count)
            candidates[trait] = InteractionCandidates([finding])
    context.writer.write_table(ToyPairs, pd.DataFrame(scores.items(), columns=["trait", "score"]))
    write_interaction_candidates(context.writer, candidates)
    return ToyMetadata(traits=len(scores))


ANALYSIS = Analysis(
    name="toy",
    description="One row of `toy_pairs` per trait.",
    settings=ToySettings,
    trigger_keys=("toy",),
    requires=("genotypes", "qc", "cohort"),
    provides=(CANDIDATE_PROVIDER,),
    run=run_toy,
)

"""The `regle_causality` analysis: each coordinate's genetic causality proportion (GCP)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.errors import UntestableError
from compute.regle.causal import estimate_genetic_causality
from pipelines.analyses.gwas.scans import load_association_results
from pipelines.analyses.polygenic.ldsc import read_z_scores
from pipelines.analyses.regle.metadata import REGLE_METADATA
from pipelines.analyses.regle.settings import RegleSection
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.polygenic import Heritability, LdScores
from warehouse.schema.regle import RegleCausality

_NO_ESTIMATES = dict.fromkeys(("gcp", "se", "neglog10p", "rg"), np.nan)


class CausalitySettings(ConfigModel):
    """The whole `regle:` section, which this analysis declares for the study file's schema."""

    regle: RegleSection


@dataclass(frozen=True)
class CausalityMetadata:
    """The number of pairs of a coordinate and another trait."""

    pairs: int


def run_regle_causality(context: AnalysisContext[CausalitySettings]) -> CausalityMetadata:
    """Estimate the GCP of each coordinate on each scanned trait that REGLE did not derive."""
    metadata = context.upstream.load(REGLE_METADATA)
    derived_traits = {trait for traits in metadata.sets.values() for trait in traits}
    ld_scores = context.upstream["ldsc"].read_dataframe(LdScores)
    fitted_traits = context.upstream["ldsc"].read_dataframe(Heritability)["trait"]
    z_scores = {}
    for results in load_association_results(context, one_reference=True):
        if not results.genotypes:
            continue
        variant_indices = results.genotypes.find_variant_indices(ld_scores["variant"])
        for trait in results.scans.index.intersection(fitted_traits):
            if trait in metadata.coordinates or trait not in derived_traits:
                z_scores[trait] = read_z_scores(results, trait, variant_indices)

    coordinates = [trait for trait in z_scores if trait in derived_traits]
    targets = [trait for trait in z_scores if trait not in derived_traits]
    rows = []
    for trait in coordinates:
        for target in targets:
            pair = {"trait": trait, "target": target}
            try:
                estimates = estimate_genetic_causality(
                    ld_scores["ld_score"].to_numpy(), z_scores[trait], z_scores[target]
                )
                rows.append(pair | estimates | {"reason": None})
            except UntestableError as reason:
                rows.append(pair | _NO_ESTIMATES | {"reason": str(reason)})
    context.writer.write_table(RegleCausality, pd.DataFrame(rows))
    return CausalityMetadata(len(rows))


ANALYSIS = Analysis(
    name="regle_causality",
    description="One row of `regle_causality` per coordinate and other scanned trait.",
    order=350,
    settings=CausalitySettings,
    trigger_keys=("regle",),
    requires=("genotypes", "regle", "ldsc"),
    run=run_regle_causality,
)

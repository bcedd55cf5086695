"""Colocalise one study's fine-mapped signals with those of every other trait, in any study."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import pandas as pd

from compute.finemap.colocalisation import colocalise_signals
from pipelines.analyses.cohort.identity import Genome, MatchKey, match_study_variants
from pipelines.analyses.finemap.signals import FINEMAPPED_LOCI, LocusSignals
from pipelines.cross_study.comparison import Comparison
from pipelines.framework.context import AnalysisContext
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.finemap import TraitColocalisations

_ROW_KEY = ["trait", "lead_variant", "credible_set", "other_study", "other_trait"]


class ColocalisationSettings(ConfigModel):
    """The `study` whose signals are compared, and the `genomes` of it and the others, by key."""

    study: str
    genomes: dict[str, Genome]


@dataclass(frozen=True)
class ColocalisationMetadata:
    """The number of pairs of signals compared."""

    pairs: int


def run_trait_colocalisations(
    context: AnalysisContext[ColocalisationSettings],
) -> ColocalisationMetadata:
    """Compare each pair of signals whose shared variants hold most of both their probabilities."""
    study, genomes = context.settings.study, context.settings.genomes
    own_loci = context.other_studies[study].load(FINEMAPPED_LOCI)
    rows = []
    for other_study, genome in genomes.items():
        is_own = other_study == study
        match_key: MatchKey = "position" if is_own else genome.choose_match_key(genomes[study])
        other_loci = context.other_studies[other_study].load(FINEMAPPED_LOCI)
        for chrom in sorted(own_loci.keys() & other_loci.keys()):
            for locus, other in product(own_loci[chrom], other_loci[chrom]):
                if not (is_own and locus.trait == other.trait):
                    pairs = _compare_loci(locus, other, match_key)
                    rows += [row | {"study": study, "other_study": other_study} for row in pairs]
    table = pd.DataFrame(rows)
    if rows:
        table = table.sort_values("pp_h4", ascending=False, kind="stable")
        table = table.drop_duplicates([*_ROW_KEY, "other_credible_set"])
    context.writer.write_table(TraitColocalisations, table)
    return ColocalisationMetadata(len(table))


def _compare_loci(
    locus: LocusSignals, other: LocusSignals, match_key: MatchKey
) -> Iterator[dict[str, Any]]:
    is_disjoint = locus.extent[1] < other.extent[0] or other.extent[1] < locus.extent[0]
    if match_key == "position" and is_disjoint:
        return
    matches, signs = match_study_variants(other.variants, locus.variants, match_key)
    for (number, signal), (other_number, other_signal) in product(
        locus.signals.items(), other.signals.items()
    ):
        if comparison := colocalise_signals(signal, other_signal, matches, signs):
            yield asdict(comparison) | {
                "trait": locus.trait,
                "lead_variant": locus.lead_variant,
                "credible_set": number,
                "other_trait": other.trait,
                "other_lead_variant": other.lead_variant,
                "other_credible_set": other_number,
                "variant": locus.variants["variant"].iloc[comparison.best_variant],
            }


TRAIT_COLOCALISATIONS = Comparison(
    kind="colocalisation",
    asset_name="trait_colocalisations",
    description="Whether the credible sets of two traits share a causal variant.",
    analyses=("finemap",),
    run=run_trait_colocalisations,
)

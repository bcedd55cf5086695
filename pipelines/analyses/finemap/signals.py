"""A study's fine-mapped signals, as colocalisation reads them."""

from dataclasses import dataclass

import pandas as pd

from compute.finemap.colocalisation import Signal
from pipelines.framework.outputs import StudyOutputs, TypedOutput
from warehouse.schema.finemap import FinemapSignals


@dataclass(frozen=True)
class LocusSignals:
    """The signals of one locus, which share their variants.

    Attributes:
        trait: The trait.
        lead_variant: Identifies the locus.
        variants: Each variant's ID, position, alleles and frequency.
        signals: By the number of each credible set, its evidence at `variants`.
        extent: The first and last position of `variants`.
    """

    trait: str
    lead_variant: str
    variants: pd.DataFrame
    signals: dict[int, Signal]
    extent: tuple[int, int]


def _load_signals(outputs: StudyOutputs) -> dict[str, list[LocusSignals]]:
    rows = outputs["finemap"].read_dataframe(FinemapSignals).sort_values(["pos", "variant"])
    loci: dict[str, list[LocusSignals]] = {}
    for (chrom, trait, lead), locus in rows.groupby(["chrom", "trait", "lead_variant"]):
        by_set = dict(iter(locus.groupby("credible_set")))
        signals = {
            number: Signal(each["log_bf"].to_numpy(), each["effect_sign"].to_numpy())
            for number, each in by_set.items()
        }
        variants = by_set[1][["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf"]]
        extent = int(variants["pos"].min()), int(variants["pos"].max())
        locus_signals = LocusSignals(trait, lead, variants.reset_index(drop=True), signals, extent)
        loci.setdefault(chrom, []).append(locus_signals)
    return loci


# The loci that have a credible set, by chromosome.
FINEMAPPED_LOCI = TypedOutput("finemap", _load_signals)

"""The kinds of output that connect methods to the shared analyses.

| Kind | Consumers |
|---|---|
| `TRAITS` | `cohort` joins them to the genotypes, so every method can analyse them. |
| `ASSOCIATIONS` | `loci`, `ldsc`, `colocalisation` and the meta-analysis. |
| `INTERACTION_CANDIDATES` | `verdicts` tests each, after which other studies replicate it. |
| `LEAD_VARIANTS` | `interpret` maps them to genes and gene sets. |
| `VARIANCE_HITS` | `pairwise` can pair them with other variants. |
"""

from dataclasses import dataclass, field, replace

import pandas as pd

from compute.verdicts import Finding
from pipelines.framework.outputs import (
    OutputKind,
    Provider,
    read_intermediate_result,
    write_intermediate_result,
)
from pipelines.readers.samples.measurements import Measurements
from warehouse.storage.outputs import OutputReader, OutputWriter

SCREENED = "screened"  # as an `analysis` of lead variants: the pool that a method chose from


@dataclass(frozen=True)
class InteractionCandidates:
    """One method's candidate interactions for one trait.

    Variants are indices into the study's `FilteredGenotypes`.

    Attributes:
        findings: The interactions to test.
        tabulated: Variant sets whose trait means by genotype the method has published itself.
        held_out: Indices of samples that the method never saw. If given, only they are tested.
        loci: The method's own names for each finding's loci. The default is the nearest genes.
        covariates: The `covariates` of the method's section, which the verdicts use too. The
            default is every covariate.
    """

    findings: list[Finding]
    tabulated: list[tuple[int, ...]] = field(default_factory=list)
    held_out: list[int] | None = None
    loci: list[list[str]] | None = None
    covariates: list[str] | None = None


# Tables of per-sample values, by the name of their source.
TRAITS = OutputKind[dict[str, Measurements]]("traits")
# A stored output with the tables `associations` and `scans`.
ASSOCIATIONS = OutputKind[OutputReader]("associations")
# By trait. Every searched trait has an entry, even without findings: the FDR counts the entries.
INTERACTION_CANDIDATES = OutputKind[dict[str, InteractionCandidates]]("interaction candidates")
# Columns `trait`, `analysis` and `variant` (an ID in the study's genotypes), the strongest first.
LEAD_VARIANTS = OutputKind[pd.DataFrame]("lead variants")
# By trait, the IDs of the variants with a significant effect on its variance.
VARIANCE_HITS = OutputKind[dict[str, list[str]]]("variance hits")


def write_interaction_candidates(
    writer: OutputWriter,
    candidates: dict[str, InteractionCandidates],
    covariates: list[str] | None = None,
) -> None:
    """Store the candidates of a `CANDIDATE_PROVIDER` analysis.

    Args:
        writer: The analysis's writer.
        candidates: By trait.
        covariates: Its section's `covariates`, if it has that key.
    """
    write_intermediate_result(
        writer, {trait: replace(each, covariates=covariates) for trait, each in candidates.items()}
    )


def _read_interaction_candidates(reader: OutputReader) -> dict[str, InteractionCandidates]:
    return read_intermediate_result(reader, dict[str, InteractionCandidates])


def _get_association_reader(reader: OutputReader) -> OutputReader:
    return reader


CANDIDATE_PROVIDER = Provider(INTERACTION_CANDIDATES, _read_interaction_candidates)
ASSOCIATION_PROVIDER = Provider(ASSOCIATIONS, _get_association_reader)

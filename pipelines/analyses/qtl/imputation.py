"""Missing calls filled in from the genotype probabilities, for the methods that use markers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.genotypes.blocks import InMemoryGenotypes, read_dosages
from compute.qtl.markers import impute_missing_dosages
from compute.qtl.probabilities import GenotypeProbabilities
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES
from pipelines.analyses.qtl.cross import CrossGenotypes
from pipelines.framework.outputs import StudyOutputs, TypedOutput
from warehouse.schema.qtl import QtlImputedCalls


def iter_imputed_calls(
    genotypes: CrossGenotypes, chromosomes: list[GenotypeProbabilities]
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `qtl_imputed_calls` for the `genotypes` on each of `chromosomes`."""
    for chromosome in chromosomes:
        is_marker = chromosome.variants >= 0
        variants = chromosome.variants[is_marker]
        dosages = genotypes.read_dosages(variants)
        imputed = impute_missing_dosages(dosages, chromosome.values[is_marker])
        rows, samples = np.nonzero(np.isnan(dosages) & ~np.isnan(imputed))
        yield pd.DataFrame(
            {
                "variant": genotypes.variants["variant"].array[variants[rows]],
                "sample": genotypes.samples["sample"].array[samples],
                "dosage": imputed[rows, samples],
            }
        )


def _load_imputed_genotypes(outputs: StudyOutputs) -> InMemoryGenotypes:
    genotypes = outputs.load(FILTERED_GENOTYPES)
    variants, samples = (
        np.arange(len(genotypes.variant_table)),
        np.arange(len(genotypes.sample_ids)),
    )
    dosages = read_dosages(genotypes.source, variants, samples)
    imputed = outputs["qtl"].read_dataframe(QtlImputedCalls)
    rows = genotypes.find_variant_indices(imputed["variant"])
    dosages[rows, pd.Index(genotypes.sample_ids).get_indexer(imputed["sample"])] = imputed["dosage"]
    return InMemoryGenotypes(Calls.from_dosages(dosages), genotypes.source.ploidy)


# The source of `FILTERED_GENOTYPES`, with expected dosages for its missing calls.
IMPUTED_GENOTYPES = TypedOutput("qtl", _load_imputed_genotypes)

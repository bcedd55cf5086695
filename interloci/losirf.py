"""lo-siRF's search for sets of loci, on arrays."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.losirf import LosirfFit, LosirfParameters, LosirfSamples, passes_prediction_check
from compute.losirf.inputs import SPLIT_PROPORTIONS, TEST, TRAIN, round_to_hard_calls
from compute.stats.splits import split_samples
from interloci.inputs import convert_dosages, convert_trait, is_binary_trait, require_same_order


def fit_losirf(
    dosages: ArrayLike,
    trait: ArrayLike,
    *,
    loci: ArrayLike | None = None,
    parameters: LosirfParameters | None = None,
) -> pd.DataFrame:
    """Rank the loci and sets of loci that iterated random forests use (Wang et al., 2025).

    Assumes unrelated samples, and variants that were not chosen by this trait in these samples.
    A selected set can be purely additive: the `losirf` section tests that on held-out samples.

    Args:
        dosages: Effect-allele dosages, shape (n_variants, n_samples), with NaN where missing.
        trait: Shape (n_samples,), with NaN where missing. Values of 0 and 1 make it binary.
        loci: Each variant's locus. By default each variant is its own locus, named by a data
            frame's row label or else by its index.
        parameters: The forests' sizes and the seed. The default is the paper's.

    Returns:
        One row per set, the best first: its `loci` and their number as `degree`; its `rank` among
        single loci or among larger sets; whether it is `selected`; its `mean_p` over the
        `n_thresholds` at which it was tested; and the tail that it is `enriched_in`.

    Raises:
        UntestableError: If there are too few samples, or the forests predict no better than chance.
    """
    require_same_order(dosages, trait=trait)
    matrix, parameters = convert_dosages(dosages), parameters or LosirfParameters()
    values = convert_trait("trait", trait, matrix.shape[1])
    if loci is None:
        loci = dosages.index if isinstance(dosages, pd.DataFrame) else np.arange(len(matrix))
    locus_indices, locus_names = pd.factorize(np.asarray(loci))
    if len(locus_indices) != len(matrix) or locus_indices.min() < 0:
        raise ValueError(f"`loci` must name a locus for each of the {len(matrix):,} variants.")

    matrix, values = matrix[:, ~np.isnan(values)], values[~np.isnan(values)]
    rng, no_relatives = create_chunk_rng(parameters.seed, "split"), np.empty((0, 2), np.int64)
    is_training = split_samples(len(values), no_relatives, SPLIT_PROPORTIONS[:TEST], rng) == TRAIN
    one_stratum = np.zeros(len(values), np.int64)
    samples = LosirfSamples(values, is_binary_trait(values), is_training, one_stratum)
    features = round_to_hard_calls(matrix, is_training)
    fit = LosirfFit.from_features(features, locus_indices, samples, parameters)
    if not passes_prediction_check(fit.evaluate_predictions(baselines=False)):
        raise UntestableError("The forests do not predict `trait` better than chance.")

    ranking = fit.interpret_forests().ranking
    ranking = ranking.assign(
        loci=[locus_names[list(indices)].tolist() for indices in ranking["loci"]]
    )
    return ranking[["loci", "degree", "rank", "selected", "mean_p", "n_thresholds", "enriched_in"]]

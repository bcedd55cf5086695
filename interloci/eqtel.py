"""eQTeL's fine-mapping of one gene, on arrays."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute.core.chunks import create_chunk_rng
from compute.core.errors import UntestableError
from compute.eqtel.cis import TheilResidualizer
from compute.eqtel.mapping import GeneRegression
from compute.eqtel.prior import PriorRates
from compute.genotypes.blocks import impute_mean_dosage
from interloci.inputs import build_outcome, convert_dosages, require_same_order


def fine_map_gene(
    dosages: ArrayLike,
    expression: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    regulatory_potential: ArrayLike = PriorRates.regulator_proportion,
    seed: int = 1,
) -> pd.DataFrame:
    """Find the variants that regulate one gene, by eQTeL (Das et al., Nat Commun, 2015).

    Assumes unrelated samples and normally distributed expression. The `eqtel` section learns the
    regulatory potential from many genes and their annotations; here it is an input.

    Args:
        dosages: The gene's nearby variants, shape (n_variants, n_samples), with NaN where missing.
        expression: Shape (n_samples,), with NaN where missing.
        covariates: Numeric, shape (n_samples, n_covariates), without an intercept.
        regulatory_potential: The probability of being a regulator: one value, or one per variant.
        seed: Seeds the sampler.

    Returns:
        One row per variant, with its posterior inclusion probability `pip` and its 95%
        `credible_set`, which is numbered from 1 and missing outside every set.

    Raises:
        UntestableError: If expression cannot be modelled, or the sampler does not converge.
    """
    require_same_order(dosages, expression=expression, covariates=covariates)
    matrix = convert_dosages(dosages)
    if np.size(regulatory_potential) not in (1, len(matrix)):
        raise ValueError(
            f"`regulatory_potential` has {np.size(regulatory_potential):,} values. "
            f"Give one, or one for each of the {len(matrix):,} variants."
        )
    potential = np.broadcast_to(np.asarray(regulatory_potential, float), len(matrix))
    if not ((potential >= 0) & (potential <= 1)).all():
        raise ValueError("`regulatory_potential` must hold probabilities, from 0 to 1.")
    outcome = build_outcome(expression, covariates, matrix.shape[1], trait_name="expression")
    residualizer = TheilResidualizer.from_basis(outcome.basis)
    gene = GeneRegression.from_residuals(
        residualizer.compute_dosage_residuals(impute_mean_dosage(matrix[:, outcome.samples])),
        residualizer.compute_residuals(outcome.values),
    )
    prior = PriorRates().compute_causal_prior(potential)
    posterior = gene.sample_until_converged(prior, create_chunk_rng(seed, "fine-map"))
    if not posterior.converged:
        raise UntestableError("The sampler's chains did not converge for this gene.")
    set_numbers = pd.array([None] * len(matrix), dtype="Int64")
    for number, (members, _) in enumerate(gene.find_credible_sets(posterior), start=1):
        set_numbers[members] = number
    labels = dosages.index if isinstance(dosages, pd.DataFrame) else None
    return pd.DataFrame({"pip": posterior.pip, "credible_set": set_numbers}, labels)

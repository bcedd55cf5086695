"""Corrections of a pair scan for residuals that its null model does not describe.

The scan assumes one residual variance. An interaction gives most weight to the rarer genotypes, so
its statistic is inflated if those have the larger variance. It is also inflated if relatives, who
share combinations of genotypes, resemble each other more than the GRM implies.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.blocks import read_dosages
from compute.genotypes.source import GenotypeSource
from compute.mixed.shared_environment import SharedEnvironment
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.scan import PairScan
from compute.stats.pvalues import f_to_neglog10p, neglog10p_to_z
from compute.terms.genotypic import index_genotype_cells
from compute.terms.regression import extend_basis

_PRIOR_DF = 2  # shrinks a rare genotype's variance towards that of all samples
_KNOWN_FACTOR_DF = 1e7


def estimate_environment_inflation(
    model: WholeGenomeNullModel, environment: SharedEnvironment
) -> float:
    """Return the factor by which an environment that relatives share inflates a product's test.

    Args:
        model: The trait's mixed null model.
        environment: Finds the relatives.
    """
    rss = float(model.null_model.residuals @ model.residuals)
    null_model = replace(model.null_model, residuals=model.residuals, rss=rss)
    return environment.estimate_inflation(null_model, model.solve, variant_count=2)


def divide_statistics(scan: PairScan, inflation: float) -> PairScan:
    """Return `scan` with the chi-square of every test divided by `inflation`."""
    factors = np.tile([inflation, _KNOWN_FACTOR_DF], (len(scan.pairs), 1))
    return _deflate_scan(scan, factors, factors)


def correct_for_unequal_variance(
    scan: PairScan, source: GenotypeSource, model: WholeGenomeNullModel, runner: Runner
) -> PairScan:
    """Return `scan` with each test weakened by its inflation, and with its pairs sorted again.

    Args:
        scan: The scan of a quantitative trait.
        source: The genotypes.
        model: The trait's null model.
        runner: Gives the threads.
    """
    samples, residuals = model.null_model.outcome.samples, model.residuals

    def compute_factors(variants: IntArray) -> FloatArray:
        return compute_variance_inflation(read_dosages(source, variants, samples), residuals)

    factors = list(runner.map_stream(compute_factors, scan.pairs[["a", "b"]].to_numpy()))
    additive, genotypic = np.reshape(factors, (-1, 2, 2)).clip(1).transpose(1, 0, 2)
    return _deflate_scan(scan, additive, genotypic)


def _deflate_scan(scan: PairScan, additive: FloatArray, genotypic: FloatArray) -> PairScan:
    """Weaken each pair's tests by its row of a factor and the degrees of freedom of that factor."""
    pairs = scan.pairs.copy()
    pairs["se"] *= np.sqrt(additive[:, 0])
    pairs["neglog10p"] = _deflate_tests(pairs["neglog10p"].to_numpy(), 1, additive)
    for df, tests in pairs["genotypic_neglog10p"].groupby(pairs["genotypic_df"]):
        deflated = _deflate_tests(tests.to_numpy(), df, genotypic[tests.index])
        pairs.loc[tests.index, "genotypic_neglog10p"] = deflated
    is_additive = pairs["test"] == "additive"
    pairs["best_neglog10p"] = pairs["neglog10p"].where(is_additive, pairs["genotypic_neglog10p"])
    pairs["significant"] &= pairs["best_neglog10p"] >= scan.threshold
    pairs = pairs.sort_values("best_neglog10p", ascending=False, kind="stable", ignore_index=True)
    return replace(scan, pairs=pairs)


def _deflate_tests(neglog10p: FloatArray, df: float, inflation: FloatArray) -> FloatArray:
    """Return -log10 p of tests with `df` degrees of freedom, given their rows of `inflation`."""
    # Where p underflows, the chi-square is close to that of one degree of freedom.
    chi2 = np.maximum(
        special.chdtri(df, 10 ** -neglog10p.clip(max=300)), neglog10p_to_z(neglog10p) ** 2
    )
    factors, factor_df = inflation.T
    return f_to_neglog10p(chi2 / factors / df, df, factor_df)


def compute_variance_inflation(dosages: DosageArray, residuals: FloatArray) -> FloatArray:
    """Return the factors by which unequal variances inflate a pair's two statistics.

    Each variant's genotype multiplies the variance about the nine cells' means.

    Args:
        dosages: Shape (2, n_samples). They are rounded.
        residuals: The trait's residuals, shape (n_samples,).

    Returns:
        Shape (2, 2): a row for the product and one for the genotypic interaction, each with the
        factor and its Satterthwaite degrees of freedom. The genotypic factor is that of the
        contrast along which the cells' means depart from additivity.
    """
    cells = index_genotype_cells(dosages)
    cells, residuals = cells[cells >= 0], residuals[cells >= 0]
    counts = np.bincount(cells, minlength=9)
    means = np.bincount(cells, residuals, 9) / np.maximum(counts, 1)
    squares = np.bincount(cells, (residuals - means[cells]) ** 2, 9)
    if not squares.any():
        return np.array([[1.0, len(cells)]] * 2)
    df = np.maximum(counts - 1, 0)
    squares *= df.sum() / squares.sum()
    genotypes = np.array(np.divmod(np.arange(9), 3))
    variances = np.ones(9)
    genotype_df = np.array([np.bincount(genotype, df) + _PRIOR_DF for genotype in genotypes])
    for genotype, pooled_df in zip(genotypes, genotype_df, strict=True):
        variances *= ((np.bincount(genotype, squares) + _PRIOR_DF) / pooled_df)[genotype]

    # Each cell is one row of a regression that is weighted by its number of samples.
    root_counts = np.sqrt(counts)[:, None]

    def compute_factor(main_effects: FloatArray, term: FloatArray) -> tuple[float, float]:
        columns = root_counts * np.column_stack([np.ones(9), main_effects])
        basis = extend_basis(np.empty((9, 0)), columns)
        contrast = extend_basis(basis, root_counts * term[:, None])[:, basis.shape[1] :]
        if not contrast.size:
            return 1.0, len(cells)
        parts = variances * contrast[:, 0] ** 2
        shares = np.array([np.bincount(genotype, parts / parts.sum()) for genotype in genotypes])
        return parts.sum(), 1 / np.sum(shares**2 / genotype_df)

    indicators = np.hstack([genotype[:, None] == [1, 2] for genotype in genotypes])
    additive = compute_factor(genotypes.T, genotypes.prod(axis=0))
    return np.array([additive, compute_factor(indicators, means)])

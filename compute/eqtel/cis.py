"""The cis-eQTL scan: a test of each variant near a gene, and a permutation p-value per gene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.eqtel.mapping import GeneRegression
from compute.eqtel.relatives import RelativeWhitener
from compute.eqtel.sampler import Float32Array
from compute.genotypes.blocks import impute_mean_dosage, read_dosages
from compute.genotypes.source import GenotypeSource
from compute.gwas.tails import ResidualCgf, infer_genotype_counts
from compute.stats.covariates import COLLINEARITY_TOLERANCE, residualize
from compute.stats.missingness import compute_called_dispersion
from compute.stats.pvalues import LN10, neglog10p_to_z, t_to_neglog10p, z_to_neglog10p
from compute.stats.saddlepoint import SPA_Z_THRESHOLD
from compute.stats.scales import is_non_normal
from compute.stats.transforms import apply_inverse_normal_transform

MAX_MISSING_FRACTION = 0.2
# A gene needs this many samples that differ from its most common value, by both measures.
MIN_VARYING_FRACTION = 0.05
MIN_VARYING_SAMPLES = 10
_VARIANTS_PER_TILE = 2048
_BETA_FIT_ITERATIONS = 12
_ASYMPTOTIC_NEGLOG10P = 20  # above this, the beta CDF is replaced by its leading term


def normalize_expression(expression: np.ndarray) -> FloatArray:
    """Rank-normalise each gene, and impute its missing values with 0 (the median).

    Args:
        expression: Shape (n_genes, n_samples), with NaN for missing values.

    Returns:
        The same shape. A row is all NaN if too many values are missing, or if only a few samples
        express the gene, because its tests would then disclose their genotypes.
    """
    values = np.array([apply_inverse_normal_transform(row.astype(float)) for row in expression])
    n_samples, n_missing = values.shape[1], np.isnan(values).sum(axis=1)
    mode_counts = [np.unique(row, return_counts=True, equal_nan=False)[1].max() for row in values]
    n_varying = n_samples - n_missing - mode_counts
    is_nearly_constant = n_varying < max(MIN_VARYING_FRACTION * n_samples, MIN_VARYING_SAMPLES)
    values = np.nan_to_num(values)
    values[(n_missing > MAX_MISSING_FRACTION * n_samples) | is_nearly_constant] = np.nan
    return values


def compute_hidden_factors(expression: FloatArray, basis: FloatArray, n_factors: int) -> FloatArray:
    """Return the leading principal components of expression, given the known covariates.

    Args:
        expression: Shape (n_genes, n_samples), without missing values.
        basis: An orthonormal basis of the known covariates, shape (n_samples, rank).
        n_factors: The number of components.

    Returns:
        Shape (n_samples, n_factors).
    """
    residuals = residualize(expression.T, basis)
    eigenvectors = np.linalg.eigh(residuals @ residuals.T)[1]
    return eigenvectors[:, ::-1][:, :n_factors]


@dataclass(frozen=True)
class TheilResidualizer:
    """Computes Theil's residuals, which are uncorrelated and number n_samples - rank.

    Ordinary residuals are correlated, so they can be neither permuted nor split into folds.

    Attributes:
        basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        correction: Maps the first `rank` ordinary residuals to a correction of the others, shape
            (rank, df).
    """

    basis: FloatArray
    correction: FloatArray

    @classmethod
    def from_basis(cls, basis: FloatArray) -> "TheilResidualizer":
        """Build the transformation for some covariates.

        Args:
            basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        """
        rank = basis.shape[1]
        left_vectors, singular_values, right_vectors = np.linalg.svd(basis[:rank])
        return cls(basis, (left_vectors / (1 + singular_values)) @ right_vectors @ basis[rank:].T)

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return self.correction.shape[1]

    def compute_residuals(self, values: FloatArray) -> FloatArray:
        """Return residuals of shape (..., df), with the inner products of ordinary residuals.

        Args:
            values: Shape (..., n_samples).
        """
        rank = len(self.correction)
        residuals = values - values @ self.basis @ self.basis.T
        return residuals[..., rank:] - residuals[..., :rank] @ self.correction

    def compute_dosage_residuals(self, dosages: FloatArray) -> FloatArray:
        """Return the residuals of dosages, with zeros for a variant that the covariates explain.

        Args:
            dosages: Shape (n_variants, n_samples), without missing values.
        """
        residuals = self.compute_residuals(dosages)
        min_ss = COLLINEARITY_TOLERANCE * np.vecdot(dosages, dosages)
        is_testable = np.vecdot(residuals, residuals) > min_ss
        return residuals * is_testable[:, None]


@dataclass(frozen=True)
class CisWindows:
    """The expression of some genes, and the genotypes in each gene's cis window.

    Attributes:
        source: The genotypes.
        samples: The indices in `source` of the samples that have expression.
        residualizer: Removes the covariates.
        expression: Shape (n_genes, n_samples), without missing values.
        windows: Each gene's half-open range of variant indices, shape (n_genes, 2).
        whitener: Removes the correlation between relatives, if there are any.
    """

    source: GenotypeSource
    samples: IntArray
    residualizer: TheilResidualizer
    expression: FloatArray
    windows: IntArray
    whitener: RelativeWhitener | None = None

    @classmethod
    def from_covariate_basis(
        cls,
        source: GenotypeSource,
        samples: IntArray,
        basis: FloatArray,
        expression: FloatArray,
        windows: IntArray,
    ) -> "CisWindows":
        """Build the residualizer from a basis of the covariates.

        Args:
            source: The genotypes.
            samples: The indices in `source` of the samples that have expression.
            basis: An orthonormal basis of the covariates, shape (n_samples, rank).
            expression: Shape (n_genes, n_samples), without missing values.
            windows: Each gene's half-open range of variant indices, shape (n_genes, 2).
        """
        return cls(source, samples, TheilResidualizer.from_basis(basis), expression, windows)

    def with_relatives(self, pairs: IntArray, relationships: FloatArray) -> "CisWindows":
        """Return the same genes, with a random effect for close relatives.

        Args:
            pairs: Distinct pairs of indices into `samples`, shape (n_pairs, 2).
            relationships: Each pair's coefficient of relationship.
        """
        matrix = np.eye(len(self.samples))
        matrix[pairs[:, 0], pairs[:, 1]] = matrix[pairs[:, 1], pairs[:, 0]] = relationships
        residualize_rows = self.residualizer.compute_residuals
        matrix = residualize_rows(residualize_rows(matrix).T)
        return replace(self, whitener=RelativeWhitener.from_matrix(matrix))

    def get_variant_indices(self, gene: int) -> IntArray:
        """Return the indices of the variants in a gene's window.

        Args:
            gene: The gene's index.
        """
        return np.arange(*self.windows[gene])

    def read_dosages(self, variants: IntArray) -> DosageArray:
        """Return dosages of shape (n_variants, n_samples), with NaN for missing genotypes.

        Args:
            variants: Variant indices in `source`.
        """
        return read_dosages(self.source, variants, self.samples)

    def iterate_regressions(self, genes: Sequence[int]) -> Iterator[GeneRegression]:
        """Yield each gene's regression data. Missing genotypes are imputed with the mean.

        Args:
            genes: Gene indices. Their windows are read once, so they should be adjacent.
        """
        for dosages, expression, _ in self._iterate_residuals(genes):
            yield GeneRegression.from_residuals(dosages, expression)

    def scan_genes(
        self, n_permutations: int, seed: int, genes: Sequence[int]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Test each variant in each gene's window by least squares, generalized among relatives.

        Args:
            n_permutations: The number of permutations per gene.
            seed: The seed of the permutations.
            genes: Gene indices. Their windows are read once, so they should be adjacent.

        Returns:
            One row per test, with gene, number (the variant's index), beta, se and neglog10p; and
            one row per gene, with those of its lead variant, n_variants, lead_gap (the lead's
            -log10 p minus the next variant's), permutation_p and gene_neglog10p.
        """
        tests, summaries = [], []
        regressions = zip(genes, self._iterate_residuals(genes), strict=True)
        for gene, (dosages, expression, is_missing) in regressions:
            residuals = residualize(self.expression[gene], self.residualizer.basis)
            dispersions = compute_called_dispersion(residuals, is_missing)
            columns = {"number": self.get_variant_indices(gene)}
            columns |= _test_variants(dosages, expression, dispersions, self.residualizer.df - 1)
            # The permutations have the gene's own distribution, so they need no tail correction.
            max_statistic = np.nan_to_num(columns["neglog10p"]).max()
            if is_non_normal(self.expression[gene] - self.expression[gene].mean()):
                self._correct_tails(columns, ResidualCgf.from_residuals(residuals))
            tests.append(pd.DataFrame(columns).assign(gene=gene))

            neglog10p = np.nan_to_num(columns["neglog10p"])
            best, second_best = np.append(np.sort(neglog10p)[::-1], 0)[:2]
            lead = int(np.argmax(neglog10p >= best * (1 - 1e-9)))  # the first of any ties
            null_maxima = _compute_permuted_maxima(
                GeneRegression.from_residuals(dosages, expression),
                n_permutations,
                create_chunk_rng(seed, "cis", gene),
            )
            summaries.append(
                {name: values[lead] for name, values in columns.items()}
                | {"gene": gene, "n_variants": len(dosages), "lead_gap": best - second_best}
                | compute_gene_pvalues(max_statistic, null_maxima)
            )
        return pd.concat(tests, ignore_index=True), pd.DataFrame(summaries)

    def _correct_tails(self, tests: dict[str, np.ndarray], cgf: ResidualCgf) -> None:
        """Update `se` and `neglog10p` in `tests` by the saddlepoint approximation.

        Tied values, such as zeros, leave a gene skewed after it is rank-normalised.
        """
        t, df = tests["beta"] / tests["se"], self.residualizer.df - 1
        rows = np.flatnonzero(np.abs(t) > SPA_Z_THRESHOLD)
        if not len(rows):
            return
        dosages = self.read_dosages(tests["number"][rows]).astype(float)
        genotype_counts = infer_genotype_counts(
            *(np.nansum(values, axis=1) for values in (~np.isnan(dosages), dosages, dosages**2))
        )
        scores = t[rows] * np.sqrt((df + 1) / (df + t[rows] ** 2))
        deflation = cgf.compute_deflation(scores, genotype_counts)
        z = neglog10p_to_z(tests["neglog10p"][rows])
        tests["neglog10p"][rows] = z_to_neglog10p(z * deflation)
        tests["se"][rows] /= deflation

    def _iterate_residuals(
        self, genes: Sequence[int]
    ) -> Iterator[tuple[Float32Array, FloatArray, sparse.csr_array]]:
        """Yield each gene's residual dosages and expression, and which dosages were imputed.

        A collinear variant's residuals are zero.
        """
        variants = np.unique(np.concatenate([self.get_variant_indices(gene) for gene in genes]))
        dosage_residuals = np.empty((len(variants), self.residualizer.df), np.float32)
        missing_tiles = []
        for start in range(0, len(variants), _VARIANTS_PER_TILE):
            tile = slice(start, start + _VARIANTS_PER_TILE)
            dosages = self.read_dosages(variants[tile])
            missing_tiles.append(sparse.csr_array(np.isnan(dosages)))
            imputed = impute_mean_dosage(dosages)
            dosage_residuals[tile] = self.residualizer.compute_dosage_residuals(imputed)
        is_missing = sparse.vstack(missing_tiles, format="csr")
        if self.whitener:
            dosage_residuals = dosage_residuals @ self.whitener.eigenvectors
        for gene in genes:
            rows = slice(*np.searchsorted(variants, self.windows[gene]))
            expression = self.residualizer.compute_residuals(self.expression[gene])
            gene_dosages = dosage_residuals[rows]
            if self.whitener:
                gene_dosages, expression = self.whitener.whiten_gene(gene_dosages, expression)
            yield gene_dosages, expression, is_missing[rows]


def _test_variants(
    dosages: Float32Array, expression: FloatArray, dispersions: FloatArray, df: int
) -> dict[str, np.ndarray]:
    """Return each variant's beta, se and neglog10p, from residuals. A row of zeros gets NaN."""
    dosage_ss = np.einsum("vs,vs->v", dosages, dosages, dtype=float)
    dosage_ss = np.where(dosage_ss > 0, dosage_ss, np.nan)
    beta = dosages @ expression / dosage_ss
    se = np.sqrt(
        np.maximum(expression @ expression / dosage_ss - beta**2, 1e-14) * dispersions / df
    )
    return {"beta": beta, "se": se, "neglog10p": t_to_neglog10p(beta / se, df)}


def _compute_permuted_maxima(
    regression: GeneRegression, n_permutations: int, rng: np.random.Generator
) -> FloatArray:
    """Return the lead variant's -log10 p in each permutation of the expression."""
    permuted = rng.permuted(np.tile(regression.y, (n_permutations, 1)), axis=1)
    tile_maxima = []
    for start in range(0, len(regression.x), _VARIANTS_PER_TILE):
        correlations = regression.x[start : start + _VARIANTS_PER_TILE] @ permuted.T
        tile_maxima.append(np.maximum(correlations.max(axis=0), -correlations.min(axis=0)))
    max_r, df = np.max(tile_maxima, axis=0).astype(float), len(regression.y) - 1
    return t_to_neglog10p(max_r * np.sqrt(df / np.maximum(1 - max_r**2, 1e-12)), df)


def compute_gene_pvalues(lead_neglog10p: float, null_maxima: FloatArray) -> dict[str, float]:
    """Correct the lead variant's p-value for the number of variants in the window.

    Args:
        lead_neglog10p: The lead variant's -log10 p.
        null_maxima: The lead variant's -log10 p in each permutation.

    Returns:
        `permutation_p`, the empirical p-value; and `gene_neglog10p`, which extrapolates it with a
        beta distribution fitted to the permutations, as in FastQTL (Ongen et al., 2016).
    """
    empirical_p = (1 + np.sum(null_maxima >= lead_neglog10p)) / (1 + len(null_maxima))
    null_p = (10.0**-null_maxima).clip(1e-300, 1 - 1e-12)
    if null_p.std() < 1e-12:
        return {"permutation_p": empirical_p, "gene_neglog10p": -np.log10(empirical_p)}
    a, b = _fit_beta_distribution(null_p)
    if lead_neglog10p > _ASYMPTOTIC_NEGLOG10P:
        neglog10p = a * lead_neglog10p + (np.log(a) + special.betaln(a, b)) / LN10
    else:
        neglog10p = -np.log10(max(special.betainc(a, b, 10.0**-lead_neglog10p), 1e-300))
    return {"permutation_p": empirical_p, "gene_neglog10p": neglog10p}


def _fit_beta_distribution(values: FloatArray) -> FloatArray:
    """Return the maximum-likelihood shapes, by Newton's method from the moment estimates."""
    mean = values.mean()
    shapes = np.array([mean, 1 - mean]) * max(mean * (1 - mean) / values.var() - 1, 0.1)
    mean_logs = np.array([np.log(values).mean(), np.log1p(-values).mean()])
    for _ in range(_BETA_FIT_ITERATIONS):
        gradient = mean_logs - special.digamma(shapes) + special.digamma(shapes.sum())
        information = np.diag(special.polygamma(1, shapes)) - special.polygamma(1, shapes.sum())
        shapes = np.maximum(shapes + np.linalg.solve(information, gradient), shapes / 4)
    return shapes

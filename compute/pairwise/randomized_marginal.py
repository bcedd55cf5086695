"""The marginal epistasis test of `compute.pairwise.marginal`, without any n x n matrix.

The statistic itself is exact. Its null mean and variance are traces, which are estimated from
random probe vectors, as in the fast marginal epistasis test FAME. The noise stays small,
because the identity's part of the mean is known to be 0, and the part of the variance along the
GRM's leading eigenvectors is computed exactly. The noise of the mean is added to the variance.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import encode_additive
from compute.genotypes.source import GenotypeSource
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise.grm_operator import VECTOR_COUNT, OffDiagonalGrm, Spectrum
from compute.pairwise.marginal import compute_quadratic_form_tail
from compute.terms.regression import extend_basis

MAX_VARIANTS = 1000
PROBE_COUNT = 4 * VECTOR_COUNT

_INITIAL_PROBE_COUNT = VECTOR_COUNT
_MIN_REFINED_Z = 2.0


@dataclass(frozen=True)
class RandomizedMarginalTest:
    """Tests single variants in one quantitative trait.

    Attributes:
        model: The trait's mixed null model.
        grm: The GRM among the trait's samples.
        seed: Seeds the probes, which all variants share.
    """

    model: WholeGenomeNullModel
    grm: OffDiagonalGrm
    seed: int

    @cached_property
    def _spectrum(self) -> Spectrum:
        return self.grm.estimate_spectrum(create_chunk_rng(self.seed, "marginal spectrum"))

    @cached_property
    def _probes(self) -> tuple[FloatArray, FloatArray, float]:
        """Random signs; their product with the precision less its mean diagonal; and that mean."""
        rng = create_chunk_rng(self.seed, "marginal probes")
        probes = rng.choice([-1.0, 1.0], (len(self.grm.samples), PROBE_COUNT))
        solved = self.model.solve(self.model.null_model.weight_and_residualize(probes))
        mean_precision = float(np.mean(probes * solved))
        return probes, solved - mean_precision * probes, mean_precision

    def predict_leave_one_out(self, residuals: FloatArray) -> FloatArray:
        """Predict each sample's polygenic effect from the other samples' least-squares `residuals`.

        The precision matrix's mean diagonal stands for each sample's own element.
        """
        diagonal = self._probes[2] * len(residuals) / self.model.null_model.outcome.df
        return residuals - self.model.solve(residuals[:, None])[:, 0] / diagonal

    def compute_z(
        self,
        genotype: FloatArray,
        chrom: int,
        *,
        values: FloatArray | None = None,
        covariates: FloatArray | None = None,
    ) -> float:
        """Return a variant's standardized statistic, or NaN if the covariates explain the variant.

        Args:
            genotype: Its centred dosages, shape (n_samples,).
            chrom: Its chromosome index.
            values: Replaces the trait, under the same covariance matrix.
            covariates: Further fixed effects, shape (n_samples, k).
        """
        null_model, rank = self.model.null_model, self.model.null_model.basis.shape[1]
        basis = extend_basis(null_model.basis, genotype[:, None])
        if basis.shape[1] == rank:
            return np.nan
        fixed = (basis if covariates is None else extend_basis(basis, covariates))[:, rank:]
        values = null_model.outcome.values if values is None else values
        trait = null_model.weight_and_residualize(values[:, None])
        solved = self.model.solve(np.hstack([fixed, trait]))
        # With the fixed effects, the precision is the null model's less `factor @ factor.T`.
        information = fixed.T @ solved[:, :-1]
        factor = solved[:, :-1] @ np.linalg.inv(np.linalg.cholesky(information)).T
        residuals = solved[:, -1] - factor @ (factor.T @ trait[:, 0])
        residual_variance = trait[:, 0] @ residuals / (null_model.outcome.df - fixed.shape[1])

        products, leverages = genotype * residuals, genotype[:, None] * factor
        leading = np.linalg.qr(products[:, None] * self._spectrum.vectors)[0]
        columns = [products[:, None], products[:, None] * leading, leverages]
        multiplied = self.grm.multiply_vectors(np.hstack(columns), chrom)
        score = products @ multiplied[:, 0]
        score += residual_variance * np.vdot(leverages, multiplied[:, -leverages.shape[1] :])
        leading_norm = np.sum((products[:, None] * multiplied[:, 1 : 1 + leading.shape[1]]) ** 2)

        def estimate_z(probe_count: int) -> float:
            probes, solved_probes = (vectors[:, :probe_count] for vectors in self._probes[:2])
            deflated = probes - leading @ (leading.T @ probes)
            weighted = np.hstack([genotype[:, None] * probes, products[:, None] * deflated])
            for_mean, for_variance = np.hsplit(self.grm.multiply_vectors(weighted, chrom), 2)
            means = residual_variance * genotype @ (solved_probes * for_mean)
            norm = leading_norm + np.sum(products**2 @ for_variance**2) / probe_count
            return float((score - means.mean()) / np.sqrt(2 * norm + means.var() / probe_count))

        z = estimate_z(_INITIAL_PROBE_COUNT)
        return estimate_z(PROBE_COUNT) if z > _MIN_REFINED_Z else z

    def compute_neglog10p(self, z: FloatArray) -> FloatArray:
        """Return the one-sided -log10 p of each of the statistics `z`."""
        return compute_quadratic_form_tail(z, self._spectrum.values, self._spectrum.multiplicities)

    def read_genotype(self, source: GenotypeSource, variant: int) -> FloatArray:
        """Return the centred dosages of `variant` in `source`, among the trait's samples."""
        return encode_additive(read_dosages(source, np.array([variant]), self.grm.samples))[0]

    def scan_variants(
        self, source: GenotypeSource, variants: IntArray, chroms: IntArray, stage: str = "marginal"
    ) -> pd.DataFrame:
        """Test some variants, with the result of `scan_marginal_epistasis`.

        Args:
            source: The genotypes.
            variants: The indices of the variants to test.
            chroms: The chromosome index of every variant in `source`.
            stage: The name of the checkpoints, of which each variant has one.
        """
        runner, z = self.grm.runner, np.empty(len(variants))
        for index, variant in enumerate(variants):
            genotype = self.read_genotype(source, variant)
            work = partial(self.compute_z, genotype, chroms[variant])
            z[index] = runner.run_once(f"{stage}-{variant}", work)
            if runner.on_progress:
                runner.on_progress(index + 1, len(variants))
        rows = {"variant": variants, "z": z, "neglog10p": self.compute_neglog10p(z)}
        return pd.DataFrame(rows).dropna()

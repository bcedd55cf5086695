"""The tests of one chunk of variants against every trait."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import iter_variant_calls
from compute.genotypes.qc import compute_maf
from compute.genotypes.source import GenotypeSource
from compute.gwas.estimates import REASONS, VariantEstimates
from compute.gwas.exact import ExactTest
from compute.gwas.heteroscedasticity import ResidualVariances
from compute.gwas.kernels import GenotypeBlock, NumbaKernels, ScanKernels
from compute.gwas.linear import LinearTest
from compute.gwas.score import ScoreTest
from compute.gwas.tails import ResidualCgf, infer_genotype_counts
from compute.mixed.models import AncestryAxes, IndependentModel, RotatedModel, TraitModel
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.pvalues import neglog10p_to_z, t_to_neglog10p, z_to_neglog10p
from compute.stats.saddlepoint import SPA_Z_THRESHOLD

AssociationTest = Callable[[GenotypeBlock], list[VariantEstimates]]


class ChunkEstimates:
    """A chunk's results as arrays of shape (n_variants, n_models), each joined on first use."""

    def __init__(self, block_estimates: list[list[VariantEstimates]]) -> None:
        """Store `block_estimates`, the results by block and by test."""
        self._block_estimates = block_estimates
        self._fields: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the field of `VariantEstimates` called `name`. Changes to it are kept."""
        if name not in self._fields:
            blocks = [
                np.column_stack(
                    [np.broadcast_to(getattr(each, name), each.beta.shape) for each in results]
                )
                for results in self._block_estimates
            ]
            self._fields[name] = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        return self._fields[name]

    def correct_variances(
        self, column: int, variances: ResidualVariances, blocks: list[Calls]
    ) -> None:
        """Calibrate the strong tests in `column` for unequal `variances` among the samples.

        Args:
            column: The trait's column.
            variances: The model of its residual variance.
            blocks: The genotypes that were tested, in order.
        """
        beta, se = self["beta"][:, column], self["se"][:, column]
        is_strong, start = np.abs(beta / se) > SPA_Z_THRESHOLD, 0
        for calls in blocks:
            rows = np.flatnonzero(is_strong[start : start + len(calls)])
            if len(rows):
                se[start + rows] *= np.sqrt(variances.compute_variance_ratios(calls[rows]))
            start += len(calls)
        self["neglog10p"][is_strong, column] = t_to_neglog10p(
            beta[is_strong] / se[is_strong], self["df"][is_strong, column]
        )

    def correct_tails(self, column: int, cgf: ResidualCgf) -> None:
        """Calibrate the strong tests in `column` for residuals that have the distribution `cgf`.

        The standard error grows with the p-value, so that the two stay consistent.
        """
        t = self["beta"][:, column] / self["se"][:, column]
        rows = np.flatnonzero(np.abs(t) > SPA_Z_THRESHOLD)
        t, df = t[rows], self["df"][rows, column]
        moments = (self[name][rows, column] for name in ("n", "dosage_sum", "dosage_squares"))
        scores = t * np.sqrt((df + 1) / (df + t**2))
        deflation = cgf.compute_deflation(scores, infer_genotype_counts(*moments))
        z = neglog10p_to_z(self["neglog10p"][rows, column])
        self["neglog10p"][rows, column] = z_to_neglog10p(z * deflation)
        self["se"][rows, column] /= deflation


@dataclass(frozen=True)
class ChunkScanner:
    """Tests a chunk of variants from one chromosome. It is picklable, for remote executors.

    Attributes:
        source: The genotypes.
        chroms: Each variant's chromosome index.
        min_maf: A variant that is rarer among a trait's samples gets no row.
        models: The null model of each trait, by index.
        ancestry: The axes by which mixed models correct for missing calls.
        raw_models: For some traits, a second model whose estimates are added to the rows.
        residual_cgfs: For some traits, the distribution by which to correct the tests.
        residual_variances: For some traits, the unequal variances by which to correct the tests.
    """

    source: GenotypeSource
    chroms: IntArray
    min_maf: float
    models: dict[int, TraitModel]
    ancestry: AncestryAxes
    raw_models: dict[int, TraitModel] = field(default_factory=dict)
    residual_cgfs: dict[int, ResidualCgf] = field(default_factory=dict)
    residual_variances: dict[int, ResidualVariances] = field(default_factory=dict)

    def __call__(self, variants: range) -> pd.DataFrame:
        """Return the rows of `variants`, computed on the CPU."""
        kernels = NumbaKernels()
        if not self.depends_on_chromosome:
            return self.run_tests(self._genome_wide_tests, variants, kernels)
        tests = self.build_tests(int(self.chroms[variants.start]), kernels)
        return self.run_tests(tests, variants, kernels)

    @property
    def depends_on_chromosome(self) -> bool:
        """Whether any model is mixed, and so leaves the tested chromosome out of its GRM."""
        return not are_independent(self.all_models)

    @cached_property
    def _genome_wide_tests(self) -> list[AssociationTest]:
        return self.build_tests(0, NumbaKernels())

    @cached_property
    def _model_groups(self) -> list[list[int]]:
        return _group_models(self.all_models)

    @property
    def all_models(self) -> list[TraitModel]:
        """The models of `models` and then of `raw_models`, in the order of the result columns."""
        return [*self.models.values(), *self.raw_models.values()]

    def build_tests(self, chrom: int, kernels: ScanKernels) -> list[AssociationTest]:
        """Return one test per group of models, for chromosome `chrom`, using `kernels`."""
        models = self.all_models
        return [
            self._build_test([models[index] for index in group], chrom, kernels)
            for group in self._model_groups
        ]

    def run_tests(
        self, tests: list[AssociationTest], variants: range, kernels: ScanKernels
    ) -> pd.DataFrame:
        """Return the rows of `variants`, from `tests` that were built with the same `kernels`."""
        blocks = iter_variant_calls(self.source, np.array(variants))
        estimates = self.estimate_effects(tests, blocks, kernels)
        with np.errstate(divide="ignore", invalid="ignore"):
            eaf = estimates["dosage_sum"] / (estimates["n"] * self.source.ploidy)
        is_reported = np.nan_to_num(compute_maf(eaf)) >= self.min_maf
        columns, raw_columns = self.find_result_columns()
        is_reported[:, list(raw_columns.values())] = False
        traits = np.zeros(eaf.shape[1], int)
        traits[list(columns.values())] = list(columns)
        row_indices, column_indices = np.nonzero(is_reported)
        rows = {
            "variant": variants.start + row_indices,
            "trait": traits[column_indices],
            "eaf": np.where(estimates["n"] < MIN_GROUP_SIZE, np.nan, eaf)[is_reported],
            "n": estimates["n"][is_reported].astype(np.int32),
            **{name: estimates[name][is_reported] for name in ("beta", "se", "neglog10p")},
            "reason": pd.Categorical.from_codes(estimates["reason"][is_reported], REASONS),
        }
        if raw_columns:
            raw_indices = np.array([raw_columns.get(trait, -1) for trait in traits])[column_indices]
            has_raw_effect = (raw_indices >= 0) & ~np.isnan(rows["beta"])
            for name in ("beta", "se"):
                raw_values: FloatArray = estimates[name][row_indices, raw_indices]
                rows[f"raw_{name}"] = np.where(has_raw_effect, raw_values, np.nan)
        return pd.DataFrame(rows, copy=False)

    def estimate_effects(
        self, tests: list[AssociationTest], blocks: Iterable[Calls], kernels: ScanKernels
    ) -> ChunkEstimates:
        """Apply `tests` to consecutive `blocks` of genotypes, which `kernels` loads."""
        retained_blocks = list(blocks) if self.residual_variances else []
        with np.errstate(divide="ignore", invalid="ignore"):
            estimates = ChunkEstimates(
                [
                    [result for test in tests for result in test(block)]
                    for block in kernels.load_blocks(retained_blocks or blocks)
                ]
            )
            columns, _ = self.find_result_columns()
            for trait_index, variances in self.residual_variances.items():
                estimates.correct_variances(columns[trait_index], variances, retained_blocks)
            for trait_index, cgf in self.residual_cgfs.items():
                estimates.correct_tails(columns[trait_index], cgf)
        return estimates

    def find_result_columns(self) -> tuple[dict[int, int], dict[int, int]]:
        """Return, by trait index, the column of `ChunkEstimates` for each model and raw model."""
        columns = np.argsort(np.concatenate(self._model_groups)).tolist()
        return (
            dict(zip(self.models, columns[: len(self.models)], strict=True)),
            dict(zip(self.raw_models, columns[len(self.models) :], strict=True)),
        )

    def _build_test(
        self, models: list[TraitModel], chrom: int, kernels: ScanKernels
    ) -> AssociationTest:
        first, source = models[0], self.source
        ancestry = AncestryAxes() if isinstance(first, IndependentModel) else self.ancestry
        compute_axes = partial(ancestry.compute_axes, chrom)
        if isinstance(first, RotatedModel):
            rotated_models = [model for model in models if isinstance(model, RotatedModel)]
            return ExactTest(first.decompose_kinship(chrom), rotated_models, compute_axes)
        if isinstance(first, IndependentModel) and not first.outcome.is_binary:
            return LinearTest(
                [model.build_null_model(chrom) for model in models], source.n_samples, kernels
            )
        return ScoreTest(
            first.build_null_model(chrom),
            compute_axes,
            source.n_samples,
            source.ploidy,
            self.min_maf,
            kernels,
        )


def are_independent(models: Iterable[TraitModel]) -> bool:
    """Return whether none of `models` has a random effect."""
    return all(isinstance(model, IndependentModel) for model in models)


def _group_models(models: list[TraitModel]) -> list[list[int]]:
    """Group the indices of models that can share one test."""
    groups: dict[object, list[int]] = {}
    for index, model in enumerate(models):
        key: object = index
        if isinstance(model, RotatedModel):
            key = "rotated", model.dense_kinship.samples.tobytes()
        elif isinstance(model, IndependentModel) and not model.outcome.is_binary:
            key = model.outcome.samples.tobytes()
        groups.setdefault(key, []).append(index)
    return list(groups.values())

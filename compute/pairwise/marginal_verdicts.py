"""The verdict on a variant with marginal epistasis: retests that remove each known artifact."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import encode_additive
from compute.pairwise.randomized_marginal import RandomizedMarginalTest
from compute.stats.covariates import residualize
from compute.stats.pvalues import neglog10p_to_z
from compute.stats.transforms import apply_inverse_normal_transform
from compute.terms.regression import ResidualizedTerm, extend_basis
from compute.verdicts.context import GenomeContext
from compute.verdicts.link import MIN_LINK_Z
from compute.verdicts.rules import (
    MIN_RETAINED_Z,
    SUPPORTED,
    VERDICT_BY_CHECK,
    RetestRule,
    ValidationCheck,
    ValidationThresholds,
    derive_verdict,
)
from compute.verdicts.study_wide import MAX_FDR, compute_q_values

MAX_LEAD_VARIANTS = 20
_MIN_LINKED_R2 = 0.1
_MAX_RESIDUAL_SDS = 3
_MAX_NEARBY_COMPONENTS = 60
_SAMPLES_PER_COMPONENT = 10
_MAX_NEARBY_CALLS = 50_000_000
_MIN_SCORE_R2 = 0.01  # a weaker polygenic score is mostly the error of its approximation
_MIN_CLASS_SIZE = 10  # a smaller genotype class keeps the pooled residual variance


def validate_marginal_findings(
    test: RandomizedMarginalTest,
    genome: GenomeContext,
    variants: IntArray,
    chroms: IntArray,
    threshold: float,
) -> pd.DataFrame:
    """Group significant variants by linkage disequilibrium (LD), and judge each group's lead.

    Args:
        test: The trait's test.
        genome: The study's genotypes, positions and GRM.
        variants: The indices of the significant variants, strongest first.
        chroms: The chromosome index of every variant.
        threshold: The scan's significance threshold, as -log10 p.

    Returns:
        One row for each variant that the first `MAX_LEAD_VARIANTS` leads tag, with `variant`, its
        `lead`, and the lead's `verdict` and `failed_check`, which is None if no check failed.
    """
    rows: list[tuple[int, int, str, str | None]] = []
    for _ in range(MAX_LEAD_VARIANTS):
        if not len(variants):
            break
        lead = int(variants[0])
        genotype = test.read_genotype(genome.source, lead)
        is_tagged = chroms[variants] == chroms[lead]
        is_tagged[is_tagged] = [
            np.corrcoef(genotype, test.read_genotype(genome.source, other))[0, 1] ** 2
            >= _MIN_LINKED_R2
            for other in variants[is_tagged]
        ]
        checks = _MarginalFinding(test, genome, lead, chroms[lead], genotype).run_checks(threshold)
        verdict = derive_verdict(checks)
        failed_check = None
        if verdict != SUPPORTED:
            by_severity = sorted(checks, key=lambda check: check.status != "failed")
            failed_check = next(check.name for check in by_severity if check.status != "passed")
        rows += [(variant, lead, verdict, failed_check) for variant in variants[is_tagged]]
        variants = variants[~is_tagged]
    return pd.DataFrame(rows, columns=["variant", "lead", "verdict", "failed_check"])


def control_marginal_fdr(tests: pd.DataFrame) -> pd.DataFrame:
    """Return `tests` with a `q_value` over all traits, and the verdicts of the check `study_wide`.

    Args:
        tests: Every test of a study, with `trait`, `variant`, `neglog10p`, `lead_variant`,
            `verdict` and `failed_check`.
    """
    is_eligible = (tests["verdict"] == SUPPORTED) & (tests["variant"] == tests["lead_variant"])
    leads, test_counts = tests[is_eligible], tests["trait"].value_counts()
    if leads.empty:
        return tests.assign(q_value=np.nan)
    corrected_p = leads["trait"].map(test_counts) * 10 ** -leads["neglog10p"]
    q_values = compute_q_values(corrected_p.to_numpy(), leads["trait"].tolist(), len(test_counts))
    keys = ["trait", "lead_variant"]
    judged = tests.merge(leads[keys].assign(q_value=q_values), how="left", on=keys)
    is_suggestive = judged["q_value"] > MAX_FDR
    return judged.assign(
        verdict=judged["verdict"].mask(is_suggestive, VERDICT_BY_CHECK["study_wide"]),
        failed_check=judged["failed_check"].mask(is_suggestive, "study_wide"),
    )


@dataclass(frozen=True)
class _MarginalFinding:
    """One lead variant, whose `genotype` is its centred dosages."""

    test: RandomizedMarginalTest
    genome: GenomeContext
    variant: int
    chrom: int
    genotype: FloatArray

    def run_checks(self, threshold: float) -> list[ValidationCheck]:
        """Return the checks up to the first failure."""
        carrier_count = int(len(self._classes) - np.bincount(self._classes).max())
        min_carriers = ValidationThresholds().min_carriers
        checks = [ValidationCheck.from_condition("carriers", carrier_count >= min_carriers)]
        required_z = float(neglog10p_to_z(threshold))
        rule = RetestRule(max(self._compute_deviate(None, None), required_z), required_z)
        for name, values, covariates in self._iter_retests():
            if checks[-1].status == "failed":
                break
            z = self._compute_deviate(values, covariates)
            # The score's error leaves part of a link's interaction, which can still be significant.
            if name == "link" and self._is_link_shown and z < MIN_RETAINED_Z * rule.original_z:
                checks.append(ValidationCheck(name, "failed"))
            else:
                checks.append(rule.judge_retest(name, z))
        return checks

    def _compute_deviate(self, values: FloatArray | None, covariates: FloatArray | None) -> float:
        """Return the z-score whose two-sided p-value is that of the retest."""
        z = self.test.compute_z(self.genotype, self.chrom, values=values, covariates=covariates)
        return float(neglog10p_to_z(self.test.compute_neglog10p(np.array([z]))[0]))

    def _iter_retests(self) -> Iterator[tuple[str, FloatArray | None, FloatArray | None]]:
        """Yield each check's name, and the trait values and further covariates of its retest."""
        outcome, genotype = self.test.model.null_model.outcome, self.genotype[:, None]
        residuals = residualize(outcome.values, self._basis)
        fitted, limit = outcome.values - residuals, _MAX_RESIDUAL_SDS * residuals.std()
        yield "outliers", fitted + residuals.clip(-limit, limit), None
        yield "additive", None, np.hstack([genotype**2, self._compute_nearby_components()])
        ancestry = self.genome.compute_ancestry_axes((self.variant,), outcome.samples)
        yield "relatedness", None, np.hstack([ancestry, genotype * ancestry])
        yield "covariates", None, genotype * outcome.basis
        yield "scale", apply_inverse_normal_transform(outcome.values), None
        yield "link", None, self._compute_link_terms(fitted)
        # A curved scale also makes variances unequal, so this check comes last.
        yield "variance", fitted + residuals / self._compute_relative_sds(residuals), None

    @cached_property
    def _classes(self) -> IntArray:
        """Each sample's rounded dosage, counted from the smallest."""
        return np.rint(self.genotype - self.genotype.min()).astype(np.int64)

    def _compute_relative_sds(self, residuals: FloatArray) -> FloatArray:
        """Return the SD of `residuals` in each sample's genotype class, relative to that in all.

        The polygenic score and its product with the variant are regressed out first, because a
        variant that amplifies only the other loci's effects also changes the total variance.
        """
        score = self._polygenic_score
        genetic_terms = np.column_stack([score, self.genotype * score])
        residuals = residualize(residuals, extend_basis(self._basis, genetic_terms))
        sizes = np.bincount(self._classes)
        variances = np.bincount(self._classes, residuals**2) / np.maximum(sizes, 1)
        ratios = np.where(sizes >= _MIN_CLASS_SIZE, variances / residuals.var(), 1)
        return np.sqrt(np.maximum(ratios, 1e-6))[self._classes]

    def _compute_nearby_components(self) -> FloatArray:
        """Return leading principal components of the nearby variants, to tag an untyped cause."""
        samples = self.test.grm.samples
        nearby = self.genome.find_nearby_variants((self.variant,))
        nearby = nearby[np.argsort(abs(nearby - self.variant))[: _MAX_NEARBY_CALLS // len(samples)]]
        genotypes = encode_additive(read_dosages(self.genome.source, nearby, samples))
        count = min(_MAX_NEARBY_COMPONENTS, len(samples) // _SAMPLES_PER_COMPONENT)
        return genotypes.T @ np.linalg.eigh(genotypes @ genotypes.T)[1][:, ::-1][:, :count]

    @cached_property
    def _basis(self) -> FloatArray:
        """An orthonormal basis of the covariates and the variant."""
        return extend_basis(self.test.model.null_model.outcome.basis, self.genotype[:, None])

    @cached_property
    def _polygenic_score(self) -> FloatArray:
        """The leave-one-out prediction given `_basis`, or zeros if its R² < `_MIN_SCORE_R2`."""
        residuals = residualize(self.test.model.null_model.outcome.values, self._basis)
        score = residualize(self.test.predict_leave_one_out(residuals), self._basis)
        return score * (score.var() >= _MIN_SCORE_R2 * residuals.var())

    @cached_property
    def _is_link_shown(self) -> bool:
        """Whether the trait curves along the polygenic score as the variant's interaction implies.

        A link with curvature c gives the score's square the coefficient c, and the score's product
        with the variant 2c times the variant's effect. The square is tested given that product.
        """
        outcome, score = self.test.model.null_model.outcome, self._polygenic_score
        basis, product = extend_basis(self._basis, score[:, None]), self.genotype * score
        try:
            interaction = ResidualizedTerm.from_predictor(basis, product)
            square = ResidualizedTerm.from_predictor(
                extend_basis(basis, product[:, None]), score**2
            )
            curvature_z = square.fit_robust(outcome.values).z
        except UntestableError:
            return False
        main_effect = self.genotype @ residualize(outcome.values, outcome.basis)
        expected_sign = np.sign(main_effect * (interaction.values @ outcome.values))
        return bool(expected_sign * curvature_z >= MIN_LINK_Z)

    def _compute_link_terms(self, fitted: FloatArray) -> FloatArray:
        """Return what a curved link adds to the `fitted` values plus the polygenic score."""
        prediction = fitted - fitted.mean() + self._polygenic_score
        terms = prediction[:, None] ** [2, 3]
        if self._is_link_shown:
            return np.column_stack([terms, self.genotype * self._polygenic_score])
        return terms

"""The checks of a candidate interaction, and the verdict that follows from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from compute.core.arrays import DosageArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import count_smallest_cell
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import MAX_DENSE_SAMPLES, WholeGenomeNullModel
from compute.stats.covariates import residualize
from compute.stats.pvalues import compute_bonferroni_threshold
from compute.terms.genotypic import has_separation
from compute.terms.regression import Effect
from compute.verdicts.context import GenomeContext, TraitContext, subset_outcome
from compute.verdicts.correlation import check_batch, check_linkage
from compute.verdicts.finding import Finding
from compute.verdicts.model import (
    Coefficients,
    InteractionModel,
    ProductModel,
    build_interaction_model,
    find_called_rows,
)
from compute.verdicts.patterns import name_patterns
from compute.verdicts.retests import CandidateRetests
from compute.verdicts.rules import (
    SUPPORTED,
    UNDERPOWERED,
    VERDICT_BY_CHECK,
    RetestRule,
    ValidationCheck,
    ValidationThresholds,
    derive_verdict,
    order_checks,
)
from compute.verdicts.study_wide import MAX_FDR

# The mixed model is refitted to the called samples if more than this proportion is missing, or if
# their residual variance differs from that of all samples by more than this proportion.
_MAX_IMPUTED_PROPORTION = 0.1
_MAX_VARIANCE_DIFFERENCE = 0.02
_BYTES_PER_SAMPLE = 20_000  # of one candidate's checks, mostly for the nearby variants
_VERDICTS_WITH_PATTERNS = (SUPPORTED, UNDERPOWERED, VERDICT_BY_CHECK["scale"])


@dataclass(frozen=True)
class ValidationResult:
    """The verdict on a candidate interaction, with the evidence for it.

    Attributes:
        checks: Every check, in order.
        n_samples: The number of samples with a call at every variant.
        effect: The interaction's effect under the mixed model. A genotypic one has only a p-value.
        unrelated_effect: Its effect if the samples are assumed unrelated.
        distance: Between its closest variants on one chromosome, in base pairs.
        df: Its degrees of freedom.
        is_risk_scale: Whether a binary trait's p-values and checks are on the risk scale, because
            of separation. Its coefficients are still log odds.
        is_rank_scale: Whether a skewed trait's estimates and checks are on its rescaled ranks,
            because the interaction is more significant there.
        patterns: The classical terms for a pair's genotype means, unless it is an artifact.
        coefficients: Every term of a product's model.
    """

    checks: list[ValidationCheck]
    n_samples: int
    effect: Effect = field(default_factory=Effect)
    unrelated_effect: Effect = field(default_factory=Effect)
    distance: float = np.nan
    df: int | None = None
    is_risk_scale: bool = False
    is_rank_scale: bool = False
    patterns: list[str] = field(default_factory=list)
    coefficients: Coefficients | None = None

    @property
    def verdict(self) -> str:
        """The verdict: "supported", "underpowered", or a value of `VERDICT_BY_CHECK`."""
        return derive_verdict(self.checks)

    def get_check(self, name: str) -> ValidationCheck:
        """Return the check `name`, which is a key of `VERDICT_BY_CHECK`."""
        return next(check for check in self.checks if check.name == name)

    def with_q_value(self, q_value: float) -> "ValidationResult":
        """Return a copy whose check `study_wide` judges `q_value`."""
        check = ValidationCheck.from_condition("study_wide", q_value <= MAX_FDR, q_value, MAX_FDR)
        return replace(self, checks=order_checks([*self.checks, check]))


class InteractionValidator:
    """Validates any number of one trait's candidate interactions."""

    def __init__(
        self,
        genome: GenomeContext,
        outcome: Outcome,
        thresholds: ValidationThresholds | None = None,
        credible_variants: Sequence[int] = (),
    ) -> None:
        """Prepare to validate a trait's candidates. Models are fitted on first use.

        Args:
            genome: The study's genotypes and sample structure.
            outcome: The trait. To validate on held-out samples, give an outcome with only those.
            thresholds: The thresholds of the checks.
            credible_variants: The indices of the trait's probable causal variants, the most
                probable first, on which the check `additive` conditions.
        """
        self._credible_variants = credible_variants
        self._trait = TraitContext(genome, outcome)
        self._thresholds = thresholds or ValidationThresholds()

    @property
    def mixed_model(self) -> WholeGenomeNullModel:
        """The trait's whole-genome null model."""
        return self._trait.mixed_model

    def __call__(self, candidate: Finding) -> ValidationResult:
        """Run every check on `candidate`, except `study_wide`, which needs the other traits."""
        trait = self._trait
        dosages = read_dosages(
            trait.genome.source, np.array(candidate.variants), trait.outcome.samples
        )
        try:
            return self._validate(candidate, dosages)
        except UntestableError:
            checks = order_checks([ValidationCheck("testable", "failed")])
            return ValidationResult(checks, len(find_called_rows(dosages)))

    def validate_candidates(self, candidates: Sequence[Finding]) -> Iterator[ValidationResult]:
        """Yield the result of each of `candidates`, which run in parallel on local threads."""
        yield from map(self, candidates[:1])  # which fits the shared models on every core
        n_samples = len(self._trait.outcome.samples)
        # A candidate can need its own dense GRM and factor, among its called samples.
        dense_bytes = 40 * n_samples**2 * (n_samples <= MAX_DENSE_SAMPLES)
        chunk_bytes = max(dense_bytes, _BYTES_PER_SAMPLE * n_samples)
        executor = self._trait.genome.null_fitter.runner.with_local_executor().executor
        yield from executor.map(self, candidates[1:], chunk_bytes=chunk_bytes)

    def _validate(self, candidate: Finding, dosages: DosageArray) -> ValidationResult:
        trait = self._trait
        is_separated = trait.outcome.is_binary and has_separation(dosages, trait.outcome.values)
        scales = [trait.risk_scale] if is_separated else filter(None, [trait, trait.rank_scale])
        imputed_model = max(
            (build_interaction_model(scale, candidate, dosages) for scale in scales),
            key=lambda model: model.best_effect.neglog10p,
        )
        model = _restrict_to_called_samples(imputed_model)
        checks = self._run_checks(model, imputed_model)
        linkage, distance = check_linkage(model, self._thresholds)
        checks = order_checks([*checks, linkage])
        checks = _withhold_judgements(checks)
        result = ValidationResult(
            checks,
            len(model.called_rows),
            model.mixed_effect,
            model.unrelated_effect,
            distance,
            model.df,
            is_separated,
            model.trait.measured_values is not None,
        )
        if len(dosages) == 2 and result.verdict in _VERDICTS_WITH_PATTERNS:
            result = replace(result, patterns=_name_model_patterns(model))
        if is_separated:
            return _add_log_odds_coefficients(result, trait, candidate, dosages)
        if isinstance(model, ProductModel):
            return replace(result, coefficients=model.fit_coefficients())
        return result

    def _run_checks(
        self, model: InteractionModel, imputed_model: InteractionModel
    ) -> list[ValidationCheck]:
        """Return the checks of `model`, which is `imputed_model` without missing calls."""
        candidate, best = model.finding, model.best_effect
        threshold = compute_bonferroni_threshold(candidate.n_tests)
        neglog10p = best.neglog10p
        if neglog10p < threshold <= imputed_model.mixed_effect.neglog10p:
            neglog10p = imputed_model.mixed_effect.neglog10p  # `missing_calls` will fail
        carriers = count_smallest_cell(model.dosages, candidate.coding)
        min_carriers = self._thresholds.min_carriers
        checks = [
            ValidationCheck("testable", "passed"),
            ValidationCheck.from_condition(
                "significance", neglog10p >= threshold, neglog10p, threshold
            ),
            ValidationCheck.from_condition(
                "carriers", carriers >= min_carriers, carriers, min_carriers
            ),
            check_batch(model),
            *CandidateRetests(model, self._credible_variants).run_retests(threshold),
        ]
        if candidate.expected_sign:
            z = candidate.expected_sign * best.z
            checks.append(ValidationCheck.from_condition("direction", z > 0, z, 0.0))
        if np.isnan(imputed_model.dosages).any():
            rule = RetestRule(model.convert_to_z(neglog10p), model.convert_to_z(threshold))
            checks.append(rule.judge_retest("missing_calls", model.convert_to_z(best.neglog10p)))
        return checks


def _restrict_to_called_samples(model: InteractionModel) -> InteractionModel:
    """Return `model` refitted without the samples that lack a call, unless they are negligible."""
    trait, rows = model.trait, model.called_rows
    if not _has_informative_missing_calls(trait.outcome, rows):
        return model
    return build_interaction_model(
        trait.subset_samples(rows), model.finding, model.dosages[:, rows]
    )


def _has_informative_missing_calls(outcome: Outcome, called_rows: IntArray) -> bool:
    squares = residualize(outcome.values, outcome.basis) ** 2
    return bool(
        len(called_rows) < (1 - _MAX_IMPUTED_PROPORTION) * len(squares)
        or abs(squares[called_rows].mean() / squares.mean() - 1) > _MAX_VARIANCE_DIFFERENCE
    )


def _withhold_judgements(checks: list[ValidationCheck]) -> list[ValidationCheck]:
    """Keep only the numbers of the checks after one that shows a candidate not to be significant.

    A retest cannot refute what was never significant, and would only repeat that failure.
    """
    for index, check in enumerate(checks):
        if check.name in ("significance", "missing_calls") and check.status == "failed":
            return checks[: index + 1] + [
                later
                if later.status == "skipped"
                else replace(later, status="reported", needed=None)
                for later in checks[index + 1 :]
            ]
    return checks


def _name_model_patterns(model: InteractionModel) -> list[str]:
    rows = model.called_rows
    outcome = subset_outcome(model.trait.outcome, rows)
    return name_patterns(model.dosages[:, rows], outcome.values, outcome.basis)


def _add_log_odds_coefficients(
    result: ValidationResult, trait: TraitContext, candidate: Finding, dosages: DosageArray
) -> ValidationResult:
    """Replace the risk differences in `result` by log odds, which other studies can pool."""
    neglog10p = result.effect.neglog10p
    result = replace(result, effect=Effect(neglog10p=neglog10p))
    if candidate.is_genotypic:
        return result
    model = ProductModel(trait, candidate, dosages)
    try:
        effect = replace(model.mixed_effect, neglog10p=neglog10p)
    except UntestableError:
        return result
    return replace(result, effect=effect, coefficients=model.fit_coefficients())

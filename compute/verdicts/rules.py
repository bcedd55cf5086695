"""The rules that turn test statistics into check results, and check results into a verdict."""

from dataclasses import dataclass
from typing import Literal

from compute.stats.pvalues import neglog10p_to_z

SUPPORTED = "supported"
UNDERPOWERED = "underpowered"
# Each check, in order, and the verdict if it is the first to fail.
VERDICT_BY_CHECK = {
    "testable": "not_testable",
    "significance": "not_significant",
    "direction": "opposite_direction",
    "carriers": "too_few_carriers",
    "missing_calls": "missing_call_artefact",
    "outliers": "outlier_driven",
    "linkage": "explained_by_additive",
    "additive": "explained_by_additive",
    "relatedness": "confounded",
    "covariates": "confounded",
    "batch": "confounded",
    "variance": "unequal_variance",
    "scale": "scale_dependent",
    "link": "scale_dependent",
    "study_wide": "suggestive",
}
# A retest that retains this proportion of a candidate's z-score has not explained the candidate.
MIN_RETAINED_Z = 0.85
# The same for a retest that weakens a real effect too, such as one without influential samples.
MIN_RETAINED_Z_IF_CONSERVATIVE = 0.75

CheckStatus = Literal["passed", "failed", "narrow", "reported", "skipped"]


@dataclass(frozen=True)
class ValidationThresholds:
    """The configurable thresholds of the checks.

    Attributes:
        min_carriers: The fewest samples in the rarest genotype combination.
        min_distance: The least distance between two variants on one chromosome, in base pairs.
        max_r2: The LD r² between two variants at which they count as linked.
    """

    min_carriers: int = 10
    min_distance: float = 1e6
    max_r2: float = 0.1


@dataclass(frozen=True)
class ValidationCheck:
    """The result of one check. The field names are published as columns.

    Attributes:
        name: A key of `VERDICT_BY_CHECK`.
        status: "narrow" means that a retest kept most of the effect, but missed the threshold.
            "reported" means that the candidate is not significant, so nothing was judged.
        value: The statistic.
        needed: The threshold that the statistic was compared with.
        evidence: A z-score for the artifact itself, in a check that applies only if it is shown.
    """

    name: str
    status: CheckStatus
    value: float | None = None
    needed: float | None = None
    evidence: float | None = None

    @classmethod
    def from_condition(
        cls, name: str, passed: bool, value: float | None = None, needed: float | None = None
    ) -> "ValidationCheck":
        """Record the check `name` as passed or failed, with its `value` and threshold `needed`."""
        return cls(name, "passed" if passed else "failed", value, needed)

    @classmethod
    def from_retest(
        cls, name: str, z: float, original_z: float, threshold: float
    ) -> "ValidationCheck":
        """Record the retest of a candidate with one degree of freedom.

        Args:
            name: The check's name.
            z: The retest's z-score, positive if its sign agrees with the candidate's.
            original_z: The candidate's absolute z-score.
            threshold: The search's significance threshold, as -log10 p.
        """
        return RetestRule(original_z, float(neglog10p_to_z(threshold))).judge_retest(name, z)


@dataclass(frozen=True)
class RetestRule:
    """What the retests of one candidate must reach.

    Attributes:
        original_z: The candidate's absolute z-score.
        required_z: The z-score at the search's significance threshold.
    """

    original_z: float
    required_z: float

    def judge_retest(
        self, name: str, z: float, *, is_conservative: bool = False
    ) -> ValidationCheck:
        """Record the result of retesting the candidate under another model.

        A retest must also reach the search's threshold: only then does one valid test among them
        bound the false positive rate.

        Args:
            name: The check's name.
            z: The retest's z-score, positive if its sign agrees with the candidate's.
            is_conservative: Whether the retest also passes by retaining most of `original_z`.
        """
        required_z = self.required_z
        if is_conservative:
            required_z = min(required_z, MIN_RETAINED_Z_IF_CONSERVATIVE * self.original_z)
        elif MIN_RETAINED_Z * self.original_z <= z < required_z <= self.original_z:
            return ValidationCheck(name, "narrow", z, required_z)
        return ValidationCheck.from_condition(name, z >= required_z, z, required_z)


def derive_verdict(checks: list[ValidationCheck]) -> str:
    """Return the verdict of the first failure in `checks`, in the order of `VERDICT_BY_CHECK`.

    With no failure, it is "underpowered" if a retest narrowly missed the threshold, and otherwise
    "supported".
    """
    statuses = {check.name: check.status for check in checks}
    for name, failure_verdict in VERDICT_BY_CHECK.items():
        if statuses.get(name) == "failed":
            return failure_verdict
    return UNDERPOWERED if "narrow" in statuses.values() else SUPPORTED


def order_checks(checks: list[ValidationCheck]) -> list[ValidationCheck]:
    """Return every check in the standard order, with those absent from `checks` as skipped.

    Of two checks with one name, the later is kept.
    """
    by_name = {check.name: check for check in checks}
    return [by_name.get(name, ValidationCheck(name, "skipped")) for name in VERDICT_BY_CHECK]

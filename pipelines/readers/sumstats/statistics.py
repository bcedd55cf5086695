"""Conversion of imported effects and p-values to beta, standard error (SE) and -log10 p."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, FloatArray
from compute.stats.pvalues import LN10, Z95, z_to_neglog10p
from pipelines.readers.sumstats.outcomes import RowOutcomes

NUMERIC_ROLES = (
    *("eaf", "alt_freq", "allele_count", "n", "n_cases", "n_controls", "beta", "odds_ratio", "se"),
    *("ci_low", "ci_high", "z", "score", "score_sd", "p", "neglog10p", "log10p", "ln_p"),
)
UNDERFLOW_NEGLOG10P = 323.3  # of the smallest float: the lower bound that a printed 0 implies
MAX_SAMPLE_SIZE = 1e9
FAILED_TEST_REASON = "its test failed, so the program gave no p-value"

P_VALUE_ROLES = {"p", "neglog10p", "log10p", "ln_p"}
_SCIENTIFIC_NOTATION = r"^(?P<mantissa>\d*[.,]?\d+|\d+[.,])[eE](?P<exponent>-\d{1,15})$"


class NumericColumns(dict[str, FloatArray]):
    """A batch's numbers by role, each of shape (n_rows,). A role that is absent reads as NaN."""

    def __init__(self, row_count: int) -> None:
        """Start with no roles, for a batch of `row_count` rows."""
        self._all_missing = np.full(row_count, np.nan)

    def __missing__(self, role: str) -> FloatArray:
        return self._all_missing

    def filter_rows(self, mask: BoolArray) -> "NumericColumns":
        """Return the rows for which `mask`, of shape (n_rows,), is true."""
        filtered = NumericColumns(int(mask.sum()))
        filtered.update({role: values[mask] for role, values in self.items()})
        return filtered


def standardize_statistics(
    columns: NumericColumns, p_text: pa.Array | None, outcomes: RowOutcomes, *, withholds_p: bool
) -> dict[str, np.ndarray]:
    """Derive the standard statistics from those that a file has, and reject impossible rows.

    Args:
        columns: The file's numbers.
        p_text: The p-values as text, from which values below the range of a float are recovered.
        outcomes: Updated with the rejected and repaired rows.
        withholds_p: Whether a missing p-value marks a failed test, whose effect is unreliable.

    Returns:
        Arrays of shape (n_rows,): `beta`, `se`, `z` (NaN where there is a beta), `neglog10p`,
        `eaf`, `n`, and `is_underflow`, which marks a p-value of 0 that could not be recovered.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        beta = _fill_missing(columns["beta"], lambda: np.log(columns["odds_ratio"]))
        se = _fill_missing(columns["se"], lambda: _derive_standard_errors(columns, beta))
        # A stated SE that is not positive is kept here, so that its row is rejected below.
        se = np.where(np.isfinite(se) & ((se > 0) | (columns["se"] <= 0)), se, np.nan)
        z = _fill_missing(beta / se, lambda: columns["z"])
        from_log_p = _fill_missing(columns["neglog10p"], lambda: -columns["log10p"])
        from_log_p = _fill_missing(from_log_p, lambda: -columns["ln_p"] / LN10)
        from_p = _compute_neglog10p(columns["p"], p_text)
        neglog10p = _fill_missing(from_log_p, lambda: from_p)
        n = _fill_missing(columns["n"], lambda: columns["n_cases"] + columns["n_controls"])
        eaf = _fill_missing(columns["eaf"], lambda: columns["allele_count"] / (2 * n))

        outcomes.reject_rows(
            "p is not between 0 and 1", (columns["p"] < 0) | (columns["p"] > 1) | (from_log_p < 0)
        )
        outcomes.reject_rows(
            "the odds ratio is not positive",
            np.isnan(columns["beta"]) & (columns["odds_ratio"] <= 0),
        )
        outcomes.reject_rows("the standard error is not positive", se <= 0)
        outcomes.reject_rows("the frequency is not between 0 and 1", (eaf < 0) | (eaf > 1))
        outcomes.reject_rows("the sample size is impossible", (n < 1) | (n > MAX_SAMPLE_SIZE))
        outcomes.reject_rows(
            "the statistics contradict each other",
            _find_contradictions(z, neglog10p, from_p, from_log_p),
        )

    if withholds_p and not P_VALUE_ROLES.isdisjoint(columns):
        outcomes.reject_rows(FAILED_TEST_REASON, np.isnan(neglog10p) & np.isfinite(z))
    neglog10p, is_underflow = _recover_p_values(neglog10p, z, outcomes)
    return {
        "beta": beta,
        "se": se,
        "z": np.where(np.isnan(beta), z, np.nan),
        "neglog10p": neglog10p + 0.0,  # converts -0.0 to 0.0
        "eaf": eaf,
        "n": np.rint(n),
        "is_underflow": is_underflow,
    }


def _fill_missing(values: FloatArray, compute_fallback: Callable[[], FloatArray]) -> FloatArray:
    """Replace NaN with a fallback, which is computed only if it is needed."""
    is_missing = np.isnan(values)
    return np.where(is_missing, compute_fallback(), values) if is_missing.any() else values


def _derive_standard_errors(columns: NumericColumns, beta: FloatArray) -> FloatArray:
    """Derive SEs from a 95% confidence interval if the file has one, or else from a score or z."""
    if "score" in columns and "score_sd" in columns:
        score, score_sd = columns["score"], columns["score_sd"]
        return np.where(score == 0, 1 / score_sd, beta * score_sd / score)
    if "ci_low" not in columns or "ci_high" not in columns:
        return beta / columns["z"]
    is_on_beta_scale = np.isnan(columns["odds_ratio"])
    lower, upper = (
        np.where(is_on_beta_scale, columns[role], np.log(columns[role]))
        for role in ("ci_low", "ci_high")
    )
    return (upper - lower) / (2 * Z95)


def _compute_neglog10p(p: FloatArray, p_text: pa.Array | None) -> FloatArray:
    """Return -log10 p. Near and below the range of a float, the exponent is read from the text."""
    neglog10p = -np.log10(p)
    is_tiny = p < 1e-300
    if p_text is not None and is_tiny.any():
        matches = pc.extract_regex(p_text.filter(is_tiny), _SCIENTIFIC_NOTATION)
        mantissa, exponent = (
            pc.replace_substring(pc.struct_field(matches, name), ",", ".")
            .cast(pa.float64())
            .to_numpy(zero_copy_only=False)
            for name in ("mantissa", "exponent")
        )
        neglog10p[is_tiny] = np.where(
            np.isnan(exponent), neglog10p[is_tiny], -np.log10(mantissa) - exponent
        )
    return neglog10p


def _find_contradictions(
    z: FloatArray, neglog10p: FloatArray, from_p: FloatArray, from_log_p: FloatArray
) -> BoolArray:
    """Mark rows whose p and log p columns disagree, or whose z is far too large for their p."""
    # Programs clip tiny p-values, so only larger ones can contradict the log p column.
    p_columns_disagree = (from_p < 30) & (np.abs(from_log_p - from_p) > 1 + 0.1 * from_p)
    implied_z = np.sqrt(2 * LN10 * neglog10p)  # slightly above the exact |z| of that p-value
    max_plausible_z = np.where(neglog10p < 4, 3 + 1.5 * implied_z, 100 * implied_z)
    return p_columns_disagree | (np.abs(z) > max_plausible_z)


def _recover_p_values(
    neglog10p: FloatArray, z: FloatArray, outcomes: RowOutcomes
) -> tuple[FloatArray, BoolArray]:
    """Recompute zero or missing p-values from z. Also mark the zeros that have no z."""
    is_unusable = ~np.isfinite(neglog10p)
    is_recovered = is_unusable & np.isfinite(z)
    is_underflow = np.isinf(neglog10p) & ~is_recovered
    neglog10p = np.where(is_underflow, UNDERFLOW_NEGLOG10P, neglog10p)
    neglog10p[is_recovered] = z_to_neglog10p(z[is_recovered])
    outcomes.reject_rows("there is no result", is_unusable & ~is_recovered & ~is_underflow)
    outcomes.record_repair(
        "had a p of 0 or none, which is computed from the effect and its error", is_recovered
    )
    outcomes.record_repair(
        "had a p of 0 that nothing recovers, and are marked `p_underflow`", is_underflow
    )
    return neglog10p, is_underflow

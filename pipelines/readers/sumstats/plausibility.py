"""Detection of mislabelled columns, such as odds ratios under BETA or -log10 p under P."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, FloatArray
from compute.stats.pvalues import LN10, neglog10p_to_z
from pipelines.readers.files import InputFile
from pipelines.readers.sumstats.statistics import P_VALUE_ROLES, NumericColumns

_MAX_MISFIT = np.log(1.5)  # between effect / SE and the z that p implies
_MAX_MODERATE_NEGLOG10P = 20  # Beyond it, tests other than Wald's differ much from effect / SE.


def require_plausible_columns(
    file: InputFile,
    columns: NumericColumns,
    statistics: dict[str, np.ndarray],
    labels: dict[str, str],
    *,
    is_beta_declared: bool,
) -> None:
    """Check that no column is mislabelled as a whole.

    Args:
        file: The file, for messages.
        columns: The numbers of its first rows.
        statistics: The result of `standardize_statistics` for the same rows.
        labels: Each role's name in the file.
        is_beta_declared: Whether the options name the column of `beta`, which settles a doubt.

    Raises:
        InterlociError: If a column seems to have another role, which the message names, or the
            p-values do not fit the effects.
    """

    def make_mislabelled_error(role: str, description: str, likely_role: str) -> Exception:
        return file.make_error(
            f"column `{labels[role]}` looks like {description}. If so, set "
            f"`columns: {{{likely_role}: {labels[role]}}}`."
        )

    with np.errstate(divide="ignore", invalid="ignore"):
        wald_z = statistics["beta"] / statistics["se"]
        # A p-value that was computed from the effect cannot confirm it.
        has_p_values = not P_VALUE_ROLES.isdisjoint(columns)
        stated_neglog10p = np.where(has_p_values, statistics["neglog10p"], np.nan)
        z_ratios = _compute_z_ratios(wald_z, statistics["neglog10p"], _MAX_MODERATE_NEGLOG10P)
        is_inconsistent = len(z_ratios) >= 3 and _compute_misfit(z_ratios) > _MAX_MISFIT
        resembles_odds_ratios = _resembles_odds_ratios(
            columns["beta"], statistics["se"], stated_neglog10p, is_declared=is_beta_declared
        )
        log_p_role = next((role for role in ("log10p", "ln_p") if role in columns), None)
        likely_log_role = _infer_logarithm(columns[log_p_role or "p"], wald_z)

    p_above_one = _compute_fraction(columns["p"], lambda p: p > 1)
    p_negative = _compute_fraction(columns["p"], _is_negative)
    if p_above_one > 0.05 and p_negative <= 0.05:
        raise make_mislabelled_error("p", "-log10 p", "neglog10p")
    if p_negative > 0.9 and likely_log_role is None:
        raise file.make_error(
            f"column `{labels['p']}` holds a logarithm of p. Set `columns: {{log10p: "
            f"{labels['p']}}}` for base 10, or `columns: {{ln_p: {labels['p']}}}` for base e."
        )
    if likely_log_role and likely_log_role != log_p_role and (log_p_role or p_negative > 0.9):
        description = "ln p" if likely_log_role == "ln_p" else "log10 p"
        raise make_mislabelled_error(log_p_role or "p", description, likely_log_role)
    if _compute_fraction(columns["neglog10p"], _is_negative) > 0.5:
        raise make_mislabelled_error("neglog10p", "log10 p", "log10p")

    if resembles_odds_ratios:
        label = labels["beta"]
        is_contradicted = has_p_values and not np.isnan(wald_z).all()
        remedy = "" if is_contradicted else f" If not, set `columns: {{beta: {label}}}`."
        raise file.make_error(
            f"column `{label}` looks like odds ratios. If so, set `columns: {{odds_ratio: "
            f"{label}}}`." + remedy
        )
    if _compute_fraction(columns["odds_ratio"], _is_negative) > 0.1:
        raise make_mislabelled_error("odds_ratio", "log odds", "beta")

    if _compute_fraction(columns["se"], lambda se: se <= 0) > 0.5:
        raise file.make_error(
            f"column `{labels['se']}` is mostly 0 or negative, so it holds no standard errors."
        )
    if is_inconsistent:
        raise file.make_error(
            "its p-values do not fit its effects: effect / SE is typically "
            f"{np.median(z_ratios):.2g} times what p implies. Check which column is which, and "
            "name them under `columns`."
        )


def require_no_thousands_points(
    file: InputFile, cells: dict[str, pa.Array], labels: dict[str, str]
) -> None:
    """Check that no column of positions or counts is written like `100.000`, which parses as 100.

    Args:
        file: The file. Its `decimal` option settles the question.
        cells: The text of its first rows, by role.
        labels: Each role's name in the file.
    """
    for role in ("pos", "n", "n_cases", "n_controls"):
        if file.options.decimal or role not in cells or role not in labels:
            continue
        has_groups = pc.match_substring_regex(cells[role], r"^\d{1,3}(\.\d{3})+$")
        if pc.mean(has_groups).as_py() > 0.5:
            raise file.make_error(
                f"column `{labels[role]}` has points that could mark thousands, as in `100.000`. "
                'Save it without them; or, if they mark decimals, set `decimal: "."`.'
            )


def _is_negative(values: FloatArray) -> BoolArray:
    return values < 0


def _compute_fraction(values: FloatArray, predicate: Callable[[FloatArray], BoolArray]) -> float:
    """Return the fraction of non-missing values that satisfy `predicate`, or 0 if there is none."""
    values = values[~np.isnan(values)]
    return float(predicate(values).mean()) if len(values) else 0.0


def _compute_z_ratios(z: FloatArray, neglog10p: FloatArray, max_neglog10p: float) -> FloatArray:
    """Return |z| over the |z| that p implies, for the rows with p < 0.5 up to `max_neglog10p`."""
    is_usable = np.isfinite(z) & (neglog10p > 0.3) & (neglog10p < max_neglog10p)
    return np.abs(z)[is_usable] / neglog10p_to_z(neglog10p[is_usable])


def _compute_misfit(z_ratios: FloatArray) -> float:
    """Return the median absolute log ratio, or NaN if there are no ratios."""
    return float(np.median(np.abs(np.log(z_ratios)))) if len(z_ratios) else np.nan


def _infer_logarithm(log_p: FloatArray, z: FloatArray) -> str | None:
    """Return `log10p` or `ln_p` if that reading of `log_p` fits `z` far better than the other."""
    base_10, base_e = (
        _compute_misfit(_compute_z_ratios(z, -log_p / scale, np.inf)) for scale in (1, LN10)
    )
    if base_10 < base_e / 4:
        return "log10p"
    return "ln_p" if base_e < base_10 / 4 else None


def _resembles_odds_ratios(
    beta: FloatArray, se: FloatArray, neglog10p: FloatArray, *, is_declared: bool
) -> bool:
    """Return whether positive effects fit their p-values only as odds ratios, or cluster near 1."""
    values = beta[~np.isnan(beta)]
    if not len(values) or (values <= 0).any():
        return False
    as_beta, as_odds_ratio = (
        _compute_misfit(_compute_z_ratios(effect / se, neglog10p, np.inf))
        for effect in (beta, np.log(beta))
    )
    if not np.isnan(as_beta):
        return as_beta > _MAX_MISFIT and as_odds_ratio < as_beta / 2
    return not is_declared and len(values) >= 3 and 0.8 < float(np.median(values)) < 1.25

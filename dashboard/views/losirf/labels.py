"""Add display columns to lo-siRF's tables."""

import pandas as pd


def add_signed_loci(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `signed_loci`, with labels such as `TTN (+) × CCDC141 (−)`.

    Args:
        rows: A table with the list columns `loci` and `signs`.
    """
    labels = list(map(_format_signed_loci, rows["loci"], rows["signs"]))
    return rows.assign(signed_loci=pd.Series(labels, rows.index, "str"))


def _format_signed_loci(loci: list[str], signs: list[str]) -> str:
    return " × ".join(
        f"{locus} ({sign.replace('-', '−')})" for locus, sign in zip(loci, signs, strict=True)
    )


def add_group_labels(rows: pd.DataFrame, trait: pd.Series) -> pd.DataFrame:
    """Add the column `groups`, which names the compared samples, such as `20% tails`.

    Args:
        rows: A table with the binarisation `threshold`.
        trait: A row of `TRAITS`. A binary trait uses all samples.
    """
    if trait["kind"] == "binary":
        return rows.assign(groups="all samples")
    return rows.assign(groups=rows["threshold"].map(lambda fraction: f"{100 * fraction:g}% tails"))


def join_p_values(rows: pd.DataFrame, tests: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Add `signed_loci` and one column of p-values per binarisation threshold.

    Args:
        rows: Ranked loci or sets, with the list columns `loci` and `signs`.
        tests: Rows of `losirf_tests`, with `signed_loci` and `groups`.

    Returns:
        The joined table, and the names of its p-value columns.
    """
    p_values = tests.pivot(index="signed_loci", columns="groups", values="p")
    p_values.columns = "p, " + p_values.columns.str.removesuffix(" tails")
    return add_signed_loci(rows).join(p_values, on="signed_loci"), list(p_values)

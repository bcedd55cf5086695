"""The statements that accompany a figure or table whose results are stale or failed a check."""

from collections import defaultdict
from collections.abc import Collection

import pandas as pd

from dashboard.core.advice import remove_advice
from dashboard.core.formatting import format_list, format_timestamp
from dashboard.core.registry import get_analysis_title
from dashboard.report.selection import Selection
from warehouse.queries.cross_study import NON_FRESH_COMPARISONS
from warehouse.queries.gwas import INFLATED_SCANS
from warehouse.queries.notices import FAILED_CHECKS, INPUT_ANALYSES, STALE_ANALYSES
from warehouse.queries.report import REPLICATION_TEST_COUNTS
from warehouse.storage.snapshots import Snapshot

# The checks of these analyses concern single scans, which `INFLATED_SCANS` names.
_SCAN_ANALYSES = {"gwas", "sumstats"}


def list_result_cautions(selection: Selection, analyses: Collection[str]) -> list[str]:
    """Return what a reader must know about some results.

    Args:
        selection: The studies that were drawn, and the trait if the results are of only one.
        analyses: The analyses that the results rest on. `comparisons` stands for the cross-study
            comparisons.
    """
    stale = _select_rows(selection, STALE_ANALYSES, analyses)
    cautions = [
        f"Stale: these results{_format_study(selection, rows.iloc[0])}, from "
        f"{format_timestamp(rows['refreshed_at'].min())}, are of earlier inputs."
        for _, rows in stale.groupby("study")
    ]
    if "comparisons" in analyses:
        comparisons = selection.query(NON_FRESH_COMPARISONS)
        if not comparisons.empty:
            names = format_list(comparisons["name"])
            cautions.append(f"These comparisons of studies are stale or failed: {names}.")
    if selection.study:
        failed = _select_rows(selection, FAILED_CHECKS, analyses)
        is_inflation = failed["analysis"].isin(_SCAN_ANALYSES) & (failed["name"] == "inflation")
        # lo-siRF draws no result of a trait that fails this check, which counts all traits.
        is_of_other_trait = (failed["name"] == "prediction") & bool(selection.trait)
        failed = failed[~is_inflation & ~is_of_other_trait]
        cautions += [_describe_check(selection, row) for _, row in failed.iterrows()]
    if _SCAN_ANALYSES.intersection(analyses):
        cautions += _describe_inflation(selection)
    return cautions


def list_input_cautions(selection: Selection) -> list[str]:
    """Return the failed checks of the genotypes and samples of the studies of `selection`."""
    failed = _select_rows(selection, FAILED_CHECKS, INPUT_ANALYSES)
    return [_describe_check(selection, row) for _, row in failed.iterrows()]


def _select_rows(selection: Selection, sql: str, analyses: Collection[str]) -> pd.DataFrame:
    """Return the rows of `sql` for `analyses` in the selected studies, which by default are all."""
    rows = selection.query(sql)
    if selection.study:
        rows = rows[rows["study"].isin([study for study, _ in selection.list_subjects()])]
    return rows[rows["analysis"].isin(analyses)]


def _format_study(selection: Selection, row: pd.Series) -> str:
    return "" if row["study"] == selection.study else f" of {row['title']}"


def _describe_check(selection: Selection, check: pd.Series) -> str:
    return f"A check{_format_study(selection, check)} failed: {remove_advice(check['detail'])}"


def _describe_inflation(selection: Selection) -> list[str]:
    subjects = selection.list_subjects()
    names = [
        f"{scan['trait']}{_format_study(selection, scan)} (λ {scan['inflation']:.2f})"
        for _, scan in selection.query(INFLATED_SCANS).iterrows()
        if not subjects.isdisjoint({(scan["study"], scan["trait"]), (scan["study"], "")})
    ]
    if not names:
        return []
    return [
        f"The inflation check failed for {format_list(pd.Series(names))}. Polygenicity can cause "
        "that, but so can confounding and genotyping artefacts."
    ]


def describe_withheld_results(snapshot: Snapshot, shareable: Snapshot) -> dict[str, list[str]]:
    """Return, by study, the kinds of result that are left out because of another study's `access`.

    The statements give neither that study's name nor any outcome.

    Args:
        snapshot: The results that the author of a report or figure may see.
        shareable: The result of `hide_restricted_studies` for `snapshot`.
    """
    statements: dict[str, list[str]] = defaultdict(list)
    if shareable == snapshot:
        return statements
    published_states = snapshot.read_manifest().studies
    all_counts, shareable_counts = map(_count_replication_tests, (snapshot, shareable))
    for study, states in shareable.read_manifest().studies.items():
        if withheld := published_states[study].keys() - states.keys():
            names = ", ".join(sorted(set(map(get_analysis_title, withheld))))
            statements[study].append(
                f"These analyses rest on a study with restricted access, and are left out: {names}."
            )
        if all_counts.get(study, 0) > shareable_counts.get(study, 0):
            statements[study].append(
                "Tests in a study with restricted access are left out, so an interaction may "
                "have replicated there, or failed to."
            )
    return statements


def _count_replication_tests(snapshot: Snapshot) -> dict[str, int]:
    with snapshot.connect() as connection:
        return dict(connection.sql(REPLICATION_TEST_COUNTS).fetchall())

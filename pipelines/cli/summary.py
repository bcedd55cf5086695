"""The summary of findings with which `interloci refresh` ends."""

from collections.abc import Collection

import pandas as pd
from rich.console import Console

from dashboard.report.findings import (
    STATUS_DESCRIPTIONS,
    describe_finding,
    list_finding_notes,
    summarize_findings,
)
from pipelines.cli.terminal import format_text
from warehouse.common.errors import InterlociError
from warehouse.findings import read_findings
from warehouse.storage.snapshots import Snapshot

_MAX_LISTED_FINDINGS = 8


def print_findings(
    console: Console, snapshot: Snapshot, studies: Collection[str], *, has_computed: bool
) -> None:
    """Print the counts of findings, and the strongest of them, with new ones first.

    Args:
        console: The terminal.
        snapshot: The published results.
        studies: The keys of the studies to summarise. New findings of any study are included,
            since refreshing one study can replicate another's interaction.
        has_computed: Whether this refresh ran any analysis. If not, nothing is new.
    """
    try:
        findings = read_findings(snapshot)
    except InterlociError as error:
        console.print(format_text(f"Findings are not listed. {error}", "yellow"))
        return
    findings["is_new"] &= has_computed
    findings = findings[findings["study"].isin(studies) | findings["is_new"]]
    console.print(format_text("Findings: ", "bold") + format_text(summarize_findings(findings)))
    if findings.empty:
        return
    new_findings = findings[findings["is_new"]]
    new_summary = "nothing" if new_findings.empty else summarize_findings(new_findings)
    console.print(format_text("New in this refresh: ", "bold") + format_text(new_summary))
    ordered = findings.sort_values("is_new", ascending=False, kind="stable")
    listed = ordered.head(_MAX_LISTED_FINDINGS)
    for _, finding in listed.assign(notes=list_finding_notes(listed)).iterrows():
        console.print(format_text(_format_finding_line(finding)))
    if len(findings) > _MAX_LISTED_FINDINGS:
        omitted_count = len(findings) - _MAX_LISTED_FINDINGS
        console.print(format_text(f"  `interloci dashboard` shows {omitted_count:,} more."))


def _format_finding_line(finding: pd.Series) -> str:
    status = STATUS_DESCRIPTIONS[finding["status"]].label
    line = f"  {status + ':':<12} {finding['study']}, {describe_finding(finding)}"
    return line if pd.isna(finding["notes"]) else f"{line} ({finding['notes']})"

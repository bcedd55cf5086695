"""The findings of every study or of one, and the button that downloads their report."""

from functools import partial

import pandas as pd
import streamlit as st

from dashboard.components.downloads import format_file_stem
from dashboard.components.headers import get_study_titles
from dashboard.components.status import render_comparison_state
from dashboard.components.tables import select_table_row
from dashboard.core.data import MAX_OPEN_SNAPSHOTS, get_snapshot, run_lookup_query
from dashboard.core.formatting import escape_markdown
from dashboard.core.navigation import get_page_state, switch_page
from dashboard.core.sources import list_tables
from dashboard.core.specs import PageLink
from dashboard.report.findings import FINDING_COLUMNS, FINDINGS_CAPTION, label_findings
from warehouse.findings import read_findings
from warehouse.queries.findings import FINDINGS
from warehouse.queries.studies import STUDIES
from warehouse.storage.snapshots import Snapshot

_MAX_LISTED_FINDINGS = 1000
_MAX_UNSCROLLED_ROWS = 10
_TABLE_HEIGHT_PIXELS = 388
# By kind of finding, its page and the query parameter that selects its scan.
_CONTEXT_PAGES = {
    "gxe": ("gxe", "exposure"),
    "stratum_difference": ("strata", "stratum"),
    "vqtl": ("vqtl", None),
}


@st.cache_resource(max_entries=MAX_OPEN_SNAPSHOTS, show_spinner=False, hash_funcs={Snapshot: repr})
def _load_findings(snapshot: Snapshot) -> pd.DataFrame:
    return label_findings(read_findings(snapshot), run_lookup_query(STUDIES))


def get_findings() -> pd.DataFrame:
    """Return the findings that the viewer may see, as `label_findings` labels them."""
    get_page_state().sources.tables.update(list_tables(FINDINGS))
    return _load_findings(get_snapshot()).copy(deep=False)


def build_finding_link(finding: pd.Series) -> PageLink:
    """Return the link to the evidence for `finding`, a row of `get_findings`."""
    selection = {"study": finding["study"], "trait": finding["trait"]}
    if finding["kind"] == "interaction":
        identifier = {"id": finding["target"]} if pd.isna(finding["cell_line"]) else {}
        return PageLink("pair", {"pair": finding["pair"]} | identifier)
    if finding["kind"] == "eqtl":
        return PageLink("eqtl", {"study": finding["study"], "gene": finding["target"]})
    if finding["kind"] == "coordinated":
        return PageLink("coordinated", selection)
    if finding["kind"] in _CONTEXT_PAGES:
        url_path, term_parameter = _CONTEXT_PAGES[finding["kind"]]
        term = {term_parameter: finding["term"]} if term_parameter else {}
        return PageLink(url_path, selection | term | {"lead": finding["target"]})
    return PageLink("region", selection | {"variant": finding["target"]})


def render_findings_table(findings: pd.DataFrame, study: str | None = None) -> None:
    """Render a table in which a click opens a finding's evidence.

    Args:
        findings: Rows of `get_findings`, in the order to show.
        study: The key of their study, if the page is about one.
    """
    render_comparison_state("replication")
    columns = [column for column in FINDING_COLUMNS if column != "title" or not study]
    rows = findings[["study", *columns]]
    rows.attrs = {"sql": FINDINGS, "study": study}
    height = "auto" if len(rows) <= _MAX_UNSCROLLED_ROWS else _TABLE_HEIGHT_PIXELS
    selected = select_table_row(
        rows, columns, key="findings", max_rows=_MAX_LISTED_FINDINGS, height=height
    )
    if selected is not None:
        link = build_finding_link(findings.loc[selected.name])
        switch_page(link.url_path, **link.parameters)
    caption = f"Click a row for its evidence. {FINDINGS_CAPTION}"
    if len(rows) > _MAX_LISTED_FINDINGS:
        caption += f" The first {_MAX_LISTED_FINDINGS:,} are listed, and the download has them all."
    st.caption(caption)


def render_report_button(studies: list[str]) -> None:
    """Render a button that downloads a report of the pinned snapshot, so access by study applies.

    Args:
        studies: The keys of the studies to report.
    """
    snapshot = get_snapshot()
    label, name = f"Report of {len(studies):,} studies", "studies"
    if not snapshot.read_manifest().studies:  # An exported file has no parts to select from.
        label = "Report of every study in this file"
    elif len(studies) == 1:
        label, name = f"Report of {escape_markdown(get_study_titles()[studies[0]])}", studies[0]
    st.download_button(
        label,
        partial(_build_report, snapshot, studies),
        file_name=f"{format_file_stem(name, 'report')}.html",
        mime="application/octet-stream",  # so that no browser shows it in the dashboard's origin
        icon=":material/description:",
        help="One HTML file with findings, figures and methods. Anyone who has it can read it.",
        on_click="ignore",
    )


def _build_report(snapshot: Snapshot, studies: list[str]) -> bytes:
    from dashboard.report.document import build_report  # It imports every view's figures.

    return build_report(snapshot, studies)

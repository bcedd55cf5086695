"""The menu under every table and plot: its data, its SQL and the runs that produced it."""

import re
from dataclasses import replace
from functools import partial
from textwrap import dedent
from typing import Any

import pandas as pd
import pyarrow as pa
import streamlit as st

from dashboard.core.data import get_provenance, run_lookup_query
from dashboard.core.formatting import format_timestamp
from dashboard.core.genetic_maps import convert_genetic_positions
from dashboard.core.labels import SHARED_COLUMN_LABELS
from dashboard.core.navigation import get_page_state
from dashboard.core.registry import merge_column_labels
from dashboard.report.legends import build_legend
from warehouse.common.sql_text import quote_literal
from warehouse.export.downloads import serialize_table
from warehouse.export.excel import Legend
from warehouse.queries.studies import RUNS_BY_TABLE, STUDIES

_FORMAT_LABELS = {"csv": "CSV", "parquet": "Parquet", "xlsx": "Excel"}
_MAX_LISTED_RUNS = 6
_MAX_NAME_PART_LENGTH = 40
_SUBJECT_PARAMETERS = {"trait", "gene", "variant", "at", "pair", "line", "feature"}
_FILE_NAMES_BY_PAGE = {"trait": "gwas"}  # The default is the page's URL path.
_POSITION_COLUMNS = {"pos", "pos_a", "positions", "first_pos", "tss"}


def render_download_menu(rows: pd.DataFrame, name: str, *, is_plot: bool = False) -> None:
    """Render the "Data and SQL" popover.

    Args:
        rows: The data to download, derived from a result of `run_query`.
        name: What the rows are, for the file's name, which also gets the study and the trait.
        is_plot: Whether the menu is under a plot, whose SVG export it then mentions. A plot's
            genetic positions are converted to centimorgans here, and a table's by its caller.
    """
    state = get_page_state()
    state.download_menu_count += 1
    provenance = get_provenance(rows)
    if is_plot:
        rows = convert_genetic_positions(rows)
    key = f"data-{state.download_menu_count}"
    _render_popover(rows, provenance, key, build_file_stem(name, provenance), is_plot)


def build_file_stem(content: str, provenance: dict[str, Any]) -> str:
    """Return a download's name without an extension: its study, trait, page and content.

    Args:
        content: What the file holds, such as `loci`.
        provenance: The result of `get_provenance` for its rows.
    """
    state = get_page_state()
    subjects = [
        value
        for name, value in (st.query_params.to_dict() | state.selections).items()
        if name in _SUBJECT_PARAMETERS and (name != "trait" or _get_queried_trait(provenance))
    ]
    page_name = _FILE_NAMES_BY_PAGE.get(state.page.url_path, state.page.url_path)
    return format_file_stem(provenance["study"] or state.study or "", *subjects, page_name, content)


def format_file_stem(*parts: str) -> str:
    """Join the distinct `parts` of a file name, each shortened and without unsafe characters."""
    names = (re.sub(r"[^\w-]+", "_", part)[:_MAX_NAME_PART_LENGTH].strip("_") for part in parts)
    return "-".join(dict.fromkeys(filter(None, names)))


def _get_queried_trait(provenance: dict[str, Any]) -> str | None:
    """Return the page's trait if the query selects it. A page can also list every trait."""
    trait = get_page_state().selections.get("trait")
    return trait if trait and quote_literal(trait) in provenance["sql"] else None


@st.fragment
def _render_popover(
    rows: pd.DataFrame, provenance: dict[str, Any], key: str, file_stem: str, is_plot: bool
) -> None:
    popover = st.popover(
        "Data and SQL", icon=":material/download:", type="tertiary", key=key, on_change="rerun"
    )
    if not popover.open:
        return
    study, sql = provenance["study"], dedent(provenance["sql"]).strip()
    with popover:
        if study and _POSITION_COLUMNS.intersection(rows) and "build" not in rows:
            rows = rows.assign(build=run_lookup_query(STUDIES).set_index("study")["build"][study])
        source = "Transcribed from the papers."
        if not sql.startswith("FROM published"):
            source = _format_runs(_find_source_runs(rows, sql, study))
        legend = build_legend(
            rows,
            sql,
            study=study,
            trait=_get_queried_trait(provenance),
            labels=merge_column_labels(SHARED_COLUMN_LABELS, get_page_state().page.url_path),
            run_query=run_lookup_query,
        )
        legend = replace(legend, facts={**legend.facts, "Source": source, "SQL": sql})
        table = pa.Table.from_pandas(rows.infer_objects(), preserve_index=False)
        render_download_buttons(table, file_stem, key, legend)
        if is_plot:
            st.caption("The camera button above the plot saves it as SVG.")
        st.code(sql, language="sql", wrap_lines=True)
        st.text(source)


def render_download_buttons(table: pa.Table, name: str, key: str, legend: Legend) -> None:
    """Render one download button per file format.

    Args:
        table: The data to download.
        name: The file name without an extension, as from `format_file_stem`.
        key: The prefix of the widget keys.
        legend: The headers and the legend of the Excel file.
    """
    with st.container(horizontal=True):
        for extension, label in _FORMAT_LABELS.items():
            st.download_button(
                label,
                partial(serialize_table, table, extension, legend),
                file_name=f"{name}.{extension}",
                icon=":material/download:",
                on_click="ignore",
                key=f"{key}-{extension}",
            )


def _find_source_runs(rows: pd.DataFrame, sql: str, study: str | None) -> pd.DataFrame:
    """Return the runs that wrote the tables named in `sql`, for the studies in `rows`."""
    runs = run_lookup_query(RUNS_BY_TABLE)
    is_named = runs["table_name"].isin(set(re.findall(r"\w+", sql)))
    if is_named.any():
        runs = runs[is_named]
    if "run_id" in rows:
        runs = runs[runs["run_id"].isin(rows["run_id"])]
    studies = [study] if study else list(rows.get("study", ()))
    if studies:
        runs = runs[runs["study"].isin(studies) | runs["study"].isna()]
    return runs.drop_duplicates(["study", "analysis"])


def _format_runs(runs: pd.DataFrame) -> str:
    lines = []
    for run in runs.head(_MAX_LISTED_RUNS).itertuples():
        name = f"{run.analysis} of {run.study}" if pd.notna(run.study) else run.analysis
        refreshed_at = format_timestamp(run.refreshed_at)
        lines.append(f"{name}: run {run.run_id}, {refreshed_at}, Interloci {run.version}")
    if len(runs) > _MAX_LISTED_RUNS:
        lines.append(f"The table `runs` lists {len(runs) - _MAX_LISTED_RUNS:,} more.")
    return "\n".join(lines)

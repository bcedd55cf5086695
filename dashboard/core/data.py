"""Run cached queries against the one snapshot that a page is rendered from."""

import re
from typing import Any

import duckdb
import pandas as pd
import streamlit as st

from dashboard.core.page_state import get_page_state
from dashboard.core.viewer import get_viewer
from warehouse.access.restriction import restrict_snapshot
from warehouse.common.sql_text import quote_literal
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.queries.errors import translate_storage_errors
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import Workspace

QueryParameters = dict[str, str | int]
MAX_OPEN_SNAPSHOTS = 8  # Viewers with different access have different snapshots.


def pin_snapshot() -> None:
    """Fix the snapshot for this rerun, so that a refresh cannot change results within a page.

    This enforces access by study: the pinned snapshot holds only what the viewer may see.
    """
    st.session_state.pop("snapshot", None)  # After an error, the previous one must not be used.
    workspace = Workspace.open_from_environment()
    published = ensure_current_snapshot(workspace)
    st.session_state["snapshot"] = restrict_snapshot(workspace, published, get_viewer(workspace))


def has_snapshot() -> bool:
    """Return whether a snapshot has been pinned in this session."""
    return "snapshot" in st.session_state


def get_snapshot() -> Snapshot:
    """Return the pinned snapshot."""
    return st.session_state["snapshot"]


def run_query(sql: str, **parameters: str | int) -> pd.DataFrame:
    """Run a query for results against the pinned snapshot.

    The shell then marks the results if they are stale or failed a check.

    Args:
        sql: A query with `$name` placeholders.
        **parameters: The value of each placeholder.

    Returns:
        The result. Its `attrs` hold its provenance, which pandas propagates to derived frames:
        `sql`, with the values written in, and `study`, which is None for a cross-study query.

    Raises:
        InterlociError: If a stored file is missing or corrupt.
    """
    rows = run_lookup_query(sql, **parameters)
    st.session_state["latest_provenance"] = rows.attrs
    get_page_state().sources.record_query(sql, parameters, rows)
    return rows


def run_lookup_query(sql: str, **parameters: str | int) -> pd.DataFrame:
    """Run a query whose rows are not shown as results, such as a chooser's options.

    Args:
        sql: As for `run_query`.
        **parameters: As for `run_query`.
    """
    # pandas copies on write, so a shallow copy protects the cached frame.
    return _run_cached_query(get_snapshot(), sql, parameters).copy(deep=False)


def get_provenance(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the `sql` and `study` that a data frame came from.

    Args:
        rows: A result of `run_query`, or a frame derived from one. A frame that has lost its
            `attrs`, as in a merge, is attributed to the latest query.
    """
    return rows.attrs or st.session_state["latest_provenance"]


@st.cache_resource(max_entries=MAX_OPEN_SNAPSHOTS, show_spinner=False, hash_funcs={Snapshot: repr})
def _open_connection(snapshot: Snapshot) -> duckdb.DuckDBPyConnection:
    connection = snapshot.connect()
    connection.execute("SET GLOBAL parquet_metadata_cache = true")  # Stored files are immutable.
    return connection


@st.cache_resource(max_entries=500, show_spinner=False, hash_funcs={Snapshot: repr})
def _run_cached_query(snapshot: Snapshot, sql: str, parameters: QueryParameters) -> pd.DataFrame:
    displayed_sql = re.sub(r"\$(\w+)", lambda match: _format_literal(parameters[match[1]]), sql)
    with translate_storage_errors(), _open_connection(snapshot).cursor() as cursor:
        rows = cursor.sql(sql, params=parameters).to_arrow_table().to_pandas()
    rows.attrs = {"sql": displayed_sql, "study": parameters.get("study")}
    return rows


def _format_literal(value: str | int) -> str:
    return quote_literal(value) if isinstance(value, str) else str(value)

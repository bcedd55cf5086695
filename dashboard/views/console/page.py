"""The SQL page: read-only queries of the published results."""

import pyarrow as pa
import streamlit as st

from dashboard.components.downloads import render_download_buttons
from dashboard.components.headers import get_study_titles
from dashboard.components.status import format_owner_advice
from dashboard.components.text import render_callout, render_title
from dashboard.core.data import get_snapshot, run_lookup_query
from dashboard.core.navigation import get_page_state, select_option
from dashboard.core.sources import list_tables
from warehouse.common.errors import InterlociError
from warehouse.console.client import MAX_QUERY_CHARACTERS, ConsoleResult, run_console_query
from warehouse.export.downloads import deduplicate_names
from warehouse.export.legend import describe_query
from warehouse.queries.console import EXAMPLE_QUERIES, SCHEMA_COLUMNS
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import Workspace

_MAX_DISPLAYED_ROWS = 2000


def render_console_page() -> None:
    """Render the editor, the schema, and the result of the query in the parameter `q`."""
    limits = Workspace.open_from_environment().settings.console
    render_title(
        "SQL",
        f"Read-only DuckDB on every study's results, for up to {limits.seconds:g} seconds and "
        f"{limits.rows:,} rows. Individual-level data is not accessible.",
    )
    editor_column, schema_column = st.columns([5, 3], gap="large")
    with editor_column:
        sql = _render_editor()
    with schema_column:
        _render_schema()
    try:
        result = _run_cached_console_query(get_snapshot(), sql)
    except InterlociError as error:
        render_callout("The query did not run.", "", "bad")
        st.code(error.message, language=None, wrap_lines=True)
        return
    get_page_state().sources.tables.update(list_tables(sql))
    get_page_state().sources.studies.update(_list_result_studies(result))
    _render_result(result, sql)


def _list_result_studies(result: ConsoleResult) -> list[str]:
    """Return the studies in the result's column `study`. Without one, it may rest on any study."""
    studies = list(get_study_titles())
    if result.rows.column_names.count("study") != 1:
        return studies
    named_studies = set(map(str, result.rows["study"].to_pylist()))
    return [study for study in studies if study in named_studies]


def _render_editor() -> str:
    """Render the example selector and the editor, and return the last submitted query."""

    def load_example() -> None:
        st.query_params["q"] = EXAMPLE_QUERIES[st.session_state["example"]]
        st.session_state["example"] = st.session_state["loaded_sql"] = None

    def submit_query() -> None:
        st.query_params["q"] = st.session_state["sql"]

    st.selectbox(
        "Examples",
        list(EXAMPLE_QUERIES),
        index=None,
        key="example",
        placeholder="Start from an example",
        on_change=load_example,
    )
    sql = st.query_params.get("q") or next(iter(EXAMPLE_QUERIES.values()))
    # Text that is being typed survives every rerun that leaves the URL's query unchanged.
    if "sql" not in st.session_state or st.session_state.get("loaded_sql") != sql:
        st.session_state["sql"] = st.session_state["loaded_sql"] = sql
    with st.form("query", border=False):
        st.text_area("Query", key="sql", height=200, max_chars=MAX_QUERY_CHARACTERS)
        st.form_submit_button(
            "Run", type="primary", icon=":material/play_arrow:", on_click=submit_query
        )
    return sql


def _render_schema() -> None:
    all_columns = run_lookup_query(SCHEMA_COLUMNS)
    table_names = list(all_columns["table_name"].unique())
    table_name = select_option("table", "Schema", table_names, default="associations")
    columns = all_columns[all_columns["table_name"] == table_name]
    # The comments come from the schema modules, not from users, so Markdown is safe.
    with st.container(height=285):
        st.caption(columns["table_comment"].iloc[0])
        for column in columns.itertuples():
            st.markdown(
                f"**{column.column_name}** :gray[{column.data_type.lower()}]  \n"
                f":small[{column.comment}]"
            )


@st.cache_data(max_entries=8, ttl=600, show_spinner="Running…", hash_funcs={Snapshot: repr})
def _run_cached_console_query(snapshot: Snapshot, sql: str) -> ConsoleResult:
    return run_console_query(Workspace.open_from_environment(), snapshot, sql)


def _render_result(result: ConsoleResult, sql: str) -> None:
    rows = result.rows.rename_columns(deduplicate_names(result.rows.column_names))
    row_count = len(rows)
    if result.is_truncated:
        advice = format_owner_advice("`interloci sql` has no such limit.")
        message = f"The result is longer, so narrow the query.{advice}"
        render_callout(f"Truncated at {row_count:,} rows.", message, "warn")
    float_column = st.column_config.NumberColumn(format="%.6g")  # The default shows 1e-8 as 0.
    column_config = {
        field.name: float_column for field in rows.schema if pa.types.is_floating(field.type)
    }
    st.dataframe(
        rows[:_MAX_DISPLAYED_ROWS], column_config=column_config, hide_index=True, placeholder="NULL"
    )
    caption = "1 row" if row_count == 1 else f"{row_count:,} rows"
    if row_count > _MAX_DISPLAYED_ROWS:
        caption += f"; the first {_MAX_DISPLAYED_ROWS:,} are shown"
    st.caption(f"{caption}.")
    render_download_buttons(rows, "query", "query", describe_query(sql))

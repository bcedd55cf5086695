"""Have the browser load code before a page needs it."""

from functools import cache
from importlib.resources import files
from pathlib import Path

import streamlit as st


def preload_plotly_script() -> None:
    """Have the browser compile Plotly while the page's queries run, and not at its first chart."""
    st.html(_build_import_script(), unsafe_allow_javascript=True)


@cache
def _build_import_script() -> str:
    (module,) = Path(str(files("streamlit")), "static/static/js").glob("PlotlyChart.*.js")
    return f'<script>import(new URL("./static/js/{module.name}", location.href));</script>'

"""Render dashboard pages without a browser, with Streamlit's `AppTest`."""

import html
import json
import os
import re
from importlib.resources import files
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from dashboard.core.registry import get_pages
from warehouse.workspace.layout import WORKSPACE_VARIABLE

# HTML, Markdown, LaTeX, URL and Plotly template syntax, which must all be displayed literally.
MARKUP_NAME = "<b>x</b> *y* :red[z] $a$ &b=%{x}"

_TIMEOUT_SECONDS = 120
# For the pages whose default view shows little.
_EXAMPLE_PARAMETERS = {
    "gene": {"gene": "SIMHEART1"},
    "phenotype": {"trait": "lvmi"},
    "strata": {"study": "sim_biobank", "trait": "bmi"},
    "variant": {"variant": "c2_146"},
    "window": {"at": "2:500000-1000000", "build": "simulated-cardiac"},
}


def render_page(workspace_root, url_path, **parameters):
    """Render one page, assert that it raised no exception, and return the `AppTest`.

    Args:
        workspace_root: The directory of the workspace to serve.
        url_path: The page's URL path.
        **parameters: The query parameters.
    """
    app = AppTest.from_file(str(files("dashboard") / "app.py"), default_timeout=_TIMEOUT_SECONDS)
    app.query_params.update(parameters)
    app._bidi_component_manager = BidiComponentManager()  # skips a scan of every installed package
    # `AppTest.switch_page` accepts only pages that are files, and these pages are functions.
    app._page_hash = calc_hash(url_path) if url_path else ""
    _run_script(workspace_root, app)
    return app


def _run_script(workspace_root, app):
    with (
        patch.dict(os.environ, {WORKSPACE_VARIABLE: str(workspace_root)}),
        patch("dashboard.core.navigation.PAGE_SWITCH_TIMEOUT_SECONDS", 0),
    ):
        app.run()
    assert not app.exception, app.exception[0].value


def click_table_row(workspace_root, app, key, row_index=0):
    """Click a row of the table `key` in `app`, and return the URL path and parameters it opens."""
    (table,) = [table for table in app.dataframe if table.proto.id.endswith(f"-{key}")]
    selection = {"rows": [], "columns": [], "cells": [(row_index, table.value.columns[0])]}
    app.session_state[table.proto.id.split("-", 2)[2]] = {"selection": selection}
    _run_script(workspace_root, app)
    url = urlsplit(re.findall(r'pushState\(null, "", "\./(.*)"', get_page_text(app))[-1])
    return url.path, dict(parse_qsl(url.query, keep_blank_values=True))


def get_page_text(app):
    """Return a page's unescaped HTML, followed by its captions, headings and labels.

    Args:
        app: A result of `render_page`.
    """
    texts = [html.unescape(element.proto.body) for element in app.main.get("html")]
    headings = [*app.main.header.values, *app.main.subheader.values]
    headings += [metric.label for metric in app.main.metric]
    links = [link.proto.label.replace("\\", "") for link in app.main.get("page_link")]
    return "\n".join([*texts, *app.main.caption.values, *headings, *links])


def list_figures(app):
    """Return the Plotly JSON of each figure of `app`, a result of `render_page`."""
    return [json.loads(chart.proto.spec) for chart in app.main.get("plotly_chart")]


def find_example_parameters(workspaces, url_path):
    """Return the first of `workspaces` with results for a page, and the parameters to show them."""
    analyses = get_pages()[url_path].analyses
    if not analyses or url_path in _EXAMPLE_PARAMETERS:
        return workspaces[0], _EXAMPLE_PARAMETERS.get(url_path, {})
    query = f"""
        SELECT study FROM analyses WHERE state = 'fresh' AND analysis IN {list(analyses)}
        GROUP BY study ORDER BY count(*) DESC, study LIMIT 1
    """
    for lab in workspaces:
        for (study,) in lab.query_rows(query):
            return lab, {"study": study}
    raise AssertionError(f"No study has any of {analyses}. Add one to the demo.")


def list_page_links(container):
    """Return the URL path of each page link, in order.

    Args:
        container: The `main` or `sidebar` of a result of `render_page`.
    """
    return [link.proto.page for link in container.get("page_link")]

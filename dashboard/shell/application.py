"""Route a request to its registered page, and render that page inside the common frame."""

import pkgutil
from importlib.resources import files
from typing import Any

import streamlit as st

from dashboard.components.text import render_callout
from dashboard.core.data import pin_snapshot
from dashboard.core.page_state import PageState, set_page_state
from dashboard.core.registry import get_pages
from dashboard.core.specs import PageSpec
from dashboard.shell.menu import render_menu_header, render_menu_links
from dashboard.shell.preloading import preload_plotly_script
from dashboard.shell.result_notices import render_result_notices
from warehouse.common.errors import InterlociError


def render_application() -> None:
    """Render the page that the URL names, the notices about its results, and the sidebar menu."""
    streamlit_pages = [_build_streamlit_page(page) for page in get_pages().values()]
    current_page = st.navigation(streamlit_pages, position="hidden")
    assets = files("dashboard")
    logo_svg = (assets / "logo.svg").read_text()
    st.set_page_config(f"{current_page.title} · Interloci", page_icon=logo_svg, layout="wide")
    st.html(f"<style>{(assets / 'style.css').read_text()}</style>")
    state = PageState(
        get_pages()[current_page.url_path], {page.url_path: page for page in streamlit_pages}
    )
    set_page_state(state)
    if current_page.url_path:  # The home page has no chart.
        preload_plotly_script()

    # The page's select boxes go in the sidebar between this container and the menu links.
    header_container = st.sidebar.container()
    try:
        pin_snapshot()
        current_page.run()
        render_result_notices(state)
    except InterlociError as error:
        render_callout("This page cannot be shown.", error.message, "bad")
    with header_container:
        render_menu_header(logo_svg)
    render_menu_links()


def _build_streamlit_page(page: PageSpec) -> Any:
    def import_and_render() -> None:
        pkgutil.resolve_name(page.renderer)()

    # With an icon, `st.Page` would make the browser fetch it from Google as the favicon.
    return st.Page(
        import_and_render,
        title=page.title,
        url_path=page.url_path or None,
        default=not page.url_path,
    )

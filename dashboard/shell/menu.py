"""The sidebar: the logo, the search box and links to the registered pages."""

from html import escape

import streamlit as st

from dashboard.components.search import render_search_box
from dashboard.components.status import get_analyses
from dashboard.components.text import render_label, render_menu_heading
from dashboard.core.data import has_snapshot
from dashboard.core.navigation import get_page_state, render_page_link, render_study_page_link
from dashboard.core.registry import list_cross_study_pages, list_study_pages
from dashboard.core.viewer import get_viewer
from warehouse.workspace.layout import Workspace


def render_menu_header(logo_svg: str) -> None:
    """Render the logo, and the search box unless the home page has its own.

    Args:
        logo_svg: The logo's SVG source.
    """
    with st.container(horizontal=True, vertical_alignment="center"):
        st.image(logo_svg, width=28)
        render_label("Interloci")
    is_home_page = not get_page_state().page.url_path
    if not is_home_page and has_snapshot():
        render_search_box(is_in_sidebar=True)


def render_menu_links() -> None:
    """Render links to the selected study's pages and to the cross-study pages.

    This must run after the page, which selects the study and the trait.
    """
    state = get_page_state()
    with st.sidebar, st.container(gap="xxsmall"):
        if state.study:
            render_menu_heading("In this study")
            for page in list_study_pages(get_analyses(state.study).index):
                if page.is_in_menu:
                    render_study_page_link(page, state.study, state.selections.get("trait"))
        render_menu_heading("Across studies")
        for page in list_cross_study_pages():
            if page.is_in_menu:
                render_page_link(page.url_path, page.title)
        if has_snapshot() and (email := get_viewer(Workspace.open_from_environment()).email):
            render_menu_heading("Signed in")
            st.html(f'<p class="il-account">{escape(email)} · <a href="/sign-out">Sign out</a></p>')

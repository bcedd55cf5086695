"""The state of one rerun. The URL is the only state that outlives it."""

from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from dashboard.core.sources import ResultSources
from dashboard.core.specs import PageSpec


@dataclass
class PageState:
    """What one rerun has established so far.

    Attributes:
        page: The page being rendered.
        streamlit_pages: Every `st.Page`, by its URL path.
        selections: The selected value of each query parameter, including defaults.
        study: The selected study's key. It is None on a cross-study page.
        alleles: On the variant page, the effect allele and the other allele.
        download_menu_count: The download menus rendered so far, which numbers their widget keys.
        sources: The tables, studies and traits whose results the page shows.
        notice_container: The container below the title, for the notices about `sources`.
    """

    page: PageSpec
    streamlit_pages: dict[str, Any]
    selections: dict[str, str] = field(default_factory=dict)
    study: str | None = None
    alleles: tuple[str, str] | None = None
    download_menu_count: int = 0
    sources: ResultSources = field(default_factory=ResultSources)
    notice_container: Any = None


def set_page_state(state: PageState) -> None:
    """Start a rerun with `state`."""
    st.session_state["page_state"] = state


def get_page_state() -> PageState:
    """Return the state of the current rerun."""
    return st.session_state["page_state"]

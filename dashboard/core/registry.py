"""Discover the view packages, and look up the pages, methods and labels that they register."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

_VIEWS_PACKAGE = "dashboard.views"
_ANALYSIS_TITLES = {
    "qc": "genotype quality control",
    "cohort": "samples and traits",
    "structure": "population structure",
    "verdicts": "interaction verdicts",
    "joint": "conditional analysis",
    "ldsc": "LD score regression",
    "scores": "polygenic scores",
}


@cache
def discover_views() -> tuple[ViewSpec, ...]:
    """Import each view package, but none of its modules, and return their specs in menu order."""
    search_path = importlib.import_module(_VIEWS_PACKAGE).__path__
    views = [
        importlib.import_module(module.name).VIEW
        for module in pkgutil.iter_modules(search_path, f"{_VIEWS_PACKAGE}.")
        if module.ispkg
    ]
    return tuple(sorted(views, key=_get_first_menu_order))


def _get_first_menu_order(view: ViewSpec) -> int:
    return min((page.menu_order for page in view.pages), default=PageSpec.menu_order)


def get_pages() -> dict[str, PageSpec]:
    """Return every page by its URL path, in menu order.

    Raises:
        ValueError: If two pages have the same URL path.
    """
    pages: dict[str, PageSpec] = {}
    all_pages = [page for view in discover_views() for page in view.pages]
    for page in sorted(all_pages, key=lambda page: page.menu_order):
        if page.url_path in pages:
            raise ValueError(
                f"`url_path` {page.url_path!r} is registered for both {page.renderer} and "
                f"{pages[page.url_path].renderer}. Give each page a distinct path."
            )
        pages[page.url_path] = page
    return pages


def list_cross_study_pages() -> list[PageSpec]:
    """Return the pages that belong to no single study, in menu order."""
    return [page for page in get_pages().values() if not page.analyses]


def list_study_pages(analyses: Iterable[str]) -> list[PageSpec]:
    """Return the pages that a study has, in menu order.

    Args:
        analyses: The names of the study's analyses.
    """
    analysis_names = set(analyses)
    return [page for page in get_pages().values() if analysis_names.intersection(page.analyses)]


def get_methods() -> dict[str, MethodSpec]:
    """Return every registered method by its study key, in menu order."""
    return {method.key: method for view in discover_views() for method in view.methods}


def get_method(key: str) -> MethodSpec:
    """Return a method's spec. A method without a view is displayed under its key.

    Args:
        key: The method's study key.
    """
    return get_methods().get(key, MethodSpec(key=key, display_name=key))


def get_method_name(key: str) -> str:
    """Return a method's display name.

    Args:
        key: The method's study key.
    """
    return get_method(key).display_name


def list_section_renderers(url_path: str) -> list[str]:
    """Return the `"module:function"` of each section that a view adds to a page.

    Args:
        url_path: The URL path of the page that receives the sections.
    """
    return [view.sections[url_path] for view in discover_views() if url_path in view.sections]


def merge_column_labels(
    shared_labels: dict[str, ColumnLabel], url_path: str
) -> dict[str, ColumnLabel]:
    """Return the column labels that apply on one page.

    The page's view takes precedence over `shared_labels`, and those over every other view.

    Args:
        shared_labels: The labels of columns that belong to no single view.
        url_path: The URL path of the page.
    """
    other_labels: dict[str, ColumnLabel] = {}
    page_labels: dict[str, ColumnLabel] = {}
    for view in discover_views():
        has_page = any(page.url_path == url_path for page in view.pages)
        (page_labels if has_page else other_labels).update(view.column_labels)
    return other_labels | shared_labels | page_labels


def get_analysis_title(analysis: str) -> str:
    """Return the name of an analysis for readers: that of its method or page, if it has one.

    Args:
        analysis: A value of `analyses.analysis`.
    """
    if analysis in _ANALYSIS_TITLES:
        return _ANALYSIS_TITLES[analysis]
    for key in (analysis, analysis.partition("_")[0]):
        if key in get_methods():
            return get_method_name(key)
    return next((page.title for page in list_study_pages([analysis])), analysis.replace("_", " "))

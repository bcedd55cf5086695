"""Discover the figures, tables and method descriptions that the view packages register."""

import importlib
import importlib.util
import pkgutil
from functools import cache
from typing import NamedTuple

from dashboard.core.registry import discover_views
from dashboard.core.specs import ViewSpec
from dashboard.report.specs import FigureSpec, ReportSpec

_VIEWS_PACKAGE = "dashboard.views"


class ViewReport(NamedTuple):
    """A view, and what it adds to the report."""

    view: ViewSpec
    report: ReportSpec


@cache
def discover_reports() -> tuple[ViewReport, ...]:
    """Import the module `report` of each view that has one, and return them in menu order."""
    search_path = importlib.import_module(_VIEWS_PACKAGE).__path__
    reports = [
        ViewReport(
            importlib.import_module(package.name).VIEW,
            importlib.import_module(f"{package.name}.report").REPORT,
        )
        for package in pkgutil.iter_modules(search_path, f"{_VIEWS_PACKAGE}.")
        if package.ispkg and importlib.util.find_spec(f"{package.name}.report")
    ]
    return tuple(sorted(reports, key=lambda entry: discover_views().index(entry.view)))


def get_figure_specs() -> dict[str, FigureSpec]:
    """Return every kind of figure by its name.

    Raises:
        ValueError: If two figures have the same `kind`.
    """
    specs: dict[str, FigureSpec] = {}
    for entry in discover_reports():
        for spec in entry.report.figures:
            if specs.setdefault(spec.kind, spec) is not spec:
                raise ValueError(f"`kind` {spec.kind!r} is registered for two figures.")
    return specs

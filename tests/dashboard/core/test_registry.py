"""Tests that view packages register themselves."""

import json
import pkgutil
import subprocess
import sys

import pytest

import dashboard.views
from dashboard.core import registry
from testing.pages import get_page_text, list_page_links, render_page

TOY_REGISTRATION = """
from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

PAGE = PageSpec(
    url_path="toy",
    title="Toy model",
    icon="toys",
    renderer=f"{__name__}.page:render_toy_page",
    analyses=("iform",),
)
VIEW = ViewSpec(
    pages=(PAGE,),
    methods=(MethodSpec(key="iform", display_name="Toy method", url_path="toy"),),
    column_labels={"n_terms": ColumnLabel("Toy terms", "%d")},
)
"""
TOY_PAGE = """
from dashboard.components.headers import render_trait_header
from dashboard.components.tables import render_table
from dashboard.core.data import run_query


def render_toy_page():
    render_trait_header("Toy model")
    render_table(run_query("FROM iform_models"), ["n_terms"])
"""
SELECTION = {"study": "one", "trait": "height"}


@pytest.fixture
def toy_view(tmp_path, monkeypatch):
    """A view package outside the source tree, which presents the study's iFORM results."""
    package_directory = tmp_path / "views" / "example"
    package_directory.mkdir(parents=True)
    (package_directory / "__init__.py").write_text(TOY_REGISTRATION)
    (package_directory / "page.py").write_text(TOY_PAGE)
    search_path = [*dashboard.views.__path__, str(package_directory.parent)]
    monkeypatch.setattr(dashboard.views, "__path__", search_path)
    registry.discover_views.cache_clear()
    yield
    registry.discover_views.cache_clear()
    for module in ("dashboard.views.example", "dashboard.views.example.page"):
        sys.modules.pop(module, None)


def test_url_paths_and_menu_order_are_stable():
    cross_study_paths = "network pair gene variant window phenotype published sql"
    study_paths = (
        "study trait region polygenic interaction pairs iform losirf coordinated biology "
        "coexpression expression eqtl cells curves"
    )
    expected_paths = ["", *cross_study_paths.split(), *study_paths.split()]
    assert [path for path in registry.get_pages() if path in expected_paths] == expected_paths


def test_every_registered_renderer_and_page_link_exists():
    for view in registry.discover_views():
        for renderer in [*(page.renderer for page in view.pages), *view.sections.values()]:
            assert callable(pkgutil.resolve_name(renderer))
        for url_path in [*(method.url_path for method in view.methods), *view.sections]:
            assert url_path is None or url_path in registry.get_pages()


def test_building_the_menu_imports_no_page_or_figure():
    script = (
        "import sys, dashboard.shell.application as application\n"
        "application.get_pages()\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    view_modules = [name for name in modules if name.startswith("dashboard.views.")]
    assert view_modules
    assert [name for name in view_modules if name.count(".") > 2] == []
    assert "dashboard.figures" not in modules


@pytest.mark.usefixtures("toy_view")
def test_a_new_view_package_gets_its_page_menu_entry_labels_and_links(published):
    toy_page = render_page(published.root, "toy", **SELECTION)
    assert json.loads(toy_page.dataframe[0].proto.columns)["n_terms"]["label"] == "Toy terms"
    assert "toy" in list_page_links(toy_page.sidebar)
    assert "toy" in list_page_links(render_page(published.root, "").main)
    for url_path in ("study", "trait", "interaction"):
        page = render_page(published.root, url_path, **SELECTION)
        assert "toy" in list_page_links(page.main), url_path
    assert "Method: Toy method." in get_page_text(page)


def test_an_interaction_from_a_method_without_a_view_is_displayed(published, monkeypatch):
    iform_view = pkgutil.resolve_name("dashboard.views.iform:VIEW")
    other_views = tuple(view for view in registry.discover_views() if view is not iform_view)
    monkeypatch.setattr(registry, "discover_views", lambda: other_views)
    for url_path, parameters in [("interaction", SELECTION), ("pair", {})]:
        text = get_page_text(render_page(published.root, url_path, **parameters))
        assert "Method: iform." in text
        assert "It passes every check." in text

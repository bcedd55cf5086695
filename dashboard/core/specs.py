"""The declarations with which a view package registers itself.

The `__init__.py` of each package in `dashboard.views` defines `VIEW`, a `ViewSpec`. Rendering
functions are named as `"module:function"` strings, so that building the menu imports no page.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


class ColumnLabel(NamedTuple):
    """The header and number format of a table column.

    Attributes:
        header: The text above the column.
        number_format: A format of `st.column_config.NumberColumn`, such as `"%.2f"`, `"percent"`
            or `"localized"`. None shows the values as text.
    """

    header: str
    number_format: str | None = None


class PageLink(NamedTuple):
    """The URL path of a page, and the query parameters to open it with."""

    url_path: str
    parameters: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class PageSpec:
    """One page of the dashboard.

    Attributes:
        url_path: The path after the host name. It is empty for the home page.
        title: The text of the menu entry and of the browser tab.
        icon: The name of a Material Symbols icon.
        renderer: The `"module:function"` that renders the page. It takes no arguments.
        analyses: A study has this page if it has any of these analyses. A page with none is a
            cross-study page.
        menu_order: Pages are listed in increasing order, so the default lists a page last.
        is_per_trait: Whether links to this study page pass on the selected trait.
        is_in_menu: Whether the sidebar lists the page. If not, only links lead to it.
        is_on_study_card: Whether the study cards of the home page link to the page.
    """

    url_path: str
    title: str
    icon: str
    renderer: str
    analyses: tuple[str, ...] = ()
    menu_order: int = 1000
    is_per_trait: bool = True
    is_in_menu: bool = True
    is_on_study_card: bool = True


@dataclass(frozen=True, kw_only=True)
class MethodSpec:
    """How the pages that are shared by all methods present one method's results.

    Attributes:
        key: The method's study key, as in the column `interactions.method`.
        display_name: The name shown to users.
        url_path: The page that the study, trait and interaction pages link to, if there is one.
        interaction_caption: A caption under each of the method's interactions. It is a format
            string whose fields are columns of `interactions`.
        interaction_link_label: For a method whose interactions are not between genotypes, and so
            appear only on its page: the label of the link to that page from the interaction page.
        build_evidence_link: Returns the link for one of the method's rows of the view `evidence`.
            By default, the link opens `url_path` with the row's study and trait.
    """

    key: str
    display_name: str
    url_path: str | None = None
    interaction_caption: str = ""
    interaction_link_label: str = ""
    build_evidence_link: Callable[[pd.Series], PageLink] | None = None


@dataclass(frozen=True, kw_only=True)
class ViewSpec:
    """Everything that one view package adds to the dashboard.

    Attributes:
        pages: The view's pages.
        methods: The methods whose results the view presents.
        column_labels: Labels by column name. On the view's pages they override the shared labels.
        sections: By the URL path of another view's page, the `"module:function"` that adds a
            section to it. The function receives the study key on `study`, the gene symbol on
            `gene`, the `GenomicRegion` on `variant`, the pair's name on `pair`, and a locus's
            `study`, `trait`, `lead_variant` and `position_unit` on `region`.
        trait_findings_sql: A query for the view's rows in the cross-study trait page's table of
            findings. `warehouse.queries.cross_study.build_trait_findings_query` lists its columns.
    """

    pages: tuple[PageSpec, ...] = ()
    methods: tuple[MethodSpec, ...] = ()
    column_labels: Mapping[str, ColumnLabel] = field(default_factory=dict)
    sections: Mapping[str, str] = field(default_factory=dict)
    trait_findings_sql: str = ""

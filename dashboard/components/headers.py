"""The top of a study's page: the study and trait selectors, the title, badges and method links."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd
import streamlit as st

from dashboard.components.status import get_analyses
from dashboard.components.text import Badge, render_title
from dashboard.core.data import run_lookup_query
from dashboard.core.navigation import get_page_state, render_study_page_link, select_option
from dashboard.core.registry import get_methods, list_study_pages
from warehouse.common.errors import InterlociError
from warehouse.queries.cohort import TRAITS
from warehouse.queries.studies import STUDIES


def get_study_titles() -> dict[str, str]:
    """Return each study's title by its key. A title that studies share is followed by the key."""
    studies = run_lookup_query(STUDIES)
    titles, keys = studies["title"].tolist(), studies["study"].tolist()
    counts = Counter(titles)
    return {
        key: title if counts[title] == 1 else f"{title} ({key})"
        for key, title in zip(keys, titles, strict=True)
    }


def select_study() -> pd.Series:
    """Render the study selector in the sidebar, and return the selected row of `STUDIES`.

    Raises:
        InterlociError: If no study is published, or the URL names an unknown one.
    """
    studies = run_lookup_query(STUDIES).set_index("study", drop=False)
    if studies.empty:
        raise InterlociError("There are no studies yet. Run `interloci refresh` to publish them.")
    state = get_page_state()
    with st.sidebar:
        state.study = select_option(
            "study",
            "Study",
            list(studies.index),
            format_option=get_study_titles().get,
            dependent_parameters=None,
        )
    return studies.loc[state.study]


def select_trait(study: str, *, priority_sql: str | None = None) -> pd.Series | None:
    """Render the trait selector in the sidebar.

    Args:
        study: The study key.
        priority_sql: A query of `$study` with the columns `trait` and `priority`. The trait with
            the highest priority is the default. Without a query, the first trait is.

    Returns:
        The selected row of `TRAITS`, or None if the study has no traits.
    """
    traits = run_lookup_query(TRAITS, study=study).set_index("trait")
    priorities = pd.Series(dtype=float)
    if priority_sql is not None:
        priorities = run_lookup_query(priority_sql, study=study).set_index("trait")["priority"]
        # A stale analysis can have results for a trait that the study no longer has.
        traits = traits.reindex(traits.index.union(priorities.index, sort=False))
    if traits.empty:
        return None
    with st.sidebar:
        selected_trait = select_option(
            "trait",
            "Trait",
            list(traits.index),
            default=priorities.reindex(traits.index).fillna(-1).idxmax(),
            dependent_parameters=None,
        )
    return traits.assign(trait=traits.index).loc[selected_trait]


def get_simulation_badges(study: pd.Series) -> list[Badge]:
    """Return a badge if a study is simulated.

    Args:
        study: A row of `STUDIES`.
    """
    return [Badge("simulated", "info")] if study["simulated"] else []


def get_cross_study_simulation_badges(study_keys: Iterable[str]) -> list[Badge]:
    """Return a badge if all or some of several studies are simulated.

    Args:
        study_keys: The studies, which may repeat.
    """
    is_simulated = run_lookup_query(STUDIES).set_index("study")["simulated"][list(set(study_keys))]
    if not is_simulated.any():
        return []
    return [Badge("simulated" if is_simulated.all() else "partly simulated", "info")]


def get_study_badges(study: pd.Series) -> list[Badge]:
    """Return badges for the state of a study's analyses, and for a simulated study.

    Args:
        study: A row of `STUDIES`.
    """
    state_badges = []
    if study["n_failed"]:
        state_badges.append(Badge("failed", "bad"))
    if study["n_stale"]:
        state_badges.append(Badge("stale", "warn"))
    return (state_badges or [Badge("fresh", "good")]) + get_simulation_badges(study)


def render_study_header(title: str, subject: str) -> pd.Series:
    """Render the study selector and the title of a page about a whole study.

    Args:
        title: The page's title.
        subject: The start of the subtitle, which ends with the study's title.

    Returns:
        The selected row of `STUDIES`.
    """
    study = select_study()
    render_title(title, f"{subject} in {study['title']}", badges=get_simulation_badges(study))
    return study


def render_trait_header(
    subject: str, *, priority_sql: str | None = None
) -> tuple[pd.Series, pd.Series | None]:
    """Render the study and trait selectors and the title of a page about one trait.

    Args:
        subject: The start of the subtitle. It is also the title if the study has no traits.
        priority_sql: As for `select_trait`.

    Returns:
        The selected row of `STUDIES`, and that of `TRAITS` or None.
    """
    study = select_study()
    trait = select_trait(study["study"], priority_sql=priority_sql)
    title = subject if trait is None else trait["trait"]
    render_title(title, f"{subject} in {study['title']}", badges=get_simulation_badges(study))
    return study, trait


def render_method_links(study: str, trait: str | None = None) -> None:
    """Render a row of links to the page of each method that a study ran, except the current page.

    Args:
        study: The study key.
        trait: If given, only per-trait pages are linked, with this trait selected.
    """
    method_paths = {method.url_path for method in get_methods().values()}
    method_paths.discard(get_page_state().page.url_path)
    with st.container(horizontal=True):
        for page in list_study_pages(get_analyses(study).index):
            if page.url_path in method_paths and (trait is None or page.is_per_trait):
                render_study_page_link(page, study, trait)

"""The search box for genes, variants, rsIDs, positions, regions, traits and studies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st
from rapidfuzz import process
from rapidfuzz.distance import OSA

from dashboard.core.data import MAX_OPEN_SNAPSHOTS, get_snapshot, run_lookup_query
from dashboard.core.formatting import escape_markdown
from dashboard.core.navigation import redirect_page, render_page_link, store_typed_text
from dashboard.core.regions import (
    DEFAULT_FLANK_BP,
    GENETIC_FLANK,
    GenomicRegion,
    find_variant_positions,
    parse_region,
)
from warehouse.queries import cross_study as queries
from warehouse.queries.chromosomes import get_stored_chromosome
from warehouse.storage.snapshots import Snapshot

_MAX_SUGGESTIONS = 8
_MAX_QUERY_LENGTH = 200
_MIN_SIMILARITY = 0.6
_URL_PATH_BY_KIND = {"study": "study", "trait": "phenotype", "gene": "gene"}
_STUDY_COUNT_PREFIX_BY_KIND = {"trait": "in", "gene": "with results in"}
# Streamlit reports Enter in the same way as a pause in typing, so the browser opens a URL itself.
_ENTER_KEY_SCRIPT = """<script>
window.submitSearch ??= (event) => {
  const isSearchBox = event.target.matches(".st-key-search input, .st-key-side-search input");
  if (isSearchBox && event.key === "Enter" && !event.isComposing && event.target.value.trim()) {
    event.stopPropagation();
    history.pushState(null, "", "./?" + new URLSearchParams({ open: event.target.value }));
    dispatchEvent(new PopStateEvent("popstate"));
  }
};
addEventListener("keydown", window.submitSearch, true);
</script>"""


@dataclass(frozen=True)
class SearchSuggestion:
    """One search result.

    Attributes:
        label: The link's text.
        url_path: The page that it links to.
        parameters: The query parameters of the link.
        is_exact: Whether it is what the text names, and not only similar or nearby.
    """

    label: str
    url_path: str
    parameters: dict[str, str]
    is_exact: bool


def _normalize_names(names: pd.Series) -> pd.Series:
    return names.str.lower().str.replace(r"[\s_\-.,:;/()']+", "", regex=True)


@st.cache_resource(max_entries=MAX_OPEN_SNAPSHOTS, show_spinner=False, hash_funcs={Snapshot: repr})
def _load_name_index(snapshot: Snapshot) -> tuple[pd.DataFrame, list[str]]:
    """Return the searchable names, and their normalised forms. `snapshot` is the cache key."""
    names = run_lookup_query(queries.SEARCHABLE_NAMES).dropna()
    names = names.sort_values("n", ascending=False, kind="stable").reset_index(drop=True)
    names = names.assign(normalized=_normalize_names(names["name"]))
    return names, names["normalized"].tolist()


def _suggest_names(text: str) -> Iterator[SearchSuggestion]:
    """Yield exact matches, then prefix matches, substring matches and similar spellings."""
    names, normalized_names = _load_name_index(get_snapshot())
    without_ensembl_version = re.sub(r"(?i)^(ENS\w+)\.\d+$", r"\1", text)
    term = _normalize_names(pd.Series([without_ensembl_version]))[0]
    if not term:
        return
    similar_names = process.extract(
        term,
        normalized_names,
        scorer=OSA.normalized_similarity,
        score_cutoff=_MIN_SIMILARITY,
        limit=_MAX_SUGGESTIONS,
    )
    tiers = [
        names[names["normalized"] == term],
        names[names["normalized"].str.startswith(term)],
        names[names["normalized"].str.contains(term, regex=False)],
        names.iloc[[index for _, _, index in similar_names]],
    ]
    matches = pd.concat(tier.head(3 * _MAX_SUGGESTIONS) for tier in tiers)
    for match in matches.drop_duplicates(["kind", "target"]).itertuples():
        label = f"{match.label} · {match.kind}"
        if match.n:
            noun = "study" if match.n == 1 else "studies"
            label += f" {_STUDY_COUNT_PREFIX_BY_KIND[match.kind]} {match.n} {noun}"
        url_path, parameters = _URL_PATH_BY_KIND[match.kind], {match.kind: match.target}
        yield SearchSuggestion(label, url_path, parameters, match.normalized == term)


def _suggest_positions(text: str) -> Iterator[SearchSuggestion]:
    """Yield the variants with this ID, then the position or region on each build that has data."""
    variants = find_variant_positions(text)
    for position in variants:
        label = f"{text} · variant at {position.label}"
        yield SearchSuggestion(label, "variant", position.url_parameters, is_exact=True)
    requested = parse_region(text)
    if requested is None:
        return
    flank = GENETIC_FLANK if text.strip().lower().endswith("cm") else DEFAULT_FLANK_BP
    matches = list(_find_tested_regions(requested, flank))
    has_variant = bool(variants) or any(is_variant for _, _, is_variant in matches)
    for typed, window, is_variant in matches:
        if is_variant and typed not in variants:
            label = f"{typed.label} · variant"
            yield SearchSuggestion(label, "variant", typed.url_parameters, is_exact=not variants)
        label = f"{window.label} · region"
        yield SearchSuggestion(label, "window", window.url_parameters, is_exact=not has_variant)


def _find_tested_regions(
    requested: GenomicRegion, flank: int
) -> Iterator[tuple[GenomicRegion, GenomicRegion, bool]]:
    """Yield a region on each build with tests there, its window, and whether it is one variant.

    A chromosome can be stored under another name on some builds, as `23` is `X` in humans.
    """
    typed_name = requested.chromosome
    stored_names = {
        build: get_stored_chromosome(typed_name, build)
        for build in run_lookup_query(queries.BUILDS)["build"]
    }
    for name in dict.fromkeys([typed_name, *stored_names.values()]):
        region = replace(requested, chromosome=name)
        window = region.add_flanks(flank) if region.is_single_position else region
        builds = run_lookup_query(
            queries.BUILDS_IN_REGION,
            chrom=name,
            first=window.start,
            last=window.end,
            pos=region.start,
        )
        for build, nearest_variant_distance in builds.to_numpy():
            if name in (typed_name, stored_names[build]):
                is_variant = region.is_single_position and nearest_variant_distance == 0
                yield region.with_build(build), window.with_build(build), is_variant


def find_suggestions(text: str) -> list[SearchSuggestion]:
    """Return the best search results, with positions before names.

    Args:
        text: What the user typed.
    """
    return [*_suggest_positions(text), *_suggest_names(text)][:_MAX_SUGGESTIONS]


def open_submitted_search() -> None:
    """After Enter in a search box, open the only exact match, or else list the suggestions."""
    if "open" not in st.query_params:
        return
    text = st.query_params["open"].strip()[:_MAX_QUERY_LENGTH]
    exact_matches = [match for match in find_suggestions(text) if match.is_exact]
    if len(exact_matches) == 1:
        redirect_page(exact_matches[0].url_path, **exact_matches[0].parameters)
    redirect_page("", search=text)


def render_search_box(*, is_in_sidebar: bool) -> None:
    """Render the search box and, as the user types, its suggestions.

    Args:
        is_in_sidebar: Whether this is the sidebar's box. Only the home page's is bound to the URL.
    """
    if not is_in_sidebar:
        text = st.query_params.get("search", "").strip()[:_MAX_QUERY_LENGTH]
        st.session_state["search"] = st.session_state["stored_search"] = text
    with st.container(gap=None):
        st.html(_ENTER_KEY_SCRIPT, unsafe_allow_javascript=True)
        _render_live_search(is_in_sidebar)


@st.fragment
def _render_live_search(is_in_sidebar: bool) -> None:
    long_placeholder = "A gene, variant, rsID, position, region, trait or study"
    entered_text = st.text_input(
        "Search",
        key="side-search" if is_in_sidebar else "search",
        placeholder="Search" if is_in_sidebar else long_placeholder,
        label_visibility="collapsed",
        icon=":material/search:",
        max_chars=_MAX_QUERY_LENGTH,
        live=True,
    )
    text = (entered_text or "").strip()
    if text:
        suggestions = find_suggestions(text)
        with st.container(border=True, gap="xxsmall"):
            for suggestion in suggestions:
                label = escape_markdown(suggestion.label)
                render_page_link(suggestion.url_path, label, **suggestion.parameters)
            if not suggestions:
                st.caption("No name matches this search. Write a region as 7:1,000-2,000.")
    if not is_in_sidebar and text != st.session_state["stored_search"]:
        st.session_state["stored_search"] = text
        store_typed_text("search", text)

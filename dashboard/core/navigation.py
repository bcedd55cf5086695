"""Links, page switches and choosers. The URL is the only state of a view.

A chooser shows the URL's value on every rerun, and changing it adds one history entry. A click on a
table row or a plotted point is an event that opens a URL, and it never outlives that URL.
"""

import json
import pkgutil
import time
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import urlencode

import streamlit as st

from dashboard.core.data import get_snapshot
from dashboard.core.page_state import get_page_state as get_page_state
from dashboard.core.registry import get_pages, list_section_renderers
from dashboard.core.specs import PageSpec
from warehouse.common.errors import InterlociError

# The browser's request for the next page normally ends the rerun first. Until then, the current
# page stays complete.
PAGE_SWITCH_TIMEOUT_SECONDS = 2.0
# `st.switch_page` adds two history entries, of which the first has the old path and the new query.
_NAVIGATION_SCRIPT = """<script data-view="{view_number}">
history.{method}(null, "", {url});
dispatchEvent(new PopStateEvent("popstate"));
</script>"""


def render_page_link(url_path: str, label: str, **parameters: str) -> None:
    """Render a link to a page, with the page's icon.

    Args:
        url_path: The URL path of the target page.
        label: The link's text, in Markdown.
        **parameters: The query parameters of the link.
    """
    st.page_link(
        get_page_state().streamlit_pages[url_path],
        label=label,
        icon=f":material/{get_pages()[url_path].icon}:",
        query_params=parameters,
    )


def render_study_page_link(
    page: PageSpec, study: str, trait: str | None = None, *, label: str | None = None
) -> None:
    """Render a link to one of a study's pages.

    Args:
        page: The target page.
        study: The study key.
        trait: The trait to select, if the target is a per-trait page.
        label: The link's text, in Markdown. The default is the page's title.
    """
    parameters = {"study": study}
    if page.is_per_trait and trait is not None:
        parameters["trait"] = trait
    render_page_link(page.url_path, label or page.title, **parameters)


def switch_page(url_path: str, /, **parameters: str) -> NoReturn:
    """Stop this rerun and open a URL, with one new history entry.

    Args:
        url_path: The URL path of the target page, which may be the current one.
        **parameters: The query parameters to open it with.
    """
    _open_url(url_path, parameters, "pushState")


def redirect_page(url_path: str, /, **parameters: str) -> NoReturn:
    """Stop this rerun and open a URL that replaces the current history entry.

    Args:
        url_path: The URL path of the target page.
        **parameters: The query parameters to open it with.
    """
    _open_url(url_path, parameters, "replaceState")


def _open_url(url_path: str, parameters: dict[str, str], history_method: str) -> NoReturn:
    if (url_path, parameters) == _get_location():
        history_method = "replaceState"
    _, view_number = st.session_state.get("view", (None, 0))
    st.session_state["view"] = (None, view_number + 1)  # discards the click, whatever the URL
    script = _NAVIGATION_SCRIPT.format(
        view_number=view_number, method=history_method, url=_quote_url(url_path, parameters)
    )
    st.html(script, unsafe_allow_javascript=True)
    time.sleep(PAGE_SWITCH_TIMEOUT_SECONDS)
    st.stop()


def _quote_url(url_path: str, parameters: dict[str, str]) -> str:
    """Return a relative URL as a JavaScript string. Percent-encoding leaves no markup in it."""
    return json.dumps(f"./{url_path}?{urlencode(parameters)}".removesuffix("?"))


def store_typed_text(parameter: str, text: str) -> None:
    """Put text that is being typed in the current history entry, so that Back restores it.

    Streamlit's `bind="query-params"` is no substitute: links then add two history entries.

    Args:
        parameter: The query parameter from which the text box takes its initial value.
        text: The text. If it is empty, the parameter is removed.
    """
    url_path, parameters = _get_location()
    parameters.pop(parameter, None)
    url = _quote_url(url_path, parameters | ({parameter: text} if text else {}))
    script = f'<script>history.replaceState(null, "", {url});</script>'
    st.html(script, unsafe_allow_javascript=True)


def _get_location() -> tuple[str, dict[str, str]]:
    return get_page_state().page.url_path, st.query_params.to_dict()


def build_click_key(name: str) -> str:
    """Return the widget key of a clickable table or plot.

    The key changes with the URL and the snapshot, so a click never applies to other rows.

    Args:
        name: Unique within the page.
    """
    view = (_get_location(), repr(get_snapshot()))
    previous_view, view_number = st.session_state.get("view", (None, 0))
    view_number += view != previous_view
    st.session_state["view"] = (view, view_number)
    return f"click-{view_number}-{name}"


def render_registered_sections(subject: object) -> None:
    """Render the sections that other views add to the current page.

    Args:
        subject: What the page is about, as `ViewSpec.sections` specifies.
    """
    for renderer in list_section_renderers(get_page_state().page.url_path):
        pkgutil.resolve_name(renderer)(subject)


def _bind_widget(
    parameter: str, value: object, dependent_parameters: tuple[str, ...] | None
) -> dict[str, Any]:
    """Set a widget to the URL's `value`, and return the arguments that write its changes back.

    Defaults reach the URL only with a change, because each URL update adds a history entry.
    """
    widget_key = f"select-{parameter}"
    earlier_selections = dict(get_page_state().selections)

    def update_url() -> None:
        retained = earlier_selections
        if dependent_parameters is not None:
            retained = st.query_params.to_dict() | earlier_selections
            retained = {name: retained[name] for name in retained.keys() - dependent_parameters}
        new_value = st.session_state[widget_key]
        changed = {} if new_value is None else {parameter: str(new_value)}
        st.query_params.from_dict(dict(sorted((retained | changed).items())))

    st.session_state[widget_key] = value
    return {"key": widget_key, "on_change": update_url}


def select_option(
    parameter: str,
    label: str,
    options: list[str],
    *,
    default: str | None = None,
    format_option: Callable[[str], Any] = str,
    dependent_parameters: tuple[str, ...] | None = (),
) -> str:
    """Render a select box that is bound to a query parameter, and return the selected option.

    Args:
        parameter: The name of the query parameter.
        label: The text above the select box.
        options: The permitted values.
        default: The value when the URL has none. If None, it is the first option.
        format_option: Returns the text displayed for an option.
        dependent_parameters: The query parameters to clear when the selection changes. None
            clears all but those of the choosers that were rendered before this one.

    Raises:
        InterlociError: If the URL's value is not in `options`.
    """
    selected = st.query_params.get(parameter, default or options[0])
    is_valid = selected in options
    binding = _bind_widget(parameter, selected if is_valid else None, dependent_parameters)
    st.selectbox(label, options, format_func=format_option, **binding)
    if not is_valid:
        raise InterlociError(f"There is no {parameter} “{selected[:100]}”. Select another.")
    get_page_state().selections[parameter] = selected
    return selected


def select_number(
    parameter: str, label: str, *, minimum: float, maximum: float, step: float, default: float
) -> float:
    """Render a slider that is bound to a query parameter, and return its value.

    Args:
        parameter: The name of the query parameter.
        label: The text above the slider, in Markdown.
        minimum: The smallest value.
        maximum: The largest value.
        step: The spacing of the values. The URL's value is rounded to it.
        default: The value when the URL has none.

    Raises:
        InterlociError: If the URL's value is not a number from `minimum` to `maximum`.
    """
    text = st.query_params.get(parameter, str(default))
    try:
        value = float(text)
    except ValueError:
        value = float("nan")
    if not minimum <= value <= maximum:
        raise InterlociError(
            f"`{parameter}` is “{text[:100]}”, and must be from {minimum:g} to {maximum:g}."
        )
    value = round(minimum + step * round((value - minimum) / step), 12)
    binding = _bind_widget(parameter, float(value), ())
    st.slider(label, float(minimum), float(maximum), step=float(step), format="%g", **binding)
    return value


def enter_text(
    parameter: str, label: str, *, dependent_parameters: tuple[str, ...] = (), **options: Any
) -> str:
    """Render a text box that is bound to a query parameter, and return its submitted text.

    Args:
        parameter: The name of the query parameter.
        label: The text above the box.
        dependent_parameters: The query parameters to clear when the text changes.
        **options: Further arguments of `st.text_input`.
    """
    text = st.query_params.get(parameter, "")
    st.text_input(label, **_bind_widget(parameter, text, dependent_parameters), **options)
    return text

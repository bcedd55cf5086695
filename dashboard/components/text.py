"""Titles, labels, callouts and metrics.

Text from users' files is rendered as escaped HTML, because Markdown would interpret it.
"""

import re
from collections.abc import Sequence
from html import escape
from typing import Literal, NamedTuple

import streamlit as st

from dashboard.core.page_state import get_page_state
from dashboard.core.viewer import adapt_message

Tone = Literal["good", "warn", "bad", "info", "plain"]


class Badge(NamedTuple):
    """A short coloured tag."""

    text: str
    tone: Tone


class ChecklistItem(NamedTuple):
    """One row of a checklist: a badge, a statement, and a line of detail below it."""

    badge: Badge
    statement: str
    detail: str


def _format_badges(badges: Sequence[Badge]) -> str:
    return "".join(
        f'<span class="il-badge il-{badge.tone}">{escape(badge.text)}</span>' for badge in badges
    )


def _format_subtitles(*subtitles: object) -> str:
    return "".join(
        f'<p class="il-muted">{escape(subtitle)}</p>'
        for subtitle in subtitles
        if isinstance(subtitle, str) and subtitle
    )


def render_title(title: str, *subtitles: object, badges: Sequence[Badge] = ()) -> None:
    """Render the page's title. The shell adds its notices about the page's results below it.

    Args:
        title: The title.
        *subtitles: Lines below the title. Missing and empty values are skipped.
        badges: Badges after the title.
    """
    heading = f'<h1 class="il-title">{escape(title)}{_format_badges(badges)}</h1>'
    container = get_page_state().notice_container = st.container()
    container.html(heading + _format_subtitles(*subtitles))


def render_label(label: str, *subtitles: object, badges: Sequence[Badge] = ()) -> None:
    """Render the name of an item within a page, such as a variant or a study.

    Args:
        label: The name.
        *subtitles: Lines below the name. Missing and empty values are skipped.
        badges: Badges after the name.
    """
    name = f'<span class="il-name">{escape(label)}</span>'
    st.html(name + _format_badges(badges) + _format_subtitles(*subtitles))


def render_callout(heading: str, body: str, tone: Tone = "plain") -> None:
    """Render a message in a coloured box.

    Args:
        heading: The bold opening words, which may be empty.
        body: The message. Text between backticks is shown as code, and advice on study files
            is shown only to the owner.
        tone: The box's colour.
    """
    body_html = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(adapt_message(body)))
    st.html(f'<div class="il-callout il-{tone}"><b>{escape(heading)}</b> {body_html}</div>')


def render_checklist(items: list[ChecklistItem]) -> None:
    """Render statements beside their badges.

    Args:
        items: The rows, from top to bottom.
    """
    rows = (
        f"<div>{_format_badges([item.badge])}</div>"
        f"<div>{escape(item.statement)}{_format_subtitles(item.detail)}</div>"
        for item in items
    )
    st.html(f'<div class="il-checklist">{"".join(rows)}</div>')


def render_menu_heading(heading: str) -> None:
    """Render the heading of a group of sidebar links.

    Args:
        heading: The heading.
    """
    st.html(f'<p class="il-section">{escape(heading)}</p>')


def render_metrics(values: dict[str, str]) -> None:
    """Render summary values side by side.

    Args:
        values: Formatted values by label.
    """
    for column, (label, value) in zip(st.columns(len(values)), values.items(), strict=True):
        column.metric(label, value, border=True)

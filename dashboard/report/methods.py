"""Generate the methods section from the runs behind the reported results."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from dashboard.core.formatting import format_list
from dashboard.core.registry import get_analysis_title
from dashboard.report.registry import discover_reports
from dashboard.report.selection import ResultReader
from dashboard.report.specs import MethodDescription
from warehouse.queries.report import CURRENT_RUNS

# `study` holds only the title and description, and `access` holds email addresses.
_UNREPORTED_ANALYSES = ("study", "access")
_UNREPORTED_SETTINGS = {"encoding", "build"}
_MAX_LISTED_ITEMS = 12
_MAX_SETTING_GROUPS = 10


@dataclass(frozen=True)
class SettingGroup:
    """The studies that ran a method with the same settings and software.

    Attributes:
        studies: Their titles, as one phrase.
        settings: The text of each setting, by its key in the study file.
        versions: The software version of each of the method's analyses, as one phrase.
    """

    studies: str
    settings: dict[str, str]
    versions: str


@dataclass(frozen=True)
class MethodParagraph:
    """One method that the reported studies ran.

    Attributes:
        description: Its title and text.
        reference_numbers: The 1-based indices of its citations in `MethodsSection.references`.
        groups: The most common settings with which it ran.
        omitted_group_count: The number of further distinct settings.
    """

    description: MethodDescription
    reference_numbers: list[int]
    groups: list[SettingGroup]
    omitted_group_count: int


@dataclass(frozen=True)
class MethodsSection:
    """The paragraphs of the methods section, and the works that they cite, in order."""

    paragraphs: list[MethodParagraph] = field(default_factory=list)
    references: list[str] = field(default_factory=list)


def build_methods_section(reader: ResultReader) -> MethodsSection:
    """Describe every analysis in `reader`. One without a description only lists its settings."""
    runs = reader.query(CURRENT_RUNS)
    runs = runs[~runs["analysis"].isin(_UNREPORTED_ANALYSES)]
    analyses = list(runs["analysis"].unique())
    descriptions = [
        description
        for entry in discover_reports()
        for description in entry.report.methods
        if description.analyses[0] in analyses
    ]
    described = {analysis for description in descriptions for analysis in description.analyses}
    descriptions += [
        MethodDescription(analyses=(analysis,), title=get_analysis_title(analysis), text="")
        for analysis in analyses
        if analysis not in described
    ]
    section = MethodsSection()
    for description in descriptions:
        section.references.extend(
            citation for citation in description.citations if citation not in section.references
        )
        numbers = [section.references.index(citation) + 1 for citation in description.citations]
        groups = _group_settings(runs[runs["analysis"].isin(description.analyses)])
        omitted_count = max(len(groups) - _MAX_SETTING_GROUPS, 0)
        section.paragraphs.append(
            MethodParagraph(description, numbers, groups[:_MAX_SETTING_GROUPS], omitted_count)
        )
    return section


def _group_settings(runs: pd.DataFrame) -> list[SettingGroup]:
    titles_by_group: dict[tuple[tuple[tuple[str, str], ...], str], list[str]] = {}
    for (_, title), study_runs in runs.groupby(["study", "title"]):
        settings = {
            key: text
            for encoded in study_runs["settings"]
            for key, text in _flatten_settings(json.loads(encoded), "")
        }
        versions = ", ".join(study_runs["version"] + " (" + study_runs["analysis"] + ")")
        titles_by_group.setdefault((tuple(settings.items()), versions), []).append(title)
    return [
        SettingGroup(format_list(pd.Series(titles)), dict(settings), versions)
        for (settings, versions), titles in sorted(
            titles_by_group.items(), key=lambda item: -len(item[1])
        )
    ]


def _flatten_settings(value: Any, key: str) -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the text of each setting that has a value."""
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _UNREPORTED_SETTINGS:
                yield from _flatten_settings(item, f"{key}.{name}".removeprefix("."))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value[:_MAX_LISTED_ITEMS], start=1):
            yield from _flatten_settings(item, f"{key}[{number}]")
        if len(value) > _MAX_LISTED_ITEMS:
            yield key, f"{len(value) - _MAX_LISTED_ITEMS:,} more"
    elif isinstance(value, list):
        if value:
            yield key, format_list(pd.Series([_format_setting(item) for item in value]))
    elif value is not None:
        yield key, _format_setting(value)


def _format_setting(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    # The directories of an absolute path would tell a recipient about the lab's computers.
    return PurePosixPath(value).name if value.startswith(("/", "~/")) else value

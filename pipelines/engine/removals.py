"""Guard against results that would disappear unnoticed: removed sections, traits and files."""

import glob
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pipelines.engine.study import Study
from pipelines.readers.files import format_examples
from warehouse.common.errors import InterlociError
from warehouse.storage.manifest import AnalysisState, OutputRecord


def find_removed_results(
    previous: Mapping[str, AnalysisState], current: Mapping[str, AnalysisState]
) -> dict[str, OutputRecord]:
    """Return, by step, each output in `previous` that `current` lacks wholly or in some units."""
    return {
        name: state.output
        for name, state in previous.items()
        if state.output and (name not in current or _list_removed_units(state, current[name]))
    }


def describe_removals(
    previous: Mapping[str, AnalysisState], current: Mapping[str, AnalysisState], kept_days: float
) -> Iterator[tuple[str, str]]:
    """Yield each step of `find_removed_results(previous, current)` with a message for the owner.

    Args:
        previous: The states before a refresh.
        current: The states after it.
        kept_days: The setting `keep_removed_days`.
    """
    remedy = f" Restoring that within {kept_days:g} days reuses them." if kept_days else ""
    for name in find_removed_results(previous, current):
        if name in current:
            units = _list_removed_units(previous[name], current[name])
            subject = f"the results of {len(units):,} trait(s) ({format_examples(units)})"
        else:
            subject = "its results"
        yield name, f"Removed {subject}, after a change to the study file or its inputs.{remedy}"


def _list_removed_units(previous: AnalysisState, current: AnalysisState) -> list[str]:
    if previous.output is None or current.output is None:
        return []
    return sorted(previous.output.unit_names - current.output.unit_names)


def require_pattern_members(study: Study, name: str, previous: OutputRecord | None) -> None:
    """Raise `InterlociError` if a file that an unchanged glob pattern matched has vanished.

    Args:
        study: The parsed study file.
        name: The analysis whose settings can have patterns.
        previous: Its published output.
    """
    if previous is None:
        return
    settings = study.settings[name].model_dump(mode="json")
    patterns = set(_iter_patterns(settings)) & set(_iter_patterns(previous.run.settings))
    for pattern in sorted(patterns):
        vanished = [
            label
            for label in previous.run.input_hashes
            if _matches_pattern(label, pattern) and not (study.directory / label).exists()
        ]
        if vanished:
            raise InterlociError(
                f"`{pattern}` no longer matches {format_examples(vanished)}, which the published "
                "results include. Restore the missing files; or, to go on without them, change "
                "the pattern or list the remaining files."
            )


def _matches_pattern(label: str, pattern: str) -> bool:
    """Return whether a file matches `pattern`, which can be a PLINK prefix without a suffix."""
    expanded = str(Path(pattern).expanduser())
    return fnmatchcase(label, expanded) or fnmatchcase(label, f"{expanded}.*")


def _iter_patterns(settings: object, *, is_path: bool = False) -> Iterator[str]:
    """Yield each glob pattern under a key `file` of the JSON value `settings`."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from _iter_patterns(value, is_path=key == "file")
    elif isinstance(settings, list):
        for value in settings:
            yield from _iter_patterns(value, is_path=is_path)
    elif is_path and isinstance(settings, str) and glob.escape(settings) != settings:
        yield settings

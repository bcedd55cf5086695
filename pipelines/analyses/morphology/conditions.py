"""Interpret the names of conditions: the control, and single and double knock-downs."""

from pipelines.readers.signals.cells import parse_condition_genes
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name

_CONTROL_NAMES = ("scramble", "scrambled", "scr", "control", "ctrl", "non-targeting", "nt", "mock")


def normalize_condition(condition: str) -> tuple[str, ...]:
    """Return a key for `condition` that ignores letter case and the order of its genes."""
    return parse_condition_genes(condition.casefold())


def get_silenced_genes(condition: str) -> tuple[str, ...]:
    """Return the genes of `condition`, without a control that only tops up the dose."""
    return tuple(gene for gene in normalize_condition(condition) if gene not in _CONTROL_NAMES)


def find_control(requested: str | None, conditions: list[str]) -> str:
    """Return the control, as `conditions` spells it.

    Args:
        requested: The study's `morphology.control`, or None to look for a conventional name.
        conditions: The distinct conditions of the cells.
    """
    keys = {normalize_condition(name) for name in ([requested] if requested else _CONTROL_NAMES)}
    matches = [condition for condition in conditions if normalize_condition(condition) in keys]
    if len(matches) > 1:
        raise InterlociError(f"Name one of {' and '.join(matches)} as `morphology.control`.")
    if not matches:
        hint = suggest_closest_name(requested or "scramble", conditions)
        raise InterlociError(f"`morphology.control` must name one of the conditions.{hint}")
    return matches[0]


def find_double_knockdowns(conditions: list[str]) -> dict[str, list[str]]:
    """Return each double knock-down whose two single knock-downs are in `conditions`, with them."""
    by_genes = {get_silenced_genes(name): name for name in sorted(conditions, key=len)}
    doubles = {}
    for condition in conditions:
        singles = [by_genes.get((gene,), "") for gene in get_silenced_genes(condition)]
        if len(set(singles)) == len(singles) == 2 and all(singles):
            doubles[condition] = singles
    return doubles

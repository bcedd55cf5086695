"""Tell disclosure control which of a study's traits a few samples dominate."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from compute.core.arrays import FloatArray
from compute.stats.coarsening import has_dominated_ranks, is_dominated
from compute.stats.disclosure import MIN_GROUP_SIZE
from pipelines.framework.context import AnalysisContext
from warehouse.disclosure.policy import DOMINATED_RANKS_CLAIM, DOMINATED_TRAITS_CLAIM


def register_dominated_traits(
    context: AnalysisContext[Any], traits: pd.DataFrame, all_traits: pd.DataFrame | None = None
) -> list[str]:
    """Record and return the traits whose statistics this and later analyses must withhold.

    Args:
        context: The running analysis. Without a disclosure policy, no trait is returned.
        traits: One column per trait, and one row per sample.
        all_traits: The same with any further samples that some analyses use.
    """
    if context.writer.policy is None:
        return []
    tables = [traits] if all_traits is None or all_traits is traits else [traits, all_traits]

    def select_traits(names: Iterable[str], predicate: Callable[[FloatArray], bool]) -> list[str]:
        return [
            name for name in names if any(predicate(each[name].to_numpy(float)) for each in tables)
        ]

    names = select_traits(traits, is_dominated)
    context.register_traits(DOMINATED_TRAITS_CLAIM, names)
    tied_names = select_traits(names, has_dominated_ranks)
    context.register_traits(DOMINATED_RANKS_CLAIM, tied_names)
    for name in names:
        consequence = (
            "They are withheld, since the other samples are too few or have nearly one value."
            if name in tied_names
            else "All but its tests on ranks are withheld. Look for a mistyped value, or transform "
            "the trait."
        )
        context.add_note(
            f"Fewer than {MIN_GROUP_SIZE} samples hold most of its variance, and its statistics "
            f"would reveal their data. {consequence}",
            trait=name,
        )
    return names

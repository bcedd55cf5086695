"""Report a cross's map diagnostics, in `interloci check` and as checks of a refresh."""

from dataclasses import dataclass

import pandas as pd

from compute.qtl.cross import Cross
from compute.qtl.diagnostics import (
    MIN_DUPLICATE_CONCORDANCE,
    find_distorted_markers,
    find_duplicated_samples,
    find_misplaced_markers,
)
from pipelines.analyses.qtl.cross import CrossGenotypes
from pipelines.readers.files import format_examples

CHECKS = {
    "duplicated_samples": "No two samples have nearly the same genotypes.",
    "segregation": "Every autosomal marker segregates in Mendelian proportions.",
    "marker_order": "No marker is linked more tightly to a distant region than to its own.",
}
_MAX_EXAMPLES = 8


@dataclass(frozen=True)
class Diagnostic:
    """The outcome of one of `CHECKS`.

    Attributes:
        name: Its key in `CHECKS`.
        summary: A sentence with counts, which can be published.
        items: The samples or markers that fail. They are shown only in the terminal and the log.
    """

    name: str
    summary: str
    items: list[str]

    @property
    def private_report(self) -> str:
        """The summary, with examples of what fails."""
        return f"{self.summary} {format_examples(self.items, _MAX_EXAMPLES)}".rstrip()


def diagnose_cross(
    cross: Cross, genotypes: CrossGenotypes
) -> tuple[list[Diagnostic], pd.DataFrame]:
    """Return the outcome of each check of `cross`, and the rows of `qtl_marker_problems`.

    Args:
        cross: The cross.
        genotypes: Names its samples and markers.
    """
    sample_ids, variant_ids = genotypes.samples["sample"], genotypes.variants["variant"]
    duplicates = sample_ids.to_numpy()[find_duplicated_samples(cross)]
    distorted = variant_ids.to_numpy()[find_distorted_markers(cross)]
    misplaced = variant_ids.to_numpy()[find_misplaced_markers(cross)]
    diagnostics = [
        Diagnostic(
            "duplicated_samples",
            f"{len(duplicates):,} pairs of samples share at least "
            f"{MIN_DUPLICATE_CONCORDANCE:.0%} of their genotypes.",
            [" = ".join(pair) for pair in duplicates],
        ),
        Diagnostic(
            "segregation",
            f"{len(distorted):,} markers have distorted segregation.",
            list(distorted),
        ),
        Diagnostic(
            "marker_order",
            f"{len(misplaced):,} markers seem misplaced.",
            [" near ".join(pair) for pair in misplaced],
        ),
    ]
    problems = [(variant, "segregation distortion", None) for variant in distorted]
    problems += [(variant, "misplaced", partner) for variant, partner in misplaced]
    return diagnostics, pd.DataFrame(problems, columns=["variant", "problem", "linked_variant"])

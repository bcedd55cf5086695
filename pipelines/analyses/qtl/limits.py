"""The sizes and designs beyond which a QTL scan is refused."""

import numpy as np

from compute.qtl.cross import Cross, is_multiparent
from compute.qtl.models import define_genotype_classes
from pipelines.analyses.qtl.settings import QtlSection
from warehouse.common.errors import InterlociError

MAX_PROBABILITIES = 500_000_000  # 4 GB
MAX_MIXED_MODEL_SAMPLES = 10_000
MAX_PAIR_POSITIONS = 10_000


def require_within_limits(cross: Cross, section: QtlSection) -> None:
    """Refuse a scan that does not fit in memory, or a two-QTL model with too many parameters."""
    marker_count = sum(len(part.positions) for part in cross.chromosomes)
    genome_length = sum(np.ptp(part.positions) for part in cross.chromosomes)

    def count_grid_positions(step_cm: float) -> float:
        return genome_length / step_cm if step_cm else marker_count

    position_count = count_grid_positions(section.step_cm)
    position_count += marker_count if section.at_markers and section.step_cm else 0
    class_count = len(define_genotype_classes(cross, cross.chromosomes[0]).labels)
    probability_count = position_count * cross.sample_count * class_count
    if probability_count > MAX_PROBABILITIES:
        raise InterlociError(
            f"`qtl` needs {probability_count:,.0f} genotype probabilities, above the limit of "
            f"{MAX_PROBABILITIES:,}. Set `at_markers: false`, or a larger `step_cm`."
        )
    if section.model == "mixed" and cross.sample_count > MAX_MIXED_MODEL_SAMPLES:
        raise InterlociError(
            f"`qtl.model`: `mixed` takes up to {MAX_MIXED_MODEL_SAMPLES:,} samples, and there are "
            f"{cross.sample_count:,}. Use `linear`."
        )
    if not section.pairs:
        return
    if is_multiparent(cross.cross_type):
        raise InterlociError(
            f"`qtl.pairs` needs a cross of two parents, since {class_count} founders give an "
            f"interaction {(class_count - 1) ** 2} parameters. Use `pairwise`, which tests markers."
        )
    pair_position_count = count_grid_positions(section.effective_pair_step_cm)
    if pair_position_count > MAX_PAIR_POSITIONS:
        raise InterlociError(
            f"`qtl.pairs` would pair {pair_position_count:,.0f} positions, above the limit of "
            f"{MAX_PAIR_POSITIONS:,}. Set a larger `pair_step_cm`."
        )

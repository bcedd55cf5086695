"""Records of which rows of a file were kept, rejected or repaired, and why."""

from collections import Counter

import numpy as np

from compute.core.arrays import BoolArray


class RowOutcomes:
    """The outcome of each row of one batch.

    A rejected row is counted once, under the first reason that applies.

    Attributes:
        is_kept: Whether each row has escaped rejection so far, shape (n_rows,).
        rejected: The number of rejected rows, by reason.
    """

    def __init__(self, row_count: int) -> None:
        """Start with `row_count` rows, all of them kept."""
        self.is_kept = np.ones(row_count, bool)
        self.rejected: Counter[str] = Counter()
        self._repair_masks: dict[str, BoolArray] = {}

    def reject_rows(self, reason: str, mask: BoolArray) -> None:
        """Reject rows.

        Args:
            reason: The value that is published as `variant_counts.outcome`.
            mask: True for each row to reject, shape (n_rows,).
        """
        count = np.count_nonzero(mask & self.is_kept)
        if count:
            self.rejected[reason] += int(count)
            self.is_kept &= ~mask

    def record_repair(self, description: str, mask: BoolArray) -> None:
        """Record that rows were modified.

        Args:
            description: The rest of a sentence that starts with "N rows".
            mask: True for each modified row, shape (n_rows,).
        """
        self._repair_masks[description] = mask

    @property
    def repaired(self) -> Counter[str]:
        """The number of kept rows that had each repair. Zero counts are omitted."""
        counts: Counter[str] = Counter()
        for description, mask in self._repair_masks.items():
            count = int(np.sum(mask & self.is_kept))
            if count:
                counts[description] = count
        return counts

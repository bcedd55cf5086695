"""Interactions of linked markers share a representative."""

import numpy as np

from compute.ld.variant_sets import find_representative_sets


def test_a_set_joins_another_only_if_every_variant_is_linked():
    rng = np.random.default_rng(0)
    first, second, unlinked = rng.binomial(2, 0.4, (3, 500)).astype(np.float32)
    swapped_proxy = np.where(rng.random(500) < 0.1, unlinked, 2 - first)
    swapped_proxy[:10] = np.nan
    dosages = np.array([first, swapped_proxy, second, unlinked, second])
    variant_sets = [(0, 2), (1, 2), (1, 3), (0, 4), (0, 2, 3), (0, 3)]
    representatives = find_representative_sets(variant_sets, dosages, ["1", "1", "2", "2", "3"])
    assert representatives == [0, 0, 2, 3, 4, 2]

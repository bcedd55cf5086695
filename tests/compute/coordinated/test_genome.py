"""Test the partition of the genome into even and odd parts."""

import numpy as np
import pandas as pd

from compute.coordinated.genome import GenomePartition


def test_numbered_autosomes_take_the_parity_of_their_number():
    partition = GenomePartition.from_chromosomes(pd.Series(["1", "1", "3", "4", "X", "MT", "0"]))
    assert partition.names == ["1", "3", "4"]
    assert list(partition.is_even) == [False, False, True]


def test_unnumbered_chromosomes_alternate():
    partition = GenomePartition.from_chromosomes(pd.Series(["2L", "2R", "3L"]))
    assert list(partition.is_even) == [False, True, False]


def test_many_scaffolds_are_pooled():
    scaffolds = np.repeat([f"scaffold{index}" for index in range(500)], 3)
    partition = GenomePartition.from_chromosomes(pd.Series(["X", *scaffolds]))
    assert len(partition.names) == 39
    assert partition.names[0] == "scaffold0 to scaffold12"
    assert partition.autosomal_parts[0] == 1

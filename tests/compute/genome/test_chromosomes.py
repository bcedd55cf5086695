"""Tests of chromosome names and their order."""

import pytest

from compute.genome.chromosomes import map_chromosome_names, rank_chromosomes


@pytest.mark.parametrize(
    ("names", "build", "expected"),
    [
        (["chr7", "07", "Chr7", "chrM", "x", "23"], "GRCh38", ["7", "7", "7", "MT", "X", "X"]),
        (["23", "26"], "CanFam3", ["23", "26"]),
        (["chrIV", "chrX"], "sacCer3", ["4", "10"]),
        (["IX", "X"], None, ["9", "10"]),
        (["chrI", "chrX"], "WBcel235", ["I", "X"]),
        (["2L", "scaffold_1", "un", "0"], None, ["2L", "scaffold_1", "0", "0"]),
    ],
)
def test_chromosome_names_are_normalized(names, build, expected):
    canonical_names = map_chromosome_names(names, build)
    assert [canonical_names[name] for name in names] == expected


def test_chromosomes_are_ranked_in_genome_order():
    ordered = ["1", "2", "2L", "10", "X", "Y", "MT", "ctg2", "ctg10", "0"]
    assert rank_chromosomes(ordered[::-1]).tolist() == list(range(10))[::-1]

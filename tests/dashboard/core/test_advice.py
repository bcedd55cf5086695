"""Advice on study files is removed from a message, and its statements are kept."""

import pytest

from dashboard.core.advice import remove_advice


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Clumped by distance. Set `ld_reference` to clump by LD.", "Clumped by distance."),
        ("It is inflated. For unrelated samples, set `gwas.model: linear`.", "It is inflated."),
        (
            "No network is built: give `coexpression`. 3 are left.",
            "No network is built. 3 are left.",
        ),
        (
            "No network is built: give `coexpression`. It is slow.",
            "No network is built. It is slow.",
        ),
        ("its units differ; declare `factor` under `trait_scales`", "its units differ."),
        ("`height`: 3 of 9 samples have no name. Set 2 is impure.",) * 2,
    ],
)
def test_only_imperative_clauses_are_removed(message, expected):
    assert remove_advice(message) == expected

"""Joining a study's inputs by sample ID."""

import re

import numpy as np
import pandas as pd
import pytest


def test_row_order_changes_nothing_and_dropped_samples_are_counted(published):
    query = "SELECT beta, se FROM associations ORDER BY trait, variant"
    expected = published.query_rows(query)
    trait_file = published.studies_directory / "one.csv"
    traits = pd.read_csv(trait_file, dtype=str).sample(frac=1, random_state=0)
    traits.to_csv(trait_file, index=False)
    published.refresh_without_dagster("one")
    np.testing.assert_array_equal(published.query_rows(query), expected)

    traits.iloc[:3, 0] = ["x", "y", "z"]
    traits.to_csv(trait_file, index=False)
    published.refresh_without_dagster("one")
    query = "SELECT source, outcome, n FROM sample_counts WHERE n < 10 ORDER BY ALL"
    assert published.query_rows(query) == [
        ("covariates", "not in the phenotypes", 3),
        ("genotypes", "not in the phenotypes", 3),
        ("phenotypes", "not in the genotypes", 3),
    ]


@pytest.mark.parametrize(
    ("edit_traits", "message"),
    [
        (lambda traits: traits.rename(index="x{}".format), "none of its sample IDs"),
        (
            lambda traits: traits.rename(index={"SECRET005": "secret005"}),
            "1 IDs differ .* only by letter case",
        ),
        (lambda traits: traits.T, "samples are in its columns"),
    ],
)
def test_ids_that_do_not_match_stop_the_study(published, edit_traits, message):
    trait_file = published.studies_directory / "one.csv"
    edit_traits(pd.read_csv(trait_file, index_col=0)).to_csv(trait_file)
    assert re.search(message, str(published.refresh_without_dagster("one")[0]))
    assert published.query_rows("SELECT trait FROM traits ORDER BY 1") == [("height",), ("noise",)]

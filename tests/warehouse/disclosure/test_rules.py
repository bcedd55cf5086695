"""The rules, on arrays and on rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from compute.stats import coarsening
from compute.stats.pvalues import neglog10p_to_z, z_to_neglog10p
from warehouse.disclosure.columns import find_column_roles
from warehouse.disclosure.paths import PathRedactor, shorten_labels
from warehouse.disclosure.policy import DisclosurePolicy
from warehouse.schema.registry import TABLES


def test_rounded_effects_and_pvalues_stay_close_and_keep_their_distribution():
    rng = np.random.default_rng(0)
    ses, z_scores = np.exp(rng.normal(0, 5, 50_000)), rng.normal(size=50_000)
    z_scores[:500] *= 30
    offsets = coarsening.compute_grid_offsets(1000.0 + 137 * np.arange(50_000))
    betas, rounded_ses = coarsening.round_effects(z_scores * ses, ses, offsets)
    assert np.abs(betas / ses - z_scores).max() <= 0.05
    assert np.abs(rounded_ses / ses - 1).max() <= 0.0203
    exact = z_to_neglog10p(z_scores)
    rounded = coarsening.round_neglog10p(exact, offsets)
    assert np.abs(neglog10p_to_z(rounded) - np.abs(z_scores)).max() <= 0.05
    assert np.array_equal(rounded[exact >= 3], exact[exact >= 3])
    assert np.median(rounded) == pytest.approx(np.median(exact), rel=0.005)


def test_steps_follow_the_sample_size():
    counts = np.array([4, 45, 300, 50_000, 300])
    rounded = coarsening.round_proportions(np.array([0.3137] * 4 + [0]), counts)
    assert list(rounded) == [0.5, 0.4, 0.32, 0.3137, 0.01]
    means, sds = coarsening.round_moments(
        np.array([171.37, 171.37, 3.3]), np.array([9.13, 9.13, 0]), np.array([10, 1000, 10])
    )
    assert (list(means), list(sds)) == ([170, 171.35, 3.3], [9, 9.15, 0])


def test_only_a_few_extreme_samples_dominate():
    rng = np.random.default_rng(1)
    assert sum(coarsening.is_dominated(rng.normal(size=45)) for _ in range(200)) == 0
    values = np.append(rng.normal(size=300), np.nan)
    for count, expected in [(1, True), (4, True), (6, False)]:
        assert coarsening.is_dominated(np.append(values, [90] * count)) == expected


def test_every_effect_and_frequency_of_a_variant_has_a_rule():
    roles = {name: find_column_roles(table) for name, table in TABLES.items()}
    for name in ("eqtls", "pairwise", "meta_associations", "regle_weights", "regle_joint"):
        assert roles[name].has_variant_statistics
    for name, table in TABLES.items():
        if roles[name].is_per_variant:
            betas = {column.name for column in table.columns if "beta" in column.name}
            betas.discard("claimed_beta")  # it comes from the study file
            assert betas <= {*roles[name].rounded, *dict(roles[name].effects)}, name


def test_rows_of_rare_variants_terms_and_dominated_traits_are_withheld(tmp_path):
    variants = pd.DataFrame({"variant": ["rare", "common"], "eaf": [0.98, 0.025], "call_rate": 1.0})
    variants.to_parquet(tmp_path / "variants.parquet")
    policy = DisclosurePolicy(
        sample_count=100,
        dominated_traits=frozenset({"slipped"}),
        imported_traits=frozenset({"imported"}),
        variants_path=tmp_path / "variants.parquet",
    )
    rows = pd.DataFrame(
        [
            ("safe", "common", 5),
            ("rare variant", "rare", 5),
            ("rare pair", "common", 4),
            ("slipped", "common", 5),
            ("imported", "rare", 5),
        ],
        columns=["trait", "variant_b", "carriers"],
    ).assign(variant_a="common", beta=0.123, se=0.1, neglog10p=0.66)
    kept = policy.withhold_rows(TABLES["pairwise"], pa.Table.from_pandas(rows))
    assert kept["trait"].to_pylist() == ["safe", "imported"]
    safe_beta, imported_beta = policy.round_rows(TABLES["pairwise"], kept)["beta"].to_pylist()
    assert safe_beta != imported_beta == 0.123
    # Signals exist only where a scan was published, and they are on its scale.
    assert len(policy.withhold_rows(TABLES["signals"], pa.Table.from_pandas(rows))) == len(rows)


@pytest.mark.parametrize(
    ("table", "rows", "column", "expected"),
    [
        ("variants", {"hwe_neglog10p": [0.31, 0.34, 6.7]}, "hwe_neglog10p", [0, 0, 6]),
        ("locus_points", {"r2": [0.0012, 0.8137, 1.0]}, "r2", [0, 0.82, 1]),
        ("eqtel_cells", {"n": [101, None, 6]}, "n", [100, None, 5]),
        ("hypotheses", {"claimed_neglog10p": [2.345]}, "claimed_neglog10p", [2.345]),
        ("meta_effects", {"beta": [0.123], "se": [0.1], "pooled_neglog10p": [9]}, "beta", [0.123]),
    ],
)
def test_columns_with_a_rule_of_their_own(table, rows, column, expected):
    rounded = DisclosurePolicy(sample_count=300).round_rows(TABLES[table], pa.table(rows))
    assert rounded[column].to_pylist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("../Jane Doe/visit 1/a.csv, line 3: empty", "a.csv, line 3: empty"),
        ("`/home/jane/b` is missing", "`b` is missing"),
        ("Cannot read ~/jane/b.bed (or raw/jane/chr*.bed).", "Cannot read b.bed (or chr*.bed)."),
        ("mg/dL and/or 1 / 2 of A/T, see https://example.org/a.html", None),
    ],
)
def test_directories_are_removed_from_text(text, expected):
    redactor = PathRedactor(["../Jane Doe/visit 1/a.csv"])
    assert redactor.redact_value({"key": [text, 1]}) == {"key": [expected or text, 1]}


def test_inputs_with_one_file_name_stay_distinct():
    assert shorten_labels({"a/x.bed": "1", "b/x.bed": "2"}) == {"x.bed": "1", "x.bed (2)": "2"}

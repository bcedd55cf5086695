"""Each route to one simulated person works on the exact results, and fails on the published."""

import os
import stat

import duckdb
import numpy as np
import pandas as pd
import pytest

from testing.disclosure_attacks import (
    TARGET_VALUE,
    add_target_study,
    compute_signals,
    estimate_target_value,
)
from testing.workspace import WorkspaceDriver

SAMPLE_COUNT, VARIANT_COUNT = 300, 2000
GWAS = {"model": "linear", "min_maf": 0, "transform": "none"}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """One cohort as `human`, as `mouse`, and as `later`, a release without the first person."""
    lab = WorkspaceDriver(tmp_path_factory.mktemp("disclosure"))
    target = add_target_study(lab, "human", SAMPLE_COUNT, VARIANT_COUNT, gwas=GWAS)
    (lab.root / "jane_doe").mkdir()
    (lab.studies_directory / "human.csv").rename(lab.root / "jane_doe/human.csv")
    inputs = {"genotypes": "human.bed", "phenotypes": "../jane_doe/human.csv"}
    inputs["disclosure_control"] = None
    lab.write_study("human", **inputs, gwas=GWAS)
    lab.write_study("mouse", **inputs, gwas=GWAS, species="mouse")
    lab.write_study("later", **inputs, samples="human.keep")
    lab.write_study("ranks", **inputs, gwas={"model": "linear", "traits": ["slipped"]})
    for key in ("human", "mouse", "later", "ranks"):
        assert lab.refresh_without_dagster(key) == []
    return lab, target


def read_table(lab, table, study):
    return lab.query_frame(f"FROM {table} WHERE study = '{study}'")


@pytest.mark.parametrize("route", ["eaf", "se", "outlier"])
def test_genotypes_are_recovered_only_from_exact_results(studies, route):
    lab, target = studies
    exact, published = (
        target.score_signal(compute_signals(read_table(lab, "associations", study))[route])
        for study in ("mouse", "human")
    )
    assert exact > 0.85
    assert published < target.guessing_accuracy + 0.06


def test_two_releases_one_person_apart_reveal_neither_genotypes_nor_value(studies):
    lab, target = studies
    before, after = (
        read_table(lab, "variants", study).set_index("variant")["eaf"]
        for study in ("human", "later")
    )
    difference = SAMPLE_COUNT * before - (SAMPLE_COUNT - 1) * after
    assert target.score_signal(difference) < target.guessing_accuracy + 0.06
    assert before["single0"] == after["single0"] > 0
    assert estimate_target_value(read_table(lab, "traits", "mouse")) == pytest.approx(TARGET_VALUE)
    assert abs(estimate_target_value(read_table(lab, "traits", "human")) - TARGET_VALUE) > 1
    assert (read_table(lab, "trait_histograms", "human")["n"] % 5 == 0).all()


def test_a_singleton_reveals_its_carriers_value_only_in_exact_results(studies):
    lab, _ = studies
    query = (
        "SELECT beta, neglog10p, reason FROM associations WHERE variant = 'single0' AND trait = "
    )
    ((beta, _, _),) = lab.query_rows(f"{query} 'full' AND study = 'mouse'")
    assert beta == pytest.approx(TARGET_VALUE, abs=0.2)
    assert lab.query_rows(f"{query} 'full' AND study = 'human'") == [(None, None, "withheld")]
    for table in ("top_hits", "manhattan_points"):
        assert not read_table(lab, table, "human")["variant"].str.startswith("single").any()


def test_a_dominated_trait_keeps_only_its_scan_on_ranks(studies):
    lab, target = studies
    traits = read_table(lab, "traits", "ranks").set_index("trait")
    assert list(traits.index[traits["mean"].isna() & traits["sd"].isna()]) == ["slipped"]
    assert lab.query_rows("SELECT trait FROM notes WHERE study = 'ranks' AND note ^@ 'Fewer'") == [
        ("slipped",)
    ]
    scan = read_table(lab, "associations", "ranks").set_index("variant")
    assert scan["beta"].notna().all()
    assert scan["raw_beta"].isna().all()
    assert target.score_signal(scan["beta"] / scan["se"]) < target.guessing_accuracy + 0.06


def test_published_effects_are_close_and_summaries_come_from_exact_values(studies):
    lab, _ = studies
    condition = "trait = 'full' AND variant ^@ 'v' ORDER BY pos"
    published = lab.query_frame(f"FROM associations WHERE study = 'human' AND {condition}")
    exact = lab.query_frame(f"FROM associations WHERE study = 'mouse' AND {condition}")
    stored = lab.query_private_frame(
        f"FROM private.exact_associations WHERE study = 'human' AND {condition}"
    )
    columns = ["eaf", "beta", "se", "neglog10p"]
    pd.testing.assert_frame_equal(stored[columns], exact[columns], rtol=1e-9)
    assert 0.04 < (abs(published["beta"] - exact["beta"]) / exact["se"]).max() <= 0.05
    np.testing.assert_allclose(published["se"], exact["se"], rtol=0.0203)
    is_strong = exact["neglog10p"] >= 3
    assert is_strong.any()
    pd.testing.assert_frame_equal(published[is_strong][columns[1:]], exact[is_strong][columns[1:]])
    ((strongest,),) = lab.query_rows(
        "SELECT observed FROM qq_points WHERE study = 'human' AND trait = 'full' AND rank = 2"
    )
    assert strongest == pytest.approx(exact["neglog10p"].nlargest(2).iloc[-1], rel=1e-9)
    join = f"ANTI JOIN associations USING (study, trait, variant, {', '.join(columns)})"
    assert lab.query_rows(f"FROM top_hits {join}") == []


def test_no_published_table_names_an_inputs_directory(studies):
    lab, _ = studies
    tables = ("runs", "analyses", "notes", "checks", "studies")
    text = str([lab.query_rows(f"FROM {table}") for table in tables])
    assert "human.csv" in text
    assert "jane_doe" not in text


def test_export_of_significant_results_has_no_other_statistic_of_a_variant(studies, tmp_path):
    lab, _ = studies
    lab.run_command("export", tmp_path / "hits.duckdb", "--significant")
    assert stat.S_IMODE((tmp_path / "hits.duckdb").stat().st_mode) == 0o600
    expected = lab.query_rows("SELECT sum(n_significant) FROM scans")[0][0]
    with duckdb.connect(tmp_path / "hits.duckdb") as connection:
        counts = {
            table: connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for table in ("associations", "variants", "traits", "top_hits", "manhattan_points")
        }
    assert 0 < counts["associations"] == expected
    assert max(counts["top_hits"], counts["manhattan_points"]) <= expected
    assert (counts["variants"], counts["traits"]) == (0, 16)


def test_results_are_readable_only_by_the_owner_and_the_configured_group(lab):
    def list_modes():
        store = lab.root / "store"
        paths = [store, *(store / "parts").rglob("*"), *(store / "snapshots").rglob("*")]
        return {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths}

    add_target_study(lab, "s", 50, 20, gwas={"model": "linear", "traits": ["full"]})
    assert lab.refresh_without_dagster("s") == []
    assert list_modes() == {0}
    lab.write_settings(group=os.getegid())
    lab.run_command("status")
    assert list_modes() == {0o040, 0o050}
    lab.edit_study("s", gwas={"model": "linear", "traits": ["other"]})
    assert lab.refresh_without_dagster("s") == []
    assert list_modes() == {0o040, 0o050}
    assert lab.workspace.private_directory.stat().st_mode & 0o077 == 0
    lab.write_settings(group="no-such-group")
    assert "has no such group" in lab.run_command("status", expect_success=False)

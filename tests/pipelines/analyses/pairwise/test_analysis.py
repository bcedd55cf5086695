"""The `pairwise` analysis: variant lists, and known interactions in a real yeast cross."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    "text", ["v70\nv3\n", "My hits\n\nrank;SNP\n1;v3\n2;v70\n3;rs9\n", "v3, v70"]
)
def test_listed_variants_are_scanned_against_all_variants(published, text):
    (published.studies_directory / "set.txt").write_text(text)
    section = {"traits": "height", "variants": "set.txt", "against": "all", "model": "linear"}
    published.edit_study("one", pairwise=section | {"tests": "additive"})
    assert published.refresh_without_dagster("one") == []
    assert published.query_rows("SELECT n_tested FROM pair_scans") == [(2 * 118 + 1,)]
    significant_pairs = published.query_rows(
        "SELECT variant_a, variant_b FROM pairwise WHERE significant"
    )
    assert significant_pairs == [("v10", "v70")]


def test_list_of_unknown_variants_is_rejected(published):
    (published.studies_directory / "set.txt").write_text("rs1\nrs2\n")
    published.edit_study("one", pairwise={"variants": "set.txt"})
    assert "only 0 of its 2 lines" in str(published.refresh_without_dagster("one")[0])


def parse_genome_positions(marker_names):
    """Return the position along the whole genome with which each yeast marker's name starts."""
    return [int(name.split("_")[0]) for name in marker_names]


def test_known_yeast_interactions_are_detected(yeast, data, lab):
    known_pairs = pd.read_csv(data / "yeast-bloom2013/expected_pairwise_epistasis.tsv", sep="\t")
    strong_pairs = known_pairs[known_pairs["p"] < 1e-9]
    (lab.studies_directory / "yeast.yaml").write_text(
        (yeast.studies_directory / "yeast.yaml").read_text()
    )
    traits = list(strong_pairs["trait"].unique())
    lab.edit_study("yeast", gwas=None, iform=None, pairwise={"traits": traits})
    assert lab.refresh_without_dagster("yeast") == []

    interactions = lab.query_frame("FROM interactions")
    verdicts = []
    for expected in strong_pairs.itertuples():
        candidates = interactions[interactions["trait"] == expected.trait]
        positions = np.array([parse_genome_positions(pair) for pair in candidates["variants"]])
        expected_positions = parse_genome_positions([expected.marker1, expected.marker2])
        distances = np.abs(positions - expected_positions).max(axis=1)
        has_two_linked_qtl = expected.trait == "YPD:37C"
        assert distances.min() < (120_000 if has_two_linked_qtl else 40_000)
        nearest = candidates.iloc[distances.argmin()]
        assert np.sign(nearest["beta"]) == np.sign(expected.t)
        verdicts.append(nearest["verdict"])
    assert len(verdicts) == 6
    assert set(verdicts) <= {"supported", "scale_dependent", "underpowered"}
    assert verdicts[0] == "supported"


def test_both_marginal_tests_find_a_listed_variant_and_judge_it(published, monkeypatch):
    (published.studies_directory / "set.txt").write_text("v10\nv3\n")
    section = {"traits": "height", "variants": "set.txt", "marginal": "set.txt"}
    results = []
    for seed, max_exact_samples in enumerate([10_000, 100]):
        monkeypatch.setattr("pipelines.analyses.pairwise.marginal.MAX_SAMPLES", max_exact_samples)
        published.edit_study("one", pairwise=section, seed=seed)
        assert published.refresh_without_dagster("one") == []
        rows = published.query_frame("FROM marginal_epistasis").set_index("variant")
        assert rows["significant"].to_dict() == {"v3": False, "v10": True}
        assert rows["verdict"].notna().equals(rows["significant"])
        assert rows.loc["v10", "lead_variant"] == "v10"
        assert rows["q_value"].notna().equals(rows["verdict"].isin(["supported", "suggestive"]))
        results.append(rows["z"].to_numpy())
    np.testing.assert_allclose(*results, rtol=0.1, atol=0.2)

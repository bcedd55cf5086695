"""The `regle:` and `regle_transfer:` sections, from waveform files to published tables."""

import numpy as np
import pandas as pd
import pytest

from compute.regle.simulate import simulate_spirograms
from compute.simulation.genotypes import simulate_chromosome
from pipelines.analyses.regle.curves import prepare_curves
from pipelines.analyses.regle.settings import EmbeddingSection
from pipelines.demo.plink_writer import write_bed
from pipelines.engine.plan import plan_study
from testing.studies.cohorts import build_variant_frame
from testing.studies.signals import simulate_curve_table
from warehouse.common.errors import InterlociError
from warehouse.publishing.repair import ensure_current_snapshot


def load_curves(directory, waveforms, **settings):
    """Return the prepared curves of the file `waveforms` in `directory`."""
    return prepare_curves(EmbeddingSection(waveforms=waveforms, **settings), directory, None)


def test_every_file_format_gives_the_same_curves(tmp_path):
    table = simulate_curve_table()
    curves, ids = table.to_numpy().reshape(120, 2, 24), table.index.to_numpy(str)
    table.assign(age=50, visit_1=1)[["age", "visit_1", *sorted(table)]].to_csv(
        tmp_path / "sorted.csv", sep=";", decimal=","
    )
    table.rename(columns=lambda name: name.replace("_", "-")).to_parquet(tmp_path / "wide.parquet")
    lists = {"id": ids, "a": list(curves[:, 0]), "b": list(curves[:, 1])}
    pd.DataFrame(lists).to_parquet(tmp_path / "lists.parquet")
    np.savez(tmp_path / "all.npz", ids=ids, curves=curves.swapaxes(1, 2))
    np.save(tmp_path / "bare.npy", curves)
    (tmp_path / "ids.txt").write_text(
        "".join(f"F{row // 2} {sample}\n" for row, sample in enumerate(ids))
    )
    npy_spec = {"file": "bare.npy", "ids": "ids.txt"}
    for spec in ("sorted.csv", "wide.parquet", "lists.parquet", "all.npz", npy_spec):
        result = load_curves(tmp_path, spec)
        assert result.plain.curves == pytest.approx(curves, abs=1e-5)
        assert list(result.outcomes.index) == list(ids)


@pytest.mark.parametrize(
    "format_name",
    [
        lambda channel, index: f"V{channel + 1}.{index + 1}",
        lambda channel, index: f"t{index}_lead{channel}",
        lambda channel, index: f"{'ab'[channel]}{index - 9}".replace("-", "."),
        lambda channel, index: f"{'ab'[channel]} {index // 4:02}:{15 * (index % 4):02}",
        lambda channel, index: f"{'ab'[channel]} ({index / 10} s)",
    ],
)
def test_columns_are_sorted_by_time_in_any_naming_scheme(format_name, tmp_path):
    table = simulate_curve_table()
    table.columns = [format_name(channel, index) for channel in range(2) for index in range(24)]
    table.assign(age=1)[["age", *sorted(table)]].to_csv(tmp_path / "c.csv")
    expected = table.to_numpy().reshape(120, 2, 24)
    assert load_curves(tmp_path, "c.csv").plain.curves == pytest.approx(expected, abs=1e-5)


def test_invalid_files_raise_specific_errors(tmp_path):
    table = simulate_curve_table()
    table.T.rename_axis("time").to_csv(tmp_path / "transposed.csv")
    table.T.reset_index(drop=True).to_csv(tmp_path / "unnamed.csv")
    table.to_csv(tmp_path / "headless.csv", header=False)
    table.iloc[:, :-3].to_csv(tmp_path / "uneven.csv")
    np.save(tmp_path / "bare.npy", table.to_numpy())
    np.savez(tmp_path / "pickled.npz", ids=table.index.to_numpy(object), curves=table)
    for name, message in {
        "transposed.csv": "a row per curve",
        "headless.csv": "needs a header",
        "unnamed.csv": "run down its columns",
        "uneven.csv": "differ in length",
        "bare.npy": "name its samples",
        "pickled.npz": "astype",
    }.items():
        with pytest.raises(InterlociError, match=message):
            load_curves(tmp_path, name)


def test_gaps_are_interpolated_and_invalid_curves_are_rejected(tmp_path):
    table = simulate_curve_table()
    table.iloc[0, 5], table.iloc[1, :9], table.iloc[2, 3] = np.nan, np.nan, -9999
    table.iloc[3:70, [*range(18, 24), *range(42, 48)]] = np.nan  # shorter curves
    table.to_csv(tmp_path / "c.csv")
    result = load_curves(tmp_path, "c.csv")
    assert result.plain.curves[0, 0, 5] == pytest.approx(table.iloc[0, [4, 6]].mean())
    assert "missing" in result.outcomes.iloc[1]
    assert "beyond" in result.outcomes.iloc[2]
    assert len(result.sample_indices) == 118


def test_spirograms_in_any_unit_or_padding_use_the_first_acceptable_blow(tmp_path):
    blows = pd.DataFrame(simulate_spirograms(np.random.default_rng(0), np.eye(4)), list("aabc"))
    blows.iloc[0, 100:] = np.nan
    blows.rename_axis("id").to_csv(tmp_path / "ml.csv")
    padded = pd.DataFrame(np.pad(blows.fillna(0) / 1000, [(0, 0), (3, 50)]), blows.index)
    padded.rename_axis("id").to_csv(tmp_path / "litres.csv")
    blows.diff(axis=1).rename_axis("id").to_csv(tmp_path / "flow.csv")
    millilitres = load_curves(tmp_path, "ml.csv", preset="spirogram")
    litres = load_curves(tmp_path, "litres.csv", preset="spirogram")
    assert list(millilitres.features["fev1"]) == pytest.approx(list(blows[100][1:] / 1000))
    assert litres.features.to_numpy() == pytest.approx(millilitres.features.to_numpy(), rel=1e-5)
    noisy_baseline = np.hstack([np.tile([0, 1, 2, 0], (4, 12)), blows.to_numpy()]) + 200
    pd.DataFrame(noisy_baseline, blows.index).rename_axis("id").to_csv(tmp_path / "offset.csv")
    result = load_curves(tmp_path, "offset.csv", preset="spirogram").features
    assert result.to_numpy() == pytest.approx(millilitres.features.to_numpy(), rel=0.01)
    with pytest.raises(InterlociError, match="Give the volume"):
        load_curves(tmp_path, "flow.csv", preset="spirogram")


def test_ecg_embedding_needs_no_genotypes_and_its_weights_transfer(lab, data):
    directory = data / "ecg-ludb"
    phenotypes = {"file": str(directory / "subjects.csv"), "columns": ["lvh", "qrs_ms"]}
    beats = {"waveforms": str(directory / "lead2_beats.csv.gz"), "steps": 100}
    lab.write_study("ecg", regle=beats, phenotypes=phenotypes)
    assert lab.refresh_without_dagster("ecg") == []
    ((network_mse, pca_mse, held_out_count),) = lab.query_rows(
        "SELECT reconstruction_mse, pca_mse, n_held_out FROM regle_models"
    )
    assert 0.5 < network_mse / pca_mse < 1.2
    assert held_out_count == 40
    assert lab.query_rows("SELECT network FROM regle_models") == [("pca_anchored",)]
    assert lab.query_rows("SELECT count(*) FROM regle_coordinates WHERE nats > 1") == [(5,)]
    assert lab.query_rows("SELECT min(fdr) < 0.01 FROM regle_phewas WHERE target = 'qrs_ms'") == [
        (True,)
    ]

    lab.run_command("weights", "ecg", "regle", lab.studies_directory / "ecg.safetensors")
    lab.write_study("again", regle=beats | {"weights": "ecg.safetensors"})
    assert lab.refresh_without_dagster("again") == []
    values = lab.query_private_frame(
        "FROM private.phenotypes WHERE trait LIKE 'spinc%' ORDER BY ALL"
    )["value"]
    assert len(values) == 2000
    assert list(values[:1000]) == pytest.approx(list(values[1000:]))
    (1000 * pd.read_csv(directory / "lead2_median_beat.csv.gz", index_col=0)).to_csv(
        lab.studies_directory / "uv.csv"
    )
    lab.write_study("again", regle={"waveforms": "uv.csv", "weights": "ecg.safetensors"})
    assert "same units" in str(lab.refresh_without_dagster("again")[0])
    simulate_curve_table().to_csv(lab.studies_directory / "other.csv")
    lab.write_study("again", regle={"waveforms": "other.csv", "weights": "ecg.safetensors"})
    assert "and this study" in str(lab.refresh_without_dagster("again")[0])


def write_cohort(lab, key, seed, n=1500):
    """Write a cohort in which v10 and v300 change the curves' slope, which causes `disease`.

    The first 100 samples have the same genotypes for every `seed`. Returns the study's keys.
    """
    rng, ids = np.random.default_rng(seed), pd.Index([f"S{index}" for index in range(n)], name="id")
    dosages = simulate_chromosome(rng, 1200, n, correlation=0.6, maf=(0.3, 0.5))
    dosages[:, :100] = simulate_chromosome(np.random.default_rng(9), 1200, 100, correlation=0.6)
    slope, level = dosages[10] + dosages[300] + rng.normal(size=n), rng.normal(size=n)
    curves = level[:, None] + np.outer(slope, np.linspace(-1, 1, 16)) + rng.normal(0, 0.1, (n, 16))
    pd.DataFrame(curves, ids).to_csv(lab.studies_directory / f"{key}_curves.csv")
    traits = {"disease": slope + rng.normal(size=n) > 2.5, "level": level}
    pd.DataFrame(traits, ids).to_csv(lab.studies_directory / f"{key}.csv")
    write_bed(lab.studies_directory / key, build_variant_frame(1200), ids, [dosages])
    return {"genotypes": f"{key}.bed", "phenotypes": {"file": f"{key}.csv", "columns": ["disease"]}}


def test_loci_are_found_and_scores_transfer_to_an_overlapping_cohort(lab):
    features = {"file": "a.csv", "columns": ["level"]}
    regle = {
        "waveforms": "a_curves.csv",
        "features": features,
        "latent": 2,
        "residual": 1,
        "steps": 25,
        "compare_latent": [1],
        "stability_seeds": 1,
    }
    (lab.studies_directory / "known.bed").write_text("1\t10000\t12000\n")
    (lab.studies_directory / "other.txt").write_text(
        "SNP CHR BP EA OA BETA SE\nv10 1 11000 T C 1 0.1\n"
    )
    lab.write_study(
        "a",
        **write_cohort(lab, "a", 0),
        regle=regle | {"bootstraps": 50},
        gwas={"model": "linear"},
        loci={"known": "known.bed", "merge_kb": 50},
        ldsc={"correlations": False, "window_kb": 20},
        sumstats={"trait": "other", "file": "other.txt"},
    )
    lab.write_study(
        "b", **write_cohort(lab, "b", 1), regle_transfer={"study": "a", "bootstraps": 50}
    )
    assert lab.refresh_without_dagster("a") == lab.refresh_without_dagster("b") == []
    query = "SELECT lead_variant, known, beyond_features FROM regle_loci WHERE model = ? ORDER BY 1"
    for model in ("spincs", "rspincs"):
        assert lab.query_rows(query, model) == [("v10", True, True), ("v300", False, True)]
    assert lab.query_rows(
        "SELECT lead_variant, n_conditioned, abs(conditional_neglog10p / neglog10p - 1) < 0.2 "
        "FROM regle_loci WHERE model = 'spincs' ORDER BY 1"
    ) == [("v10", None, None), ("v300", 1, True)]
    assert lab.query_rows("SELECT n_novel_conditional FROM regle_scans WHERE model = 'spincs'") == [
        (1,)
    ]
    errors = lab.query_frame("FROM regle_latent_sizes WHERE model = 'spincs' ORDER BY size")
    assert list(errors["reconstruction_mse"] < 0.02) == [False, True]
    assert lab.query_rows("SELECT min(seed_correlation) > 0.9 FROM regle_coordinates") == [(True,)]
    query = """SELECT estimate FROM regle_scores WHERE study = 'b' AND model = 'spincs'
               AND metric LIKE '%prevalence' ORDER BY metric"""
    bottom, top = lab.query_frame(query)["estimate"].to_numpy().reshape(2, 4)
    assert bottom.max() < top.min()
    query = """SELECT study, estimate > 0.1 FROM regle_gains
               WHERE model = ? AND baseline = ? AND metric = ? ORDER BY 1"""
    assert lab.query_rows(query, "spincs", "features", "auc_roc") == [("a", True), ("b", True)]
    ((sample_count,),) = lab.query_rows("SELECT DISTINCT n FROM regle_scores WHERE study = 'b'")
    assert 1400 < sample_count < 1440  # without those of the 100 shared samples that fitted it
    query = "SELECT DISTINCT predictor, target FROM regle_phewas WHERE fdr < 1e-3 ORDER BY ALL"
    assert lab.query_rows(query) == [
        ("coordinate", "disease"),
        ("residual", "disease"),
        ("score", "disease"),
        ("score", "other"),
    ]
    assert not lab.query_rows("FROM published WHERE trait_names::VARCHAR LIKE '%spinc%'")
    assert lab.query_rows("SELECT count(*) FROM regle_causality WHERE target = 'disease'") == [(3,)]

    lab.edit_study("a", regle=regle | {"diseases": []}, gwas=None)
    plan = plan_study(lab.workspace, "a")
    outdated = plan.find_outdated(
        ensure_current_snapshot(lab.workspace).read_manifest().studies["a"]
    )
    assert {"regle_scores", "gwas"} <= set(outdated)
    assert "regle" not in outdated
    assert plan.steps["gwas"].settings_json["gwas"]["traits"] == []


def test_ancestry_does_not_confound_the_scores(lab):
    rng, n = np.random.default_rng(0), 1500
    ids, group = pd.Index([f"S{index}" for index in range(n)], name="id"), rng.random(n) < 0.5
    dosages = rng.binomial(2, rng.uniform(0.2, 0.8, (300, 2))[:, 1 * group]).astype("f4")
    curves = np.outer(group + rng.normal(size=n), np.linspace(0, 1, 9)) + rng.normal(0, 0.1, (n, 9))
    pd.DataFrame(curves, ids).to_csv(lab.studies_directory / "c.csv")
    pd.DataFrame({"disease": rng.random(n) < 0.15 + 0.4 * group}, ids).to_csv(
        lab.studies_directory / "t.csv"
    )
    write_bed(lab.studies_directory / "g", build_variant_frame(300), ids, [dosages])
    regle = {"waveforms": "c.csv", "latent": 1, "steps": 1, "bootstraps": 20}
    lab.write_study(
        "s", genotypes="g.bed", phenotypes="t.csv", regle=regle, gwas={"model": "linear"}
    )
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT max(estimate) < 0.6 FROM regle_scores WHERE metric = 'auc_roc'"
    ) == [(True,)]
    assert lab.query_rows("SELECT count(*), max(neglog10p) < 2 FROM regle_phewas") == [(2, True)]

"""The `verdicts` analysis, on candidates from the pair scan and from iFORM."""

import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.simulations.pair_studies import simulate_sex_specific_effect
from testing.studies.cohorts import build_variant_frame
from testing.studies.sex import record_sex


def test_both_methods_fill_one_table_with_stable_ids(lab):
    pairwise = {"variants": "all", "marginal": True}
    lab.add_simulated_study("one", gwas=None, pairwise=pairwise, genes="genes.bed")
    (lab.studies_directory / "genes.bed").write_text(
        "1\t10000\t12000\tZED\n2\t70000\t72000\tALPHA\n"
    )
    lab.add_simulated_study("two", stem="one", gwas=None)
    assert lab.refresh_without_dagster("one") == lab.refresh_without_dagster("two") == []

    columns = "study, trait, method, variants, loci, degree, verdict"
    assert lab.query_rows(f"SELECT {columns} FROM interactions ORDER BY ALL") == [
        ("one", "height", "iform", ["v10", "v70"], ["ALPHA", "ZED"], 2, "supported"),
        ("one", "height", "pairwise", ["v10", "v70"], ["ALPHA", "ZED"], 2, "supported"),
        ("two", "height", "iform", ["v10", "v70"], ["1:11000", "2:71000"], 2, "supported"),
    ]
    id_query = "SELECT DISTINCT interaction_id FROM interactions ORDER BY ALL"
    interaction_ids = lab.query_rows(id_query)
    assert len(interaction_ids) == 3
    ((scan_effect, verdict_effect),) = lab.query_rows(
        "SELECT [p.beta, p.se], [i.beta, i.se] "
        "FROM pairwise p JOIN interactions i USING (interaction_id)"
    )
    assert scan_effect == pytest.approx(verdict_effect)
    pair_counts = lab.query_rows(
        "SELECT n_tested, count(*) FROM pair_scans JOIN pairwise USING (study, trait) "
        "GROUP BY trait, n_tested"
    )
    assert pair_counts == [(2 * 7140, 500)] * 2
    assert lab.query_rows("SELECT count(*), count(DISTINCT name) FROM interaction_checks") == [
        (45, 15)
    ]
    assert lab.query_rows("SELECT count(*) FROM marginal_epistasis") == [(240,)]

    initial_run_ids = lab.get_run_ids()
    lab.edit_study("one", verdicts={"min_carriers": 100})
    lab.refresh_without_dagster("one")
    rerun_steps = {
        key for key, run_id in lab.get_run_ids().items() if run_id != initial_run_ids[key]
    }
    assert rerun_steps == {("one", "verdicts")}
    verdicts = lab.query_rows("SELECT DISTINCT verdict FROM interactions WHERE study = 'one'")
    assert verdicts == [("too_few_carriers",)]
    assert lab.query_rows(id_query) == interaction_ids


def test_trait_value_of_a_single_double_carrier_is_not_disclosed(lab):
    # By default the scan ranks a trait with an outlier, and does not find the pair.
    pairwise = {"model": "linear", "traits": "noise", "transform": "none"}
    dosages = lab.add_simulated_study("one", gwas=None, pairwise=pairwise)
    dosages[[10, 70]] = 0
    dosages[10, :50] = dosages[70, 49:100] = 2  # only sample 49 carries both
    traits = pd.read_csv(lab.studies_directory / "one.csv")
    write_bed(lab.studies_directory / "one", build_variant_frame(120), traits["sample"], [dosages])
    traits["noise"] += dosages[10] + dosages[70]
    traits.loc[49, "noise"] += 12
    traits.drop(columns="height").to_csv(lab.studies_directory / "one.csv", index=False)
    assert lab.refresh_without_dagster("one") == []

    is_pair = "variants = ['v10', 'v70']"
    interactions = lab.query_rows(f"SELECT verdict, beta FROM interactions WHERE {is_pair}")
    assert interactions == [("too_few_carriers", None)] * 2
    pairs = lab.query_rows(
        "SELECT beta FROM pairwise WHERE variant_a = 'v10' AND variant_b = 'v70'"
    )
    assert pairs == [(None,)]
    assert lab.query_rows(
        "SELECT count(beta) FROM iform_terms WHERE variants <@ ['v10', 'v70']"
    ) == [(0,)]
    for table, column in [("interaction_terms", "t.beta"), ("interaction_cells", "mean")]:
        join = f"{table} AS t JOIN interactions AS i USING (interaction_id)"
        assert lab.query_rows(f"SELECT count({column}) FROM {join} WHERE i.{is_pair}") == [(0,)]


def test_binary_pair_scan_and_iform_resampling_run_in_one_study(published):
    path = published.studies_directory / "one.csv"
    traits = pd.read_csv(path)
    traits.assign(disease=np.where(traits["height"] > 5, 1, 0)).to_csv(path, index=False)
    resampling = {"subsamples": 8, "permutations": 9, "folds": 4}
    published.edit_study(
        "one", pairwise={"traits": "disease", "keep": 5}, iform={"resampling": resampling}
    )
    assert published.refresh_without_dagster("one") == []

    query = "SELECT model, count(*) FROM pair_scans JOIN pairwise USING (trait) GROUP BY model"
    assert published.query_rows(query) == [("mixed logistic", 5)]
    models = published.query_frame("FROM iform_models").set_index("trait")
    assert models["permutation_p"].to_dict() == {"height": 0.1, "noise": 1}
    assert 0.4 < models.loc["height", "cv_r2"] < models.loc["height", "r2"]
    assert published.query_rows("SELECT min(frequency) FROM iform_terms") == [(1,)]


def test_a_pair_that_only_passes_for_its_own_trait_is_suggestive(lab):
    dosages = lab.add_simulated_study("one", gwas=None, iform=None)
    rng, path = np.random.default_rng(1), lab.studies_directory / "one.csv"
    a, b = dosages[[10, 70]] - dosages[[10, 70]].mean(axis=1, keepdims=True)
    design = np.column_stack([np.ones(len(a)), a, b, a * b])
    noise = rng.normal(size=(len(a), 12))
    noise -= design @ np.linalg.lstsq(design, noise)[0]
    traits = pd.DataFrame(noise, pd.read_csv(path)["sample"]).add_prefix("t")
    traits["t0"] += 2.8 * a * b / np.linalg.norm(a * b)  # p is about 0.005 to 0.01
    traits.to_csv(path)
    (lab.studies_directory / "pair.txt").write_text("v10\nv70\n")
    pairwise = {"variants": "pair.txt", "tests": ["additive"]}
    query = "SELECT verdict, q_value / 10 ** -neglog10p FROM interactions"
    for selection, verdict, search_count in [("t0", "supported", 1), (None, "suggestive", 12)]:
        lab.edit_study("one", pairwise=pairwise | {"traits": selection}, covariates=None)
        assert lab.refresh_without_dagster("one") == []
        assert lab.query_rows(query) == [(verdict, pytest.approx(search_count, rel=0.2))]


def test_an_effect_in_one_sex_is_not_an_interaction_with_x(lab):
    study, directory = (
        simulate_sex_specific_effect(np.random.default_rng(0), 1),
        lab.studies_directory,
    )
    variants = build_variant_frame(len(study.dosages)).assign(**study.variants)
    sample_ids = pd.Index([f"s{index}" for index in range(len(study.is_male))], name="sample")
    write_bed(directory / "one", variants, sample_ids, [study.dosages])
    record_sex(directory / "one.fam", study.is_male)
    pd.DataFrame({"weight": study.traits[0]}, sample_ids).to_csv(directory / "one.csv")
    (directory / "pair.txt").write_text("\n".join(f"v{index}" for index in study.pairs[0]))
    lab.write_study(
        "one", genotypes="one.bed", phenotypes="one.csv", pairwise={"variants": "pair.txt"}
    )
    assert lab.refresh_without_dagster("one") == []
    assert lab.query_rows(
        "SELECT verdict, name FROM interactions JOIN interaction_checks USING (interaction_id) "
        "WHERE status = 'failed'"
    ) == [("confounded", "covariates")]

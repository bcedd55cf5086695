"""One study with every analysis of context: exposures, environments, strata and variance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import interloci
from pipelines.demo.plink_writer import write_bed
from testing.pages import get_page_text, list_figures, render_page
from testing.studies.cohorts import build_variant_frame
from testing.workspace import WorkspaceDriver

SAMPLE_COUNT = 800
LINEAR = {"model": "linear"}


@pytest.fixture(scope="module")
def cohort():
    """Genotypes v0 to v59 with covariates, and three visits of two traits."""
    rng = np.random.default_rng(1)
    samples = pd.DataFrame(rng.binomial(2, 0.4, (SAMPLE_COUNT, 60))).add_prefix("v")
    samples["sample"] = "s" + samples.index.astype(str)
    samples["sex"] = rng.choice(["female", "male"], SAMPLE_COUNT)
    samples["age"] = rng.normal(50, 10, SAMPLE_COUNT).round()
    samples["batch"] = np.where(samples.index < 50, np.nan, rng.integers(3, 9, SAMPLE_COUNT))
    centred = samples.filter(like="v") - 0.8
    noise = rng.normal(size=(2, SAMPLE_COUNT))
    samples["y"] = centred["v1"] * (samples["sex"] == "male") + 0.6 * noise[0]
    samples["y"] += 0.04 * centred["v2"] * (samples["age"] - 50)
    samples["spread"] = 1.2 * samples["v3"] * centred["v40"] + 0.7 * noise[1]
    visits = pd.concat(
        samples.assign(
            visit=name, weight=effect * (1 + 0.1 * centred["v4"]) + rng.normal(size=SAMPLE_COUNT)
        )
        for name, effect in {"early": -4, "middle": 0, "late": 4}.items()
    )
    return samples, visits


@pytest.fixture(scope="module")
def lab(cohort, tmp_path_factory):
    samples, visits = cohort
    lab = WorkspaceDriver(tmp_path_factory.mktemp("context") / "lab")
    directory = lab.studies_directory
    dosages = samples.filter(like="v").to_numpy(np.float32).T
    write_bed(directory / "g", build_variant_frame(60), pd.Index(samples["sample"]), [dosages])
    visits[["sample", "visit", "y", "spread", "weight"]].to_csv(directory / "t.csv", index=False)
    samples[["sample", "sex", "age", "batch"]].to_csv(directory / "c.csv", index=False)
    chosen = LINEAR | {"covariates": ["sex", "age"]}
    lab.write_study(
        "one",
        genotypes="g.bed",
        phenotypes="t.csv",
        covariates="c.csv",
        disclosure_control=True,
        gwas=chosen | {"traits": ["y"], "strata": "sex", "transform": "none"},
        gxe=chosen | {"traits": ["y", "weight"], "exposures": ["age", "sex", "environment"]},
        vqtl=chosen | {"traits": ["spread", "weight"]},
        pairwise=LINEAR | {"traits": ["spread", "weight"], "variants": "vqtl"},
        prediction={"traits": ["weight"], "families": "sex", "folds": 2},
    )
    assert lab.refresh_without_dagster("one") == []
    return lab


def test_only_the_planted_interactions_are_significant(lab):
    hits = lab.query_rows("""
        SELECT trait, scan, term, variant FROM context_hits
        WHERE neglog10p > 6 AND significant AND scan IN ('gxe', 'stratum_difference')
    """)
    assert set(hits) == {
        ("y", "gxe", "age", "v2"),
        ("y", "gxe", "sex=male", "v1"),
        ("y", "stratum_difference", "sex", "v1"),
        ("weight", "gxe", "environment", "v4"),
        ("weight", "gxe", "environment=early", "v4"),
        ("weight", "gxe", "environment=late", "v4"),
    }
    betas = dict(lab.query_rows("SELECT exposure, beta FROM gxe WHERE neglog10p > 6"))
    expected = {"age": 0.04, "sex=male": 1, "environment": 0.1, "environment=late": 0.6}
    assert {name: betas[name] for name in expected} == pytest.approx(expected, rel=0.25)


def test_a_traits_exposures_share_its_significance_level(lab):
    thresholds = lab.query_rows(
        "SELECT DISTINCT threshold FROM context_scans WHERE trait = 'y' AND scan = 'gxe'"
    )
    assert thresholds == [(pytest.approx(-np.log10(0.05 / 120)),)]


def test_strata_equal_separate_regressions(lab, cohort):
    fits = [smf.ols("y ~ v1 + age", rows).fit() for _, rows in cohort[0].groupby("sex")]
    betas, ses = np.transpose([(fit.params["v1"], fit.bse["v1"]) for fit in fits])
    exact = lab.query_private_frame(
        "FROM private.exact_stratum_associations WHERE variant = 'v1' ORDER BY stratum"
    )
    assert list(exact["stratum"]) == ["sex=female", "sex=male"]
    np.testing.assert_allclose(exact[["beta", "se"]].T, [betas, ses], rtol=1e-6)
    (row,) = lab.query_rows("SELECT beta, neglog10p FROM stratum_differences WHERE variant = 'v1'")
    difference = betas[1] - betas[0]
    assert row == pytest.approx(
        (difference, -np.log10(stats.chi2.sf(difference**2 / (ses @ ses), 1)))
    )


def test_a_sample_that_lacks_only_an_unused_covariate_is_analysed(lab):
    assert lab.query_rows("SELECT n FROM scans") == [(SAMPLE_COUNT,)]
    assert lab.query_rows("SELECT n FROM pair_scans") == [(SAMPLE_COUNT - 50,)]


def test_variance_hits_lead_the_pair_scan_to_the_interaction(lab):
    assert lab.query_rows("SELECT trait FROM vqtl WHERE variant = 'v3' AND neglog10p > 6") == [
        ("spread",)
    ]
    pairs = lab.query_rows("SELECT variant_a, variant_b FROM pairwise WHERE neglog10p > 10")
    assert list(map(set, pairs)) == [{"v3", "v40"}]
    notes = lab.query_rows("SELECT trait, note FROM notes WHERE analysis = 'pairwise'")
    assert [trait for trait, note in notes if "no significant variance effect" in note] == [
        "weight"
    ]


@pytest.mark.parametrize("table", ["gxe", "vqtl", "stratum_associations", "stratum_differences"])
def test_weak_results_are_rounded(lab, table):
    rows = lab.query_private_frame(f"""
        SELECT (SELECT sum(se) FROM {table}) AS published,
               (SELECT sum(se) FROM private.exact_{table}) AS exact
    """)
    assert 1e-9 < abs(rows["published"][0] / rows["exact"][0] - 1) < 0.02


def test_repeated_records_are_summarised(lab):
    rows = lab.query_rows("SELECT trait, n_records, residual_variance FROM trait_repeatability")
    assert rows == [("weight", 3 * (SAMPLE_COUNT - 50), pytest.approx(1.08, abs=0.1))]
    means = dict(lab.query_rows("SELECT environment, mean FROM trait_environments"))
    assert means == pytest.approx({"early": -4, "middle": 0, "late": 4}, abs=0.15)


def test_a_trait_without_a_genetic_effect_is_not_predicted(lab):
    rows = lab.query_frame("FROM prediction_accuracy").set_index("scheme")
    assert sorted(rows.index) == ["across_families", "within_families"]
    assert rows["r"].abs().max() < 0.12


@pytest.mark.parametrize(
    ("url_path", "parameters", "expected_text", "figure_count"),
    [
        ("gxe", {"trait": "weight", "exposure": "environment"}, "less that elsewhere", 3),
        ("gxe", {"trait": "y", "exposure": "age", "test": "gxe_joint"}, "Effect per", 3),
        ("gxe", {"trait": "y", "exposure": "sex=male"}, "'no', 'yes'", 3),
        ("gxe", {"trait": "spread"}, "Not", 0),
        ("vqtl", {"trait": "spread"}, "change in the variance", 2),
        ("strata", {"trait": "y"}, "sex=female", 3),
        ("strata", {"trait": "spread"}, "no scans by stratum", 0),
    ],
)
def test_pages_show_the_scans(lab, url_path, parameters, expected_text, figure_count):
    app = render_page(lab.root, url_path, study="one", **parameters)
    assert expected_text in f"{get_page_text(app)} {list_figures(app)}"
    assert len(list_figures(app)) == figure_count


@pytest.mark.parametrize(
    ("kind", "trait", "table"),
    [("gxe", "y", "gxe"), ("vqtl", "spread", "vqtl"), ("strata", "y", "stratum_differences")],
)
def test_report_figures_show_the_strongest_test(lab, kind, trait, table):
    figure = interloci.open_workspace(lab.root).plot(kind, "one", trait)
    ((expected,),) = lab.query_rows(f"SELECT max(neglog10p) FROM {table} WHERE trait = ?", trait)
    assert max(max(trace.y) for trace in figure.data) == pytest.approx(expected, rel=0.01)


def test_the_study_page_shows_repeated_records(lab):
    assert "Repeated records" in get_page_text(render_page(lab.root, "study", study="one"))


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"gxe": {"exposures": ["agee"]}}, "no covariate or trait `agee`"),
        ({"gwas": {"strata": "age"}}, "For a continuous variable, use `gxe`"),
        ({"vqtl": {"covariates": ["batches"]}}, "`vqtl.covariates`"),
        ({"pairwise": {"variants": "vqtl"}}, "needs a `vqtl` section"),
    ],
)
def test_check_names_a_wrong_key(lab, section, message):
    lab.write_study("wrong", genotypes="g.bed", phenotypes="t.csv", covariates="c.csv", **section)
    assert message in lab.run_command("check", "wrong", expect_success=False)
    (lab.studies_directory / "wrong.yaml").unlink()


def test_a_pair_scan_without_variance_hits_is_skipped(lab):
    inputs = {"genotypes": "g.bed", "phenotypes": {"file": "t.csv", "columns": ["weight"]}}
    lab.write_study("none", **inputs, vqtl=LINEAR, pairwise={"variants": "vqtl"})
    assert lab.refresh_without_dagster("none") == []
    assert lab.get_analysis_states("none")["verdicts"] == "fresh"
    assert lab.query_rows("FROM pair_scans WHERE study = 'none'") == []

"""The `growth` analysis, and the mapping of its parameters as traits."""

import numpy as np
import pandas as pd
import pytest

TIMES = np.array([1.0, 2, 4, 7, 10, 14, 21])


def evaluate_logistic(times, a, b, r):
    return a / (1 + b * np.exp(-r * times))


def test_growth_parameters_are_mapped_only_when_requested(lab):
    dosages, rng = lab.add_simulated_study("one"), np.random.default_rng(0)
    asymptotes, rates = 20 + 3 * dosages[30, :, None], rng.normal(0.45, 0.02, (301, 1))
    sizes = evaluate_logistic(TIMES, asymptotes, 15, rates)
    sample_ids = pd.Index([f"SECRET{index:03}" for index in range(301)], name="sample")
    headers = [f"day {time:g}" for time in TIMES]
    table = pd.DataFrame(sizes + rng.normal(0, 0.3, sizes.shape), sample_ids, headers)
    table[:50:-1].to_csv(
        lab.studies_directory / "growth.csv"
    )  # the last 250 samples, in reverse order
    lab.edit_study("one", growth={"file": "growth.csv", "name": "stem"}, iform={"traits": "stem_a"})
    assert "250 samples at 7 times" in lab.run_command("check")
    assert lab.refresh_without_dagster("one") == []

    assert lab.query_rows("SELECT trait, n FROM scans ORDER BY 1") == [
        ("height", 301),
        ("noise", 301),
    ]
    terms = lab.query_rows("SELECT variants, beta FROM iform_terms")
    assert terms == [(["v30"], pytest.approx(3, abs=0.1))]
    curves = lab.query_frame("FROM growth_curves")
    assert len(curves) == 8
    assert curves["variants"][0][0] == "v30"
    assert curves["n"].sum() <= 250
    final_effects = lab.query_frame(
        "SELECT effects[-1] AS beta FROM growth_effects ORDER BY term"
    ).beta
    assert final_effects[0] < -1.5
    assert final_effects[1:].abs().max() < 0.3


def test_times_can_be_calendar_years_that_differ_between_samples(lab):
    lab.add_simulated_study("one", gwas=None, growth="growth.csv")
    lab.edit_study("one", phenotypes=None, covariates=None)
    rng = np.random.default_rng(0)
    years = np.tile(TIMES, 60) + rng.uniform(0, 0.2, 420)
    asymptotes = rng.normal(20, 1, 60).repeat(7)
    columns = {
        "id": [f"SECRET{row // 7:03}" for row in range(420)],
        "year": 2000 + years,
        "size": evaluate_logistic(years - years.min(), asymptotes, 15, 0.45),
    }
    pd.DataFrame(columns).to_csv(lab.studies_directory / "growth.csv", index=False)
    assert lab.refresh_without_dagster("one") == []
    assert lab.query_rows("SELECT a, b, r FROM growth_fits") == [
        pytest.approx((20, 15, 0.45), rel=0.05)
    ]
    summary = lab.query_rows("SELECT n, mean FROM traits WHERE trait = 'growth_b'")
    assert summary == [(60, pytest.approx(15, rel=1e-3))]


def get_cross_inputs(directory):
    """Return the study keys `genotypes` and `growth` of each real cross, by name."""
    poplar, euphrates = directory / "poplar-funmap2", directory / "euphrates-fullsib"
    return {
        "grav2": {
            "genotypes": str(directory / "grav2/grav2.yaml"),
            "growth": str(directory / "grav2/grav2_pheno.csv"),
        },
        "poplar": {
            "genotypes": {
                "file": str(poplar / "populus.BC.geno.csv"),
                "map": str(poplar / "populus.BC.marker.csv"),
                "codes": {0: 0, 1: 1, -1: None},
            },
            "growth": str(poplar / "populus.BC.pheno.csv"),
        },
        "euphrates": {
            "genotypes": {
                "file": str(euphrates / "Map-Genotype.csv"),
                "format": "matrix",
                "encoding": "latin-1",
            },
            "growth": str(euphrates / "final 10.csv"),
        },
    }


@pytest.mark.parametrize(
    ("cross", "min_fitted_count"), [("grav2", 160), ("poplar", 78), ("euphrates", 320)]
)
def test_real_crosses_are_fitted_and_mapped(lab, data, cross, min_fitted_count):
    inputs = get_cross_inputs(data / "growth-crosses")[cross]
    traits = ["growth_a", "growth_r"]
    lab.write_study(
        "s", **inputs, iform={"traits": traits, "order": 3}, pairwise={"traits": traits}
    )
    assert lab.refresh_without_dagster("s") == []
    ((fitted_count, r2, *mean_curve),) = lab.query_rows(
        "SELECT n, median_r2, a, b, r FROM growth_fits"
    )
    assert fitted_count >= min_fitted_count
    assert r2 > 0.95
    assert lab.query_rows("SELECT count(DISTINCT trait), min(n) >= 5 FROM growth_curves") == [
        (2, True)
    ]
    assert lab.query_rows("SELECT count(*) FROM pair_scans") == [(2,)]
    if cross == "poplar":
        assert mean_curve == pytest.approx([25.390, 16.177, 0.6296], abs=2e-3)

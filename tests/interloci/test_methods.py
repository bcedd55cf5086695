"""The Python API's methods agree with a refresh, and recover planted effects."""

import numpy as np
import pandas as pd
import pytest

import interloci
from compute.lv_mass.simulate import simulate_heart

CHROMOSOMES = np.repeat([1, 2, 10], 40)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_gwas_and_the_pair_scan_equal_a_refresh(lab):
    dosages = lab.add_simulated_study("one", pairwise={"traits": ["height"], "variants": "all"})
    assert lab.refresh_without_dagster("one") == []
    dosages = pd.DataFrame(dosages, [f"v{index}" for index in range(120)])
    traits, covariates = (
        pd.read_csv(lab.studies_directory / name, index_col=0)
        for name in ("one.csv", "one_covariates.csv")
    )
    rows = interloci.run_gwas(dosages, traits, covariates, chromosomes=CHROMOSOMES)
    expected = lab.query_frame("SELECT trait, variant, beta, se FROM associations ORDER BY ALL")
    actual = rows.sort_values(["trait", "variant"], ignore_index=True)[list(expected)]
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6, check_dtype=False)

    pairs = interloci.scan_pairs(dosages, traits["height"], covariates, chromosomes=CHROMOSOMES)
    query = "SELECT variant_a, variant_b, beta FROM pairwise ORDER BY neglog10p DESC LIMIT 1"
    assert lab.query_rows(query) == [("v10", "v70", pytest.approx(pairs["beta"].iloc[0]))]
    assert pairs.iloc[0][["a", "b", "significant"]].tolist() == ["v10", "v70", True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dosages": np.ones((50, 120))}, "`chromosomes` has 120 values"),
        ({"dosages": np.full((120, 50), -9)}, "ranges from -9"),
        ({"traits": np.ones(49)}, "`traits` has 49 rows"),
        ({"covariates": ["F", "M"] * 25}, "`covariates` must be a numeric"),
        ({"chromosomes": np.tile([1, 2], 60)}, "not grouped"),
        ({"dosages": np.full((120, 50), "A/G")}, "`dosages` must hold counts"),
        ({"chromosomes": [np.nan, *CHROMOSOMES[1:]]}, "`chromosomes` lacks 1"),
        ({"min_maf": 5}, "`min_maf` is 5"),
        ({"ploidy": 3}, "`ploidy` is 3"),
        ({"model": "logistic"}, "`model` is 'logistic'"),
    ],
)
def test_malformed_input_names_its_parameter(rng, change, message):
    arguments = {
        "dosages": rng.binomial(2, 0.4, (120, 50)),
        "traits": rng.normal(size=50),
        "chromosomes": CHROMOSOMES,
    }
    with pytest.raises(ValueError, match=message):
        interloci.run_gwas(**arguments | change)


def test_shared_input_checks_name_the_callers_parameter(rng):
    with pytest.raises(ValueError, match="`expression` has 49 rows"):
        interloci.fine_map_gene(rng.binomial(2, 0.4, (5, 50)), np.ones(49))
    scores = pd.DataFrame(rng.normal(size=(2, 3)), columns=list("abc"))
    with pytest.raises(ValueError, match="`chromosome_scores` and `trait` list"):
        interloci.analyse_coordinated_epistasis(scores, pd.Series([1, 2, 3], list("cba")))


def test_iform_takes_labelled_frames_with_missing_values_and_refuses_misaligned_ones(rng):
    samples = [f"s{index}" for index in range(300)]
    dosages = pd.DataFrame(rng.binomial(2, 0.4, (4, 300)), list("abcd"), samples, "Int8")
    trait = (dosages.loc["a"] * dosages.loc["c"]).astype(float) + rng.normal(0, 0.5, 300)
    dosages.iloc[1, 0], trait.iloc[:20] = pd.NA, np.nan
    fit = interloci.fit_iform(dosages, trait)
    assert fit.n == 280
    assert {"a", "c"} in [set(term) for term in fit.terms["variants"]]
    with pytest.raises(ValueError, match="list their samples differently"):
        interloci.fit_iform(dosages, trait[::-1])


def test_growth_curves_recover_their_parameters():
    times = [1, 2, 4, 7, 10, 14, 21]
    values = pd.DataFrame([30 / (1 + 20 * np.exp(-0.5 * np.array(times)))], ["tree"])
    fitted = interloci.fit_growth_curves(times, values).loc["tree", ["a", "b", "r"]]
    assert fitted.tolist() == pytest.approx([30, 20, 0.5], rel=1e-3)
    with pytest.raises(ValueError, match="one column per time"):
        interloci.fit_growth_curves(times, values.T)


def test_an_untestable_trait_is_named(rng):
    traits = pd.DataFrame({"constant": np.full(50, 3.0)})
    with pytest.raises(interloci.UntestableError, match="`constant`"):
        interloci.run_gwas(rng.binomial(2, 0.4, (120, 50)), traits, chromosomes=CHROMOSOMES)


def test_losirf_selects_a_planted_pair_and_refuses_noise(rng):
    dosages, noise = rng.binomial(2, 0.4, (200, 3000)), rng.normal(size=3000)
    trait = 2 * (dosages[3] > 0) * (dosages[20] > 0) + noise
    parameters = interloci.LosirfParameters(trees=50, bootstraps=5, permutations=999)
    loci = [f"G{index // 2}" for index in range(200)]
    ranking = interloci.fit_losirf(dosages, trait, loci=loci, parameters=parameters)
    assert ["G1", "G10"] in ranking["loci"][ranking["selected"]].tolist()
    with pytest.raises(interloci.UntestableError, match="chance"):
        interloci.fit_losirf(dosages, noise, parameters=parameters)


def test_coordinated_epistasis_is_supported_only_when_planted(rng):
    dosages, weights = rng.binomial(2, 0.5, (120, 3000)), rng.choice([-0.13, 0.13], 120)
    effects, noise = weights[:, None] * (dosages - 1), rng.normal(size=3000)
    scores = effects.reshape(6, 20, -1).sum(axis=1)
    noise[:50] = np.nan
    additive = scores.sum(axis=0) + noise
    synergistic = additive + 2 * effects[::4].sum(axis=0) * effects[1::4].sum(axis=0)

    def get_verdict(trait, **variants):
        return interloci.analyse_coordinated_epistasis(scores, trait, **variants).summary["verdict"]

    assert get_verdict(synergistic, dosages=dosages, weights=weights) == "supported"
    assert get_verdict(additive, dosages=dosages, weights=weights) == "not_significant"
    assert get_verdict(synergistic) == "scale_dependent"
    with pytest.raises(ValueError, match="both `dosages` and `weights`"):
        get_verdict(additive, dosages=dosages)


def test_fine_mapping_uses_the_prior_to_separate_identical_variants(rng):
    dosages = rng.binomial(2, 0.4, (30, 400))
    dosages[8], dosages[0] = dosages[7], 1
    expression = dosages[7] + rng.normal(size=400)
    flat = interloci.fine_map_gene(dosages, expression)
    assert flat["credible_set"].dropna().to_dict() == {7: 1, 8: 1}
    assert flat["pip"][7] == pytest.approx(0.5, abs=0.1)
    potential = np.where(np.arange(30) == 7, 0.9, 0.01)
    informed = interloci.fine_map_gene(dosages, expression, regulatory_potential=potential)
    assert informed["pip"][7] > 0.9


def test_the_embedding_recovers_a_planted_factor(rng):
    tilt = rng.normal(size=200)
    curves = np.outer(tilt, np.linspace(-1, 1, 16)) + rng.normal(0, 0.05, (200, 16))
    coordinates = interloci.embed_curves(curves, latent=1, steps=10)
    assert abs(np.corrcoef(coordinates["spinc_1"], tilt)[0, 1]) > 0.99


def test_lv_mass_is_the_myocardial_volume_times_its_density(rng):
    _, mask = simulate_heart(rng)
    expected = 1.05 * np.sum(mask.labels == 2) * np.prod(mask.spacing) / 1000
    assert interloci.measure_lv_mass(mask.labels, mask.spacing) == pytest.approx(expected)
    with pytest.raises(interloci.UntestableError, match="rejected"):
        interloci.measure_lv_mass(mask.labels[:2], mask.spacing)

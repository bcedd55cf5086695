"""Tests of the mixed models, against dense REML and GEMMA."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from compute.core.chunks import Runner, ThreadExecutor
from compute.simulation.genotypes import simulate_sibships, simulate_trait
from pipelines.demo.plink_writer import write_bed
from testing.gwas import compute_dense_grm, compute_mean_chi_square, fit_null_models, run_gwas
from testing.studies.cohorts import build_variant_frame


def simulate_families(seed, n_chroms=6, per_chrom=400, n_families=60, size=8):
    rng = np.random.default_rng(seed)
    dosages = simulate_sibships(rng, n_chroms, per_chrom, n_families, size)
    return rng, dosages, np.repeat(np.arange(n_chroms), per_chrom)


def fit_dense_reml(design, trait, kinship):
    """Return the REML variance ratio, and the effect and SE of the last column of `design`."""

    def evaluate_ratio(log_ratio):
        inverse = np.linalg.inv(np.eye(len(trait)) + np.exp(log_ratio) * kinship)
        information = design.T @ inverse @ design
        beta = np.linalg.solve(information, design.T @ inverse @ trait)
        residuals, df = trait - design @ beta, len(trait) - design.shape[1]
        rss = residuals @ inverse @ residuals
        deviance = (
            np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1] + df * np.log(rss)
        )
        return deviance, beta[-1], np.sqrt(rss / df * np.linalg.inv(information)[-1, -1])

    best = optimize.minimize_scalar(lambda x: evaluate_ratio(x)[0], bounds=(-10, 8)).x
    return np.exp(best), *evaluate_ratio(best)[1:]


def test_exact_solver_equals_dense_reml_with_missing_data_and_ignores_other_traits():
    rng, dosages, chroms = simulate_families(0, 3, 150, 30, 6)
    covariates = rng.normal(size=(180, 2))
    traits = np.column_stack([simulate_trait(rng, dosages, 0.6)[0] + dosages[7] for _ in range(3)])
    traits[rng.random(traits.shape) < [0, 0.1, 0.5]] = np.nan
    is_missing = rng.random(dosages.shape) < 0.03
    is_missing[[7, 200, 333]] = False  # only the GRM has missing calls
    dosages[is_missing] = np.nan
    results = run_gwas(dosages, traits, covariates, chroms=chroms)
    for trait, values in enumerate(traits.T):
        is_observed = ~np.isnan(values)
        for variant in (7, 200, 333):
            dosage = dosages[variant, is_observed]
            design = np.column_stack([np.ones(is_observed.sum()), covariates[is_observed], dosage])
            kinship = compute_dense_grm(dosages[chroms != chroms[variant]])[
                np.ix_(is_observed, is_observed)
            ]
            _, beta, se = fit_dense_reml(design, values[is_observed], kinship)
            row = results.loc[variant, trait]
            assert abs(row["beta"] - beta) < 0.01 * se
            assert row["se"] == pytest.approx(se, rel=0.002)
        single_trait = run_gwas(dosages, values, covariates, chroms=chroms).xs(0, level="trait")
        pd.testing.assert_frame_equal(single_trait, results.xs(trait, level="trait"), rtol=1e-7)


def test_exact_agrees_with_gemma_on_the_same_kinship(tmp_path, require_program):
    rng, dosages, chroms = simulate_families(1, 3, 300)
    trait = simulate_trait(rng, dosages, 0.5)[0] + 0.8 * dosages[20]
    covariate = rng.normal(size=len(trait))
    dosages[300:][rng.random((600, len(trait))) < 0.01] = np.nan  # in the GRM, not in the tests
    write_bed(
        tmp_path / "g", build_variant_frame(900), [f"s{index}" for index in range(480)], [dosages]
    )
    np.savetxt(tmp_path / "y", trait)
    np.savetxt(tmp_path / "c", np.column_stack([np.ones(480), covariate]))

    def run_gemma(kinship):
        np.savetxt(tmp_path / "k", kinship)
        command = [
            require_program("gemma"),
            *["-bfile", "g", "-p", "y", "-c", "c", "-k", "k", "-lmm", "1", "-maf", "0", "-o", "r"],
        ]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return pd.read_csv(tmp_path / "output/r.assoc.txt", sep="\t")

    expected = run_gemma(compute_dense_grm(dosages[300:]))[:300]
    actual = run_gwas(dosages, trait, covariate[:, None], chroms=chroms)[:300]
    assert expected["p_wald"].min() < 1e-15
    np.testing.assert_allclose(actual["neglog10p"], -np.log10(expected["p_wald"]), 0.002, 0.002)
    np.testing.assert_allclose(actual["beta"].abs(), expected["beta"].abs(), 1e-3, 5e-4)
    np.testing.assert_allclose(actual["se"], expected["se"], 1e-3)

    run_gemma(compute_dense_grm(dosages))
    log = (tmp_path / "output/r.log.txt").read_text()
    h2, se = (
        float(log.split(f"{name} in the null model =")[1].split()[0])
        for name in ("pve estimate", "se(pve)")
    )
    estimate = fit_null_models(dosages, trait, covariate[:, None], chroms=chroms)[1].heritability[0]
    assert estimate.h2 == pytest.approx(h2, abs=0.003)
    assert estimate.se == pytest.approx(se, rel=0.1)


@pytest.mark.parametrize("binary", [(), (0,)], ids=["quantitative", "binary"])
def test_iterative_solver_matches_exact_solver_for_any_thread_count(binary):
    rng, dosages, chroms = simulate_families(2, 12, 200, 150, 5)
    trait = simulate_trait(rng, dosages, 0.5)[0] + 0.5 * dosages[9]
    trait = np.where(rng.random(750) < 0.05, np.nan, trait > 0.7 if binary else trait)
    dosages[rng.random(dosages.shape) < 0.01] = np.nan
    covariates, options = rng.normal(size=(750, 2)), {"chroms": chroms, "binary": binary}
    exact = run_gwas(dosages, trait, covariates, **options)
    single_thread, two_threads = (
        run_gwas(
            dosages,
            trait,
            covariates,
            solver="iterative",
            runner=Runner(ThreadExecutor(count)),
            **options,
        )
        for count in (1, 2)
    )
    pd.testing.assert_frame_equal(single_thread, two_threads, rtol=1e-6, atol=1e-7)
    assert (
        np.corrcoef(single_thread["beta"] / single_thread["se"], exact["beta"] / exact["se"])[0, 1]
        > 0.995
    )
    assert compute_mean_chi_square(single_thread) == pytest.approx(
        compute_mean_chi_square(exact), rel=0.04
    )
    exact_models, iterative_models = (
        fit_null_models(dosages, trait, covariates, solver=solver, **options)[1]
        for solver in ("exact", "iterative")
    )
    assert iterative_models.heritability[0].h2 == pytest.approx(
        exact_models.heritability[0].h2, abs=exact_models.heritability[0].se / 1.5
    )


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize("kind", ["quantitative", "binary"])
def test_families_inflate_least_squares_but_not_the_mixed_model(kind, solver):
    rng, dosages, chroms = simulate_families(3, 8, 300, 60, 10)
    traits = np.column_stack([simulate_trait(rng, dosages[:1200], 0.7)[0] for _ in range(6)])
    traits, binary = (traits > 0.5, range(6)) if kind == "binary" else (traits, ())
    mixed = run_gwas(dosages, traits, chroms=chroms, binary=binary, solver=solver)
    assert compute_mean_chi_square(run_gwas(dosages, traits, binary=binary).loc[1200:]) > 1.7
    assert compute_mean_chi_square(mixed.loc[1200:]) == pytest.approx(1, abs=0.1)
    assert compute_mean_chi_square(mixed.loc[:1199]) > 1.1


@pytest.mark.parametrize("solver", ["exact", "iterative"])
def test_heritability_and_simulated_effect_are_recovered(solver):
    rng, dosages, chroms = simulate_families(4)
    traits = np.column_stack([simulate_trait(rng, dosages, 0.5)[0] for _ in range(16)])
    results = pd.DataFrame(
        fit_null_models(dosages, traits, chroms=chroms, solver=solver)[1].heritability.values()
    )
    assert results["h2"].mean() == pytest.approx(0.5, abs=0.06)
    assert ((results["ci_low"] < 0.5) & (results["ci_high"] > 0.5)).sum() >= 13
    variant = dosages.std(axis=1).argmax()
    with_effect = run_gwas(
        dosages, traits + 0.5 * dosages[variant, :, None], chroms=chroms, solver=solver
    )
    assert with_effect.loc[variant, "beta"].mean() == pytest.approx(0.5, abs=0.07)
    assert (with_effect.loc[variant, "neglog10p"] > 4).sum() >= 14


def test_single_chromosome_is_not_left_out_of_the_grm():
    rng, dosages, chroms = simulate_families(5, 1, 300, 30, 6)
    trait = simulate_trait(rng, dosages, 0.5)[0] + 1.5 * dosages[3]
    _, beta, se = fit_dense_reml(
        np.column_stack([np.ones(180), dosages[3]]), trait, compute_dense_grm(dosages)
    )
    row = run_gwas(dosages, trait, chroms=chroms).loc[3, 0]
    assert [row["beta"], row["se"]] == pytest.approx([beta, se], rel=0.003)


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize("binary", [(), (0,)], ids=["quantitative", "binary"])
def test_untestable_variants_have_a_reason(solver, binary):
    rng, dosages, chroms = simulate_families(6, 2, 50, 20, 4)
    dosages[0], dosages[1], dosages[2, 3:] = 1, np.nan, np.nan
    dosages[2, :3] = 0, 1, 2
    trait = rng.integers(2, size=80)
    results = run_gwas(
        dosages,
        trait,
        dosages[3][:, None].astype(float),
        chroms=chroms,
        solver=solver,
        binary=binary,
    )
    assert results["reason"].tolist()[:4] == [
        "constant",
        "constant",
        "too_few_samples",
        "collinear",
    ]
    assert results["neglog10p"].isna().tolist() == [True] * 4 + [False] * 96


def test_a_few_large_families_do_not_stop_the_iterations_early():
    rng, dosages, chroms = simulate_families(7, 10, 400, 20, 60)
    traits = np.column_stack([simulate_trait(rng, dosages, 0.8)[0] for _ in range(2)])
    exact, iterative = (
        fit_null_models(dosages, traits, chroms=chroms, solver=solver)[1]
        for solver in ("exact", "iterative")
    )
    for trait in range(2):
        assert iterative.heritability[trait].h2 == pytest.approx(
            exact.heritability[trait].h2, abs=0.03
        )


def test_heritability_and_effective_size_ignore_other_traits():
    rng, dosages, chroms = simulate_families(8, 3, 100, 30, 6)
    trait = simulate_trait(rng, dosages, 0.6)[0]
    both_traits = np.column_stack([np.where(np.arange(180) < 30, np.nan, trait), trait])
    single_trait, joint = (
        fit_null_models(dosages, traits, chroms=chroms)[1]
        for traits in (both_traits[:, 0], both_traits)
    )
    assert single_trait.heritability[0].h2 == pytest.approx(joint.heritability[0].h2)
    assert single_trait.effective_n[0] == pytest.approx(joint.effective_n[0])

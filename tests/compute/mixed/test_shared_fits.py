"""Analyses that share a runner's results fit each null model once, with unchanged values."""

from dataclasses import replace

import numpy as np
import pytest

from compute.calls import Calls
from compute.core.chunks import Runner
from compute.genotypes import InMemoryGenotypes
from compute.kinship import Kinship
from compute.mixed import polygenic
from compute.mixed.models import fit_nulls, iter_null_models
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.simulation.genotypes import simulate_sibships
from warehouse.storage.checkpoints import DirectoryCheckpointStore

DOSAGES = simulate_sibships(np.random.default_rng(0), 3, 100, 30, 5)
TRAITS = DOSAGES[::10].sum(axis=0)[:, None] + np.random.default_rng(1).normal(0, 3, (150, 2))


def build_kinship(step=1):
    variants = np.arange(0, 300, step)
    return Kinship.of(InMemoryGenotypes(Calls.from_dosages(DOSAGES)), variants, variants // 100)


@pytest.fixture
def reml_fits(monkeypatch):
    """The outcome of every likelihood maximisation so far."""
    outcomes, maximize_likelihood = [], polygenic._maximize_likelihood

    def record_fit(outcome, solver):
        outcomes.append(outcome)
        return maximize_likelihood(outcome, solver)

    monkeypatch.setattr(polygenic, "_maximize_likelihood", record_fit)
    return outcomes


@pytest.mark.parametrize("is_binary", [False, True])
def test_the_gwas_and_the_interaction_tests_share_one_fit(tmp_path, reml_fits, is_binary):
    trait = 1.0 * (TRAITS[:, :1] > np.median(TRAITS)) if is_binary else TRAITS[:, :1]
    runner = Runner(shared_results=DirectoryCheckpointStore(tmp_path))

    def fit_both(runner):
        options = {"binary": [0] if is_binary else [], "solver": "iterative", "runner": runner}
        loco_model = fit_nulls(trait, kinship=build_kinship(), **options).fitted[0]
        fitter = WholeGenomeNullFitter(build_kinship(), 1, runner)
        whole_genome_model = fitter.fit(loco_model.outcome, dense_up_to=0)
        return loco_model.build_null_model(1).residuals, whole_genome_model.residuals

    computed, reused = fit_both(runner), fit_both(runner)
    assert len(reml_fits) == 1
    expected = fit_both(replace(runner, shared_results=None))
    np.testing.assert_array_equal(computed, expected)
    np.testing.assert_array_equal(reused, expected)


def test_another_trait_covariate_kinship_or_seed_gets_its_own_fit(tmp_path, reml_fits):
    runner = Runner(shared_results=DirectoryCheckpointStore(tmp_path))
    defaults = {"traits": TRAITS[:, :1], "kinship": build_kinship(), "solver": "iterative"}
    changes = [
        {},
        {"traits": TRAITS[:, 1:]},
        {"covariates": TRAITS[:, 1:]},
        {"kinship": build_kinship(2)},
        {"seed": 2},
    ]
    for change in changes:
        fit_nulls(**defaults | change, runner=runner)
    assert len(reml_fits) == len(changes)


def test_a_shared_eigendecomposition_gives_each_traits_own_null_model():
    models = list(fit_nulls(TRAITS, kinship=build_kinship()).fitted.values())
    for model, null_model in zip(models, iter_null_models(models, 2), strict=True):
        np.testing.assert_array_equal(null_model.residuals, model.build_null_model(2).residuals)

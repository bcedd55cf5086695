"""Tests of REGLE: spirograms, embeddings, joint tests, risk scores, survival and causality."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, roc_auc_score
from statsmodels.duration.survfunc import SurvfuncRight

from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.mixed.null import Outcome
from compute.regle.causal import estimate_genetic_causality
from compute.regle.embedding import CurveEmbedding
from compute.regle.joint import MultiTraitTest
from compute.regle.risk import ScoreRanking, evaluate_risk_scores, fit_score_weights
from compute.regle.simulate import simulate_spirograms
from compute.regle.spirograms import Spirogram
from compute.regle.survival import estimate_kaplan_meier, fit_cox_model
from testing.simulations.causality import CAUSAL_MODELS, simulate_scan_pair
from warehouse.storage.checkpoints import DirectoryCheckpointStore


def test_features_and_curves_of_a_real_spirogram(data):
    millilitres = pd.read_csv(data / "spirogram-demo/ukb_3066_example.csv")["volume_ml"]
    spirogram = Spirogram.from_volumes(millilitres.to_numpy() / 1000)
    assert spirogram.features == pytest.approx([4.619, 5.836, 4.619 / 5.836, 11.5, 4.458], abs=5e-4)
    (flow, volume), (by_volume,) = spirogram.by_time, spirogram.by_volume
    actual = (
        volume[-1],
        flow.min(),
        np.mean(flow != 0),
        by_volume[73],
        by_volume[500],
        by_volume.mean(),
    )
    assert actual == pytest.approx([5.804, -0.1, 0.621, 11.490, 4.370, 4.494], abs=5e-4)
    assert (flow.argmax(), by_volume.argmax(), spirogram.qc_failure) == (9, 73, None)


def test_short_or_out_of_range_spirogram_fails_qc():
    litres = simulate_spirograms(np.random.default_rng(0), np.zeros((1, 4)))[0] / 1000
    faults = [Spirogram.from_volumes(volumes).qc_failure for volumes in (litres[:150], 4 * litres)]
    assert faults == ["it is too short", "its flow is out of range"]


def simulate_peaks(n=600):
    """Simulate signed curves of odd length: one factor moves a peak, and another scales it."""
    rng, axis = np.random.default_rng(0), np.linspace(-3, 3, 45)
    position, size = rng.normal(size=(2, n, 1))
    curves = (2 + 0.3 * size) * np.exp(-((axis - 0.5 * position) ** 2) / 0.4) - 1
    return (curves + rng.normal(0, 0.01, curves.shape))[:, None].astype(np.float32), size


def fit_embedding(
    curves, features=None, steps=300, latent=2, architecture="pca_anchored", **options
):
    features = np.empty((len(curves), 0)) if features is None else features
    rows = np.arange(420), np.arange(420, 480)
    return CurveEmbedding.fit(
        curves, features, *rows, latent=latent, steps=steps, architecture=architecture, **options
    ), features


def test_embedding_outperforms_pca_and_is_invariant_to_seed_and_scale():
    curves = simulate_peaks()[0] / 1000
    (model, no_features), (rescaled_model, _) = (
        fit_embedding(curves),
        fit_embedding(1000 * curves, seed=2),
    )
    network_error, pca_error = model.compute_reconstruction_errors(curves[480:], no_features[480:])
    pca = PCA(2).fit(curves[:420, 0])
    reconstructed = pca.inverse_transform(pca.transform(curves[480:, 0]))
    assert pca_error == pytest.approx(np.mean((reconstructed - curves[480:, 0]) ** 2), rel=1e-3)
    assert network_error < 0.7 * pca_error
    coordinates, nats = model.encode(curves, no_features)
    assert np.cov(coordinates[:420].T, ddof=0) == pytest.approx(np.eye(2), abs=1e-4)
    assert nats.min() > 1 and model.decode(coordinates, no_features).min() < -0.0009
    rescaled_coordinates = rescaled_model.encode(1000 * curves, no_features)[0]
    assert np.corrcoef(coordinates.T, rescaled_coordinates.T).diagonal(2).min() > 0.95


@pytest.mark.parametrize("architecture", ["vae", "pca_anchored"])
def test_residual_coordinate_is_uncorrelated_with_the_injected_feature(architecture):
    curves, size = simulate_peaks()
    model, _ = fit_embedding(curves, size, latent=1, architecture=architecture)
    assert abs(np.corrcoef(model.encode(curves, size)[0].T, size.T)[0, 1]) < 0.3
    network_error, pca_error = model.compute_reconstruction_errors(curves[480:], size[480:])
    assert network_error < 0.7 * pca_error


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path):
    curves, rounds = simulate_peaks()[0], []

    def interrupt(completed, _):
        rounds.append(completed)
        if completed == 10:
            raise KeyboardInterrupt

    runner = Runner(checkpoints=DirectoryCheckpointStore(tmp_path), on_progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_embedding(curves, steps=50, architecture="vae", runner=runner)
    resumed, uninterrupted = (
        fit_embedding(curves, steps=50, architecture="vae", runner=each_runner)[0].to_weights()
        for each_runner in (runner, Runner())
    )
    assert rounds == list(range(1, 26))
    assert all(np.array_equal(resumed[name], uninterrupted[name]) for name in uninterrupted)


def test_joint_test_is_calibrated_with_redundant_traits_and_gains_power():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0, 0], [0.9, 0.436, 0], [0, 0, 1], [0.707, 0, 0.707]])
    z = rng.normal(size=(60_000, 3)) @ mixing.T
    joint_test = MultiTraitTest.from_z_scores(z[:20_000])
    assert joint_test.df == 3
    assert joint_test(z[:50]) == pytest.approx(
        -np.log10(stats.chi2.sf(np.vecdot(z[:50] @ np.linalg.pinv(mixing @ mixing.T), z[:50]), 3)),
        abs=0.05,
    )
    assert np.mean(joint_test(z) > 2) == pytest.approx(0.01, rel=0.15)
    assert joint_test(np.array([[2.0, -2, 0, 1.41]]))[0] > 10


def test_ranking_metrics_agree_with_scikit_learn_under_ties_and_resampling():
    rng = np.random.default_rng(0)
    score = rng.normal(size=500).round(1)
    cases, counts = 1.0 * (score + rng.normal(size=500) > 1), rng.poisson(1, 500)
    predictor, labels = score.repeat(counts), cases.repeat(counts)
    auc, precision, correlation, *prevalences = ScoreRanking(score, cases).compute_metrics(counts)
    expected = (
        roc_auc_score(labels, predictor),
        average_precision_score(labels, predictor),
        np.corrcoef(predictor, labels)[0, 1],
    )
    assert (auc, precision, correlation) == pytest.approx(expected)
    # Tied samples share a rank, so each counts as its score's proportion of cases.
    ranked = np.array([labels[predictor == value].mean() for value in np.sort(predictor)])
    expected_prevalences = [
        np.average(tail, weights=(proportion * len(tail) - np.arange(len(tail))).clip(0, 1))
        for tail in (ranked[::-1], ranked)
        for proportion in (0.01, 0.05, 0.1, 0.2)
    ]
    assert prevalences == pytest.approx(expected_prevalences)


def test_bootstrap_detects_a_true_gain_and_controls_false_positives():
    rng, n, p = np.random.default_rng(0), 600, []
    for _ in range(25):
        true_value, noise = rng.normal(size=n), rng.normal(size=(3, n))
        disease = Outcome(
            np.arange(n), 1.0 * (true_value + noise[0] > 1), np.full((n, 1), n**-0.5), True
        )
        scores = {"a": true_value + noise[1], "b": true_value + noise[2], "best": true_value}
        gains = evaluate_risk_scores(
            scores, disease, [("a", "b"), ("best", "a")], n_replicates=60, rng=rng
        )[1]
        p.append(gains.query("metric == 'auc_roc'")["p"].to_numpy())
    false_positive_rate, power = (np.array(p) < 0.05).mean(axis=0)
    assert false_positive_rate <= 0.12 and power > 0.9
    slopes = fit_score_weights(np.column_stack([true_value, noise[1], 0 * true_value]), disease)
    assert slopes == pytest.approx([1.8, 0, 0], abs=0.4)


def simulate_follow_up(rng, n=800, time_varying=False):
    predictor, age = rng.normal(size=(2, n))
    time = (
        rng.weibull(np.exp(0.4 * predictor * time_varying))
        * 20
        * np.exp(-0.4 * predictor - 0.3 * age)
    )
    censoring_time = rng.uniform(5, 30, n)
    return np.ceil(np.minimum(time, censoring_time)), time < censoring_time, predictor, age[:, None]


def test_cox_model_and_proportional_hazards_test_agree_with_r(require_r_package, tmp_path):
    rscript = require_r_package("survival")
    time, event, predictor, age = simulate_follow_up(np.random.default_rng(0), time_varying=True)
    pd.DataFrame({"t": time, "e": event * 1, "x": predictor, "age": age[:, 0]}).to_csv(
        tmp_path / "d.csv"
    )
    script = """library(survival); f <- coxph(Surv(t, e) ~ x + age, read.csv("d.csv"))
                cat(coef(f)[1], sqrt(vcov(f)[1, 1]), -log10(cox.zph(f, "rank")$table[1, 3]))"""
    output = subprocess.check_output([rscript, "-e", script], cwd=tmp_path, text=True)
    fit = fit_cox_model(time, event, predictor, age)
    actual = fit.beta, fit.se, fit.proportional_neglog10p
    assert actual == pytest.approx(np.loadtxt(io.StringIO(output)), rel=1e-4)
    assert fit.proportional_neglog10p > 3


def test_cox_is_calibrated():
    rng = np.random.default_rng(1)
    draws = (simulate_follow_up(rng, 300) for _ in range(200))
    fits = [fit_cox_model(time, event, rng.normal(size=300), age) for time, event, _, age in draws]
    for name in ("neglog10p", "proportional_neglog10p"):
        assert stats.kstest([10 ** -getattr(fit, name) for fit in fits], "uniform").pvalue > 0.01


def test_kaplan_meier_agrees_with_statsmodels_and_discloses_no_single_event():
    time, event, *_ = simulate_follow_up(np.random.default_rng(0), 120)
    curve, expected = estimate_kaplan_meier(time, event)[1:], SurvfuncRight(time, event)
    indices = expected.surv_times.searchsorted(curve["time"], "right") - 1
    assert curve["survival"].to_numpy() == pytest.approx(expected.surv_prob[indices])
    assert np.histogram(time[event], [0, *(curve["time"] + 0.5)])[0].min() >= 5


@pytest.mark.parametrize("model", CAUSAL_MODELS)
def test_lcv_distinguishes_causation_from_a_shared_cause(model):
    rng, (*loadings, true_value) = np.random.default_rng(0), CAUSAL_MODELS[model]
    actual = pd.DataFrame(
        estimate_genetic_causality(*simulate_scan_pair(rng, loadings)) for _ in range(6)
    )
    assert actual["gcp"].mean() == pytest.approx(0.85 * true_value, abs=0.2)
    assert (actual["neglog10p"] > 2).sum() == 6 * abs(true_value)


def test_uncorrelated_traits_get_no_causal_test():
    with pytest.raises(UntestableError, match="not clearly correlated"):
        estimate_genetic_causality(*simulate_scan_pair(np.random.default_rng(0), (0, 0)))

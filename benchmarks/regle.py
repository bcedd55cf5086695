"""Compare REGLE's coordinates with principal components (PCs).

`ecg` and `sizes` use the median beats of the PhysioNet/CinC 2017 challenge, with that data set's
own test split. `loci` uses simulated curves with a heritable factor that PCA spreads out.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import get_test_data_directory
from benchmarks.harness import run_selected
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import create_chunk_rng
from compute.regle.architectures import Architecture
from compute.regle.embedding import CurveEmbedding
from compute.regle.stability import match_coordinates
from testing.simulations.curves import find_significant_variants, simulate_moving_waves

LATENT_SIZE = 5
SEEDS = (1, 2, 3)
N_CAUSAL = 10
_BOOTSTRAP_COUNT = 500


def _split_rows(row_count: int) -> list[np.ndarray]:
    """Return the validation rows, which are an eighth of all, and the training rows."""
    return np.split(np.random.default_rng(0).permutation(row_count), [row_count // 8])


def _compute_validation_error(embedding: CurveEmbedding, curves: np.ndarray) -> float:
    validation = curves[_split_rows(len(curves))[0]]
    return embedding.compute_reconstruction_errors(validation, np.empty((len(validation), 0)))[0]


def _fit_embedding(
    curves: np.ndarray, architecture: Architecture, latent: int, seed: int = 1
) -> CurveEmbedding:
    """Train with the default settings."""
    validation, training = _split_rows(len(curves))
    return CurveEmbedding.fit(
        curves,
        np.empty((len(curves), 0)),
        training,
        validation,
        latent=latent,
        architecture=architecture,
        seed=seed,
    )


def _encode_curves(embedding: CurveEmbedding, curves: np.ndarray) -> np.ndarray:
    return embedding.encode(curves, np.empty((len(curves), 0)))[0]


@dataclass(frozen=True)
class _Beats:
    """The beats, whether each is of atrial fibrillation (AF), and whether it is held out."""

    curves: np.ndarray
    has_af: np.ndarray
    is_test: np.ndarray

    @classmethod
    def read_files(cls) -> "_Beats":
        directory = get_test_data_directory() / "ecg-cinc2017"
        curves = pd.read_csv(directory / "beats.csv.gz", index_col=0).to_numpy(np.float32)
        labels = pd.read_csv(directory / "labels.csv")
        return cls(curves[:, None], labels["af"].to_numpy(), labels["split"].eq("test").to_numpy())

    def compute_test_errors(self, embedding: CurveEmbedding) -> tuple[float, float]:
        curves = self.curves[self.is_test]
        return embedding.compute_reconstruction_errors(curves, np.empty((len(curves), 0)))

    def predict_af(self, predictors: np.ndarray) -> np.ndarray:
        """Return the held-out log odds from an unpenalised logistic regression."""
        model = LogisticRegression(C=np.inf)
        model.fit(predictors[~self.is_test], self.has_af[~self.is_test])
        return model.decision_function(predictors[self.is_test])


def _format_auc_gain(has_af: np.ndarray, scores: np.ndarray, baseline: np.ndarray) -> str:
    """Return the gain in AUC over `baseline`, with its paired bootstrap 95% interval."""
    resamples = np.random.default_rng(0).integers(len(has_af), size=(_BOOTSTRAP_COUNT, len(has_af)))
    gain, *replicates = (
        roc_auc_score(has_af[rows], scores[rows]) - roc_auc_score(has_af[rows], baseline[rows])
        for rows in (slice(None), *resamples)
    )
    low, high = np.quantile(replicates, [0.025, 0.975])
    return f"{gain:+.3f} ({low:+.3f} to {high:+.3f})"


def _format_range(values: np.ndarray) -> str:
    return f"{values.min():.2f} to {values.max():.2f}"


def measure_ecg_coordinates() -> None:
    """Print each network's held-out error, its AUC for AF, and its agreement with PCs and seeds."""
    beats = _Beats.read_files()
    pca = PCA(LATENT_SIZE, whiten=True).fit(beats.curves[~beats.is_test, 0])
    pcs, has_af = pca.transform(beats.curves[:, 0]), beats.has_af[beats.is_test]
    pc_scores = beats.predict_af(pcs)
    print(f"{LATENT_SIZE} PCs have an AUC of {roc_auc_score(has_af, pc_scores):.3f}.")
    print_header(
        "Network",
        "Seed",
        "Validation RMSE",
        "MSE / PCA's",
        "AUC",
        "Gain over PCs",
        "r with PCs",
        "r with seed 1",
    )
    for architecture in get_args(Architecture):
        by_seed = {}
        for seed in SEEDS:
            embedding = _fit_embedding(
                beats.curves[~beats.is_test], architecture, LATENT_SIZE, seed
            )
            coordinates = _encode_curves(embedding, beats.curves)
            by_seed[seed], scores = coordinates[beats.is_test], beats.predict_af(coordinates)
            print_row(
                f"`{architecture}`",
                seed,
                f"{_compute_validation_error(embedding, beats.curves[~beats.is_test]) ** 0.5:.1f}",
                f"{np.divide(*beats.compute_test_errors(embedding)):.2f}",
                f"{roc_auc_score(has_af, scores):.3f}",
                _format_auc_gain(has_af, scores, pc_scores),
                _format_range(match_coordinates(by_seed[seed], pcs[beats.is_test])[0]),
                _format_range(match_coordinates(by_seed[seed], by_seed[SEEDS[0]])[0]),
            )


def measure_latent_sizes() -> None:
    """Print the held-out root mean squared error (RMSE) in µV, by number of coordinates."""
    beats = _Beats.read_files()
    print_header("Coordinates", "RMSE of `vae`", "RMSE of PCA", "MSE / PCA's")
    for size in (1, 2, 3, 8):
        errors = beats.compute_test_errors(
            _fit_embedding(beats.curves[~beats.is_test], "vae", size)
        )
        print_row(size, *(f"{error**0.5:.1f}" for error in errors), f"{np.divide(*errors):.2f}")


def measure_locus_discovery(cohort_count: int = 3, n_samples: int = 4000) -> None:
    """Print how many causal and null variants each set of traits finds, over all cohorts.

    Args:
        cohort_count: The number of simulated cohorts.
        n_samples: The size of each.
    """
    rows, choices = [], []
    for cohort in range(cohort_count):
        rng = create_chunk_rng(cohort, "waves")
        curves, dosages, timing = simulate_moving_waves(rng, n_samples, n_causal=N_CAUSAL)
        embeddings = {
            name: _fit_embedding(curves, name, LATENT_SIZE) for name in get_args(Architecture)
        }
        errors = {name: _compute_validation_error(fit, curves) for name, fit in embeddings.items()}
        choices.append(min(errors, key=errors.__getitem__))
        trait_sets = {f"`{name}`": _encode_curves(fit, curves) for name, fit in embeddings.items()}
        for size in (LATENT_SIZE, 20):
            trait_sets[f"{size} PCs"] = PCA(size).fit_transform(curves[:, 0])
        for name, traits in trait_sets.items():
            is_found = find_significant_variants(dosages, traits)
            r = match_coordinates(timing[:, None], traits)[1][0]
            rows.append((name, is_found[:N_CAUSAL].sum(), is_found[N_CAUSAL:].sum(), r))
    print(f"`auto` chooses: {', '.join(choices)}.")
    print_header("Traits", "Causal variants found", "False positives", "Multiple r with the factor")
    for name, results in pd.DataFrame(rows).groupby(0, sort=False):
        found = f"{results[1].sum()} of {N_CAUSAL * cohort_count}"
        print_row(name, found, results[2].sum(), _format_range(results[3].to_numpy()))


if __name__ == "__main__":
    run_selected(
        {
            "ecg": measure_ecg_coordinates,
            "sizes": measure_latent_sizes,
            "loci": measure_locus_discovery,
        }
    )

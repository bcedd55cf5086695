"""A learned embedding of curves, with a linear baseline of the same dimension."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.neural.training import NetworkWeights
from compute.regle.architectures import Architecture, ArchitectureChoice
from compute.regle.network import (
    BATCH_SIZE,
    TrainedAutoencoder,
    find_dominant_signs,
    fit_curve_slopes,
    identify_architecture,
    train_autoencoder,
)

# By default, training takes this many steps or this many epochs, whichever is longer.
MIN_TRAINING_STEPS = 3000
TRAINING_EPOCHS = 20
_NETWORK_PREFIX = "network."
_STORED_NAMES = {  # each attribute's name in a weights file
    "mean": "mean",
    "curve_sd": "scale",
    "feature_mean": "feature_mean",
    "feature_sd": "feature_sd",
    "latent_mean": "centre",
    "latent_transform": "turn",
}


@dataclass(frozen=True)
class CurveEmbedding:
    """A trained variational autoencoder, with its latent coordinates in a canonical form.

    In every method, `curves` has shape (n_samples, n_channels, n_points), and the injected
    `features` have shape (n_samples, n_features), even if there are none.

    Each coordinate has mean 0 and variance 1 on the training curves, and the largest change to the
    curve that goes with it is positive. Those of a `vae` are otherwise as the network learned them,
    in descending order of information. Those of a `pca_anchored` network are rotated to the
    uncorrelated axes along which the curve changes most.

    Attributes:
        network: The autoencoder's weights.
        mean: The mean training curve, shape (n_channels, n_points).
        curve_sd: The standard deviation (SD) about that curve, shape (n_channels, 1).
        feature_mean: Shape (n_features,).
        feature_sd: Shape (n_features,).
        latent_mean: The mean of the network's latent coordinates.
        latent_transform: The matrix from those coordinates, centered, to the canonical ones.
    """

    network: NetworkWeights
    mean: np.ndarray
    curve_sd: np.ndarray
    feature_mean: FloatArray
    feature_sd: FloatArray
    latent_mean: FloatArray
    latent_transform: FloatArray

    @classmethod
    def fit(
        cls,
        curves: np.ndarray,
        features: FloatArray,
        training_rows: IntArray,
        validation_rows: IntArray,
        *,
        latent: int,
        steps: int | None = None,
        architecture: ArchitectureChoice = "auto",
        stage: str = "regle",
        seed: int = 1,
        runner: Runner | None = None,
    ) -> "CurveEmbedding":
        """Train an autoencoder, and put its coordinates in the canonical form.

        Args:
            curves: Shape (n_samples, n_channels, n_points).
            features: Known features to give the decoder, shape (n_samples, n_features).
            training_rows: The indices of the samples to train on.
            validation_rows: The indices of the samples that select the best training round.
            latent: The number of latent coordinates.
            steps: The number of gradient steps. The default depends on the number of samples.
            architecture: The kind of network. `auto` trains each kind, and keeps the one that
                reconstructs the validation curves best.
            stage: Names the checkpoints and the random stream.
            seed: Seeds the initialization and the batches.
            runner: Checkpoints the training and reports its progress.

        Raises:
            UntestableError: If a channel or a feature is constant, or the curves have a rank
                below `latent`.
        """
        if architecture == "auto":
            candidates = [
                cls.fit(
                    curves,
                    features,
                    training_rows,
                    validation_rows,
                    latent=latent,
                    steps=steps,
                    architecture=candidate,
                    stage=stage,
                    seed=seed,
                    runner=runner,
                )
                for candidate in get_args(Architecture)
            ]
            validation = curves[validation_rows], features[validation_rows]
            return min(candidates, key=lambda fit: fit.compute_reconstruction_errors(*validation))

        mean = curves[training_rows].mean(axis=0, dtype=float)
        curve_sd = np.sqrt(curves[training_rows].var(axis=0).mean(axis=1, keepdims=True))
        feature_mean = features[training_rows].mean(axis=0)
        feature_sd = features[training_rows].std(axis=0)
        channel_varies = curve_sd > 1e-6 * np.abs(mean).max(axis=1, keepdims=True)
        if not channel_varies.all() or 0 in feature_sd:
            raise UntestableError(
                "A channel or a feature is the same in every sample. Leave it out."
            )
        mean, curve_sd = mean.astype(np.float32), curve_sd.astype(np.float32)
        curves, features = (curves - mean) / curve_sd, (features - feature_mean) / feature_sd
        weights = train_autoencoder(
            curves,
            features,
            training_rows,
            validation_rows,
            latent=latent,
            steps=steps
            or max(MIN_TRAINING_STEPS, TRAINING_EPOCHS * len(training_rows) // BATCH_SIZE),
            architecture=architecture,
            stage=f"{stage}-vae" if architecture == "vae" else stage,
            seed=seed,
            runner=runner or Runner(),
        )

        curves, features = curves[training_rows], features[training_rows]
        autoencoder = TrainedAutoencoder.from_weights(
            weights, *curves.shape[1:], latent, features.shape[1]
        )
        coordinates, variances = autoencoder.encode(curves, features)
        latent_mean = coordinates.mean(axis=0)
        coordinates, flat_curves = coordinates - latent_mean, curves.reshape(len(curves), -1)
        if architecture == "vae":
            transform = _compute_signed_permutation(coordinates, variances, flat_curves)
        else:
            transform = _compute_canonical_rotation(coordinates, features, flat_curves)
        return cls(weights, mean, curve_sd, feature_mean, feature_sd, latent_mean, transform)

    @classmethod
    def from_weights(cls, weights: NetworkWeights, prefix: str = "") -> "CurveEmbedding":
        """Restore an embedding from the result of `to_weights`.

        Args:
            weights: Arrays by name.
            prefix: Only the names that start with it belong to this embedding.
        """
        network_prefix = prefix + _NETWORK_PREFIX
        network = {
            name.removeprefix(network_prefix): array
            for name, array in weights.items()
            if name.startswith(network_prefix)
        }
        arrays = {attribute: weights[prefix + name] for attribute, name in _STORED_NAMES.items()}
        return cls(network, **arrays)

    def to_weights(self) -> NetworkWeights:
        """Return every array of the embedding, by its name in a weights file."""
        arrays = {name: getattr(self, attribute) for attribute, name in _STORED_NAMES.items()}
        return arrays | {_NETWORK_PREFIX + name: array for name, array in self.network.items()}

    @property
    def architecture(self) -> Architecture:
        """The kind of network."""
        return identify_architecture(self.network)

    def encode(self, curves: np.ndarray, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Encode `curves`, given their `features`.

        Returns:
            The coordinates, shape (n_samples, n_latent), and the information that each carries in
            nats, which is near 0 if its posterior has collapsed.
        """
        means, variances = self._autoencoder.encode(*self._standardize_inputs(curves, features))
        coordinates = (means - self.latent_mean) @ self.latent_transform
        noise_variance = variances.mean(axis=0) @ self.latent_transform**2
        return coordinates, np.log1p(coordinates.var(axis=0) / noise_variance) / 2

    def decode(self, coordinates: FloatArray, features: FloatArray) -> np.ndarray:
        """Reconstruct curves in their original units from `coordinates` and `features`."""
        latent = coordinates @ np.linalg.inv(self.latent_transform) + self.latent_mean
        decoded = self._autoencoder.decode(latent, self._standardize_features(features))
        return decoded * self.curve_sd + self.mean

    def compute_pc_scores(self, curves: np.ndarray, features: FloatArray) -> FloatArray:
        """Compute the baseline: principal components of `curves` residualized on `features`."""
        return self._autoencoder.compute_pc_scores(*self._standardize_inputs(curves, features))

    def compute_reconstruction_errors(
        self, curves: np.ndarray, features: FloatArray
    ) -> tuple[float, float]:
        """Compute the mean squared errors of the network and the baseline, in `curves` units."""
        learned = self.decode(self.encode(curves, features)[0], features)
        linear = self._autoencoder.decode_linearly(
            self.compute_pc_scores(curves, features), self._standardize_features(features)
        )
        linear = linear * self.curve_sd + self.mean
        return float(np.mean((learned - curves) ** 2)), float(np.mean((linear - curves) ** 2))

    @cached_property
    def _autoencoder(self) -> TrainedAutoencoder:
        n_latent, n_features = len(self.latent_transform), len(self.feature_sd)
        return TrainedAutoencoder.from_weights(self.network, *self.mean.shape, n_latent, n_features)

    def _standardize_features(self, features: FloatArray) -> FloatArray:
        return (features - self.feature_mean) / self.feature_sd

    def _standardize_inputs(
        self, curves: np.ndarray, features: FloatArray
    ) -> tuple[np.ndarray, FloatArray]:
        return (curves - self.mean) / self.curve_sd, self._standardize_features(features)


def _compute_signed_permutation(
    centered_coordinates: FloatArray, posterior_variances: FloatArray, flat_curves: np.ndarray
) -> FloatArray:
    """Return the matrix that scales, orients and sorts the coordinates, without mixing them."""
    variances = centered_coordinates.var(axis=0).clip(1e-12)
    signs = find_dominant_signs(centered_coordinates.T.astype(np.float32) @ flat_curves)
    order = np.argsort(posterior_variances.mean(axis=0) / variances)
    return np.diag(signs / np.sqrt(variances))[:, order]


def _compute_canonical_rotation(
    centered_coordinates: FloatArray, features: FloatArray, flat_curves: np.ndarray
) -> FloatArray:
    """Whiten the coordinates, then rotate them to the axes along which the curves change most."""
    covariance = centered_coordinates.T @ centered_coordinates / len(centered_coordinates)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances.clip(1e-12))
    predictors = np.hstack([centered_coordinates @ whitening, features])
    slopes = fit_curve_slopes(predictors, flat_curves)[: len(whitening)]
    rotation, _, curve_changes = np.linalg.svd(slopes, full_matrices=False)
    return whitening @ rotation * find_dominant_signs(curve_changes)

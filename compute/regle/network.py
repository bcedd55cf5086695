"""Train REGLE's autoencoder, and apply it to NumPy arrays. Shapes are as in `autoencoder`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.neural.training import (
    LearningRateSchedule,
    NetworkWeights,
    load_weights,
    to_device_tensor,
    train_network,
)
from compute.regle.architectures import Architecture
from compute.regle.autoencoder import Autoencoder, FreeAutoencoder, PcaAnchoredAutoencoder

BATCH_SIZE = 32
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
_NETWORK_CLASSES: dict[Architecture, type[Autoencoder]] = {
    "vae": FreeAutoencoder,
    "pca_anchored": PcaAnchoredAutoencoder,
}
_KL_WARM_UP_FRACTION = 0.4  # of the rounds
_MIN_ROUNDS = 25
_MAX_ROUNDS_WITHOUT_GAIN = 10
_MAX_STEPS_PER_ROUND = 2000
_MIN_RELATIVE_SD = 1e-4  # variation below this fraction of the curves' SD is rounding error
_POINTS_PER_INFERENCE_BATCH = 1 << 18


@dataclass(frozen=True)
class TrainedAutoencoder:
    """An `Autoencoder` in evaluation mode, applied to arrays in batches."""

    network: Autoencoder

    @classmethod
    def from_weights(cls, weights: NetworkWeights, *dimensions: int) -> "TrainedAutoencoder":
        """Load `weights` into a network whose `dimensions` are the arguments of `Autoencoder`."""
        network_class = _NETWORK_CLASSES[identify_architecture(weights)]
        return cls(load_weights(network_class(*dimensions), weights))

    def encode(self, curves: np.ndarray, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the posterior mean and variance of each of `curves`, given its `features`."""
        posterior = self._apply_in_batches(
            lambda *batch: torch.cat(self.network.encode(*batch), dim=1), curves, features
        )
        mean, log_variance = np.hsplit(posterior.astype(float), 2)
        return mean, np.exp(log_variance)

    def decode(self, latent: FloatArray, features: FloatArray) -> np.ndarray:
        """Return the curves that the coordinates `latent` and the `features` describe."""
        return self._apply_in_batches(self.network.decode, latent, features)

    def compute_pc_scores(self, curves: np.ndarray, features: FloatArray) -> FloatArray:
        """Return the linear baseline's encoding of `curves`, given their `features`."""
        scores = self._apply_in_batches(self.network.compute_pc_scores, curves, features)
        return scores.astype(float)

    def decode_linearly(self, scores: FloatArray, features: FloatArray) -> np.ndarray:
        """Return the linear baseline's curves for the PC `scores` and the `features`."""
        return self._apply_in_batches(self.network.decode_linearly, scores, features)

    def _apply_in_batches(
        self, function: Callable[..., torch.Tensor], *arrays: np.ndarray
    ) -> np.ndarray:
        with torch.no_grad():
            batches = _iter_batches(np.arange(len(arrays[0])), self.network.n_points, *arrays)
            return np.concatenate([function(*batch).cpu().numpy() for batch in batches])


def identify_architecture(weights: NetworkWeights) -> Architecture:
    """Return the architecture of the network that has these `weights`."""
    return "vae" if "encoder_dense.0.weight" in weights else "pca_anchored"


def _iter_batches(
    rows: IntArray, n_points: int, *arrays: np.ndarray
) -> Iterator[list[torch.Tensor]]:
    batch_size = max(_POINTS_PER_INFERENCE_BATCH // n_points, 1)
    for batch_rows in np.array_split(rows, math.ceil(len(rows) / batch_size)):
        yield [to_device_tensor(array[batch_rows]) for array in arrays]


def fit_curve_slopes(predictors: FloatArray, flat_curves: np.ndarray) -> np.ndarray:
    """Regress each point of the curves on some predictors, without an intercept.

    Args:
        predictors: Shape (n_samples, n_predictors).
        flat_curves: Shape (n_samples, n_values).

    Returns:
        The least-squares slopes, shape (n_predictors, n_values).
    """
    return np.linalg.pinv(predictors, 1e-6).astype(np.float32) @ flat_curves


def find_dominant_signs(matrix: np.ndarray) -> FloatArray:
    """Return the sign of the value with the largest magnitude in each row of `matrix`."""
    return np.where(matrix.max(axis=1) >= -matrix.min(axis=1), 1.0, -1.0)


def _fit_linear_model(
    curves: np.ndarray, features: FloatArray, n_latent: int, seed: int
) -> NetworkWeights:
    """Return the buffers of an `Autoencoder`: a regression on the features, and then a PCA."""
    flat_curves = curves.reshape(len(curves), -1)
    slopes = fit_curve_slopes(features, flat_curves)
    residuals = flat_curves - features.astype(np.float32) @ slopes
    scores, singular_values, axes = randomized_svd(
        residuals, n_latent, n_iter=10, random_state=seed
    )
    min_singular_value = _MIN_RELATIVE_SD * np.sqrt(residuals.size)
    if len(singular_values) < n_latent or singular_values[-1] < min_singular_value:
        raise UntestableError(
            f"The curves have a rank below {n_latent}. Ask for fewer coordinates with `latent` "
            "or `residual`."
        )
    residuals -= scores * singular_values @ axes
    return {
        "axes": axes * find_dominant_signs(axes)[:, None],
        "sizes": singular_values / np.sqrt(len(residuals)),
        "slopes": slopes,
        "noise": np.array(max(residuals.std(), _MIN_RELATIVE_SD)),
    }


def train_autoencoder(
    curves: np.ndarray,
    features: FloatArray,
    training_rows: IntArray,
    validation_rows: IntArray,
    *,
    latent: int,
    steps: int,
    architecture: Architecture = "vae",
    stage: str,
    seed: int,
    runner: Runner,
) -> NetworkWeights:
    """Train an `Autoencoder`, and return the weights of its best round.

    Args:
        curves: Standardised, shape (n_samples, n_channels, n_points).
        features: Standardised, shape (n_samples, n_features).
        training_rows: The indices of the samples to train on.
        validation_rows: The indices of the samples whose loss selects the round.
        latent: The number of latent coordinates.
        steps: The number of gradient steps, unless the validation loss stops falling earlier.
        architecture: The kind of network.
        stage: Names the checkpoints and the random stream.
        seed: Seeds the initialisation and the batches.
        runner: Chooses the device, checkpoints the training and reports its progress.

    Raises:
        UntestableError: If the curves have a rank below `latent`.
    """
    round_count = min(steps, max(_MIN_ROUNDS, steps // _MAX_STEPS_PER_ROUND))
    schedule = LearningRateSchedule(round_count, steps // round_count, LEARNING_RATE)
    _, n_channels, n_points = curves.shape
    linear_model = _fit_linear_model(curves[training_rows], features[training_rows], latent, seed)

    def build_network() -> Autoencoder:
        network = _NETWORK_CLASSES[architecture](n_channels, n_points, latent, features.shape[1])
        buffers = {name: to_device_tensor(values) for name, values in linear_model.items()}
        network.load_state_dict(buffers, strict=False)
        return network

    def iter_losses(
        network: Autoencoder, rng: np.random.Generator, round_index: int
    ) -> Iterator[torch.Tensor]:
        # At full weight, the prior would collapse coordinates before the decoder learns their use.
        warm_up = (round_index + 1) / (_KL_WARM_UP_FRACTION * round_count)
        kl_weight = min(warm_up**2, 1) if architecture == "vae" else 1
        for rows in rng.choice(training_rows, (schedule.steps, BATCH_SIZE)):
            yield network.compute_loss(
                to_device_tensor(curves[rows]), to_device_tensor(features[rows]), kl_weight
            )

    def compute_validation_error(network: Autoencoder) -> float:
        batches = _iter_batches(validation_rows, n_points, curves, features)
        return sum(float(network.compute_loss(*batch)) * len(batch[0]) for batch in batches)

    return train_network(
        build_network,
        iter_losses,
        schedule,
        compute_validation_error=compute_validation_error,
        max_rounds_without_gain=_MAX_ROUNDS_WITHOUT_GAIN,
        weight_decay=WEIGHT_DECAY if architecture == "vae" else 0,
        stage=stage,
        seed=seed,
        runner=runner,
    )

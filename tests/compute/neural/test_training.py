"""Early stopping, and the weights that the released version stored."""

from pathlib import Path

import numpy as np
import pytest
import torch

from compute.core.chunks import Runner
from compute.lv_mass.network import TrainedSegmenter
from compute.neural.training import LearningRateSchedule, train_network
from compute.regle.embedding import CurveEmbedding


def read_released_network(name):
    """Return small weights of format 1, with inputs and the released version's output for them."""
    with np.load(Path(__file__).with_name(f"released_{name}.npz")) as file:
        return dict(file)


def test_released_regle_weights_give_the_same_coordinates():
    arrays = read_released_network("regle")
    embedding = CurveEmbedding.from_weights(arrays, "weights.")
    coordinates = embedding.encode(arrays["curves"], arrays["features"])[0]
    assert coordinates == pytest.approx(arrays["coordinates"], abs=1e-4)
    assert embedding.decode(coordinates, arrays["features"]) == pytest.approx(
        arrays["decoded"], abs=1e-4
    )


def test_released_segmentation_weights_give_the_same_mask():
    arrays = read_released_network("lv_mass")
    image, spacing, expected = (arrays.pop(name) for name in ("image", "spacing", "labels"))
    actual = TrainedSegmenter(arrays).segment_image(image.astype(float), spacing).labels
    assert set(expected.ravel()) == {0, 1, 2}
    assert np.mean(actual != expected) < 1e-3


def test_training_stops_early_and_returns_the_best_round():
    errors, biases = iter([3, 1, 2, 2, 2, 0]), []

    def compute_validation_error(network):
        biases.append(network.bias.item())
        return next(errors)

    weights = train_network(
        lambda: torch.nn.Linear(1, 1),
        lambda network, *_: [network(torch.ones(1)).sum()],
        LearningRateSchedule(6, 1, 0.1),
        compute_validation_error=compute_validation_error,
        max_rounds_without_gain=3,
        stage="test",
        seed=1,
        runner=Runner(),
    )
    assert len(set(biases)) == 5
    assert weights["bias"] == biases[1]

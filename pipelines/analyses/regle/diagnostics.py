"""Train further networks, to report the error by latent size and the stability over seeds."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError

if TYPE_CHECKING:
    from compute.regle.embedding import CurveEmbedding


def compute_errors_by_size(
    get_embedding: Callable[[int], "CurveEmbedding"],
    sizes: list[int],
    curves: np.ndarray,
    features: FloatArray,
    add_note: Callable[[str], None],
) -> pd.DataFrame:
    """Return the rows of `regle_latent_sizes`.

    Args:
        get_embedding: Returns a trained embedding with the given number of coordinates.
        sizes: The numbers of coordinates.
        curves: The held-out curves.
        features: Their injected features.
        add_note: Receives the reason why a size cannot be trained.
    """
    rows = []
    for size in sorted(set(sizes)):
        try:
            rows.append(
                (size, *get_embedding(size).compute_reconstruction_errors(curves, features))
            )
        except UntestableError as reason:
            add_note(f"`regle.compare_latent`: size {size} is omitted. {reason}")
    return pd.DataFrame(rows, columns=["size", "reconstruction_mse", "pca_mse"])


def compute_seed_stability(
    embedding: "CurveEmbedding",
    replicates: list["CurveEmbedding"],
    curves: np.ndarray,
    features: FloatArray,
) -> dict[str, FloatArray | None]:
    """Return each coordinate's lowest correlations with `replicates`, or None without any.

    Args:
        embedding: The embedding whose coordinates become traits.
        replicates: The same network, trained with other seeds.
        curves: The held-out curves.
        features: Their injected features.
    """
    from compute.regle.stability import match_coordinates  # `scipy.optimize` is slow to import

    columns = "seed_correlation", "seed_multiple_correlation"
    if not replicates:
        return dict.fromkeys(columns)
    coordinates = embedding.encode(curves, features)[0]
    matches = [
        match_coordinates(coordinates, replicate.encode(curves, features)[0])
        for replicate in replicates
    ]
    return dict(zip(columns, np.min(matches, axis=0), strict=True))

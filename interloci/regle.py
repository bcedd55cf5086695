"""REGLE's embedding of curves, on arrays."""

from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compute.core.chunks import Runner, create_chunk_rng
from compute.regle.architectures import ArchitectureChoice
from compute.regle.embedding import CurveEmbedding
from compute.stats.splits import split_samples

_SPLIT_PROPORTIONS = (7, 1)  # for training, and for choosing the best training round


def embed_curves(
    curves: ArrayLike,
    *,
    latent: int = 5,
    steps: int | None = None,
    network: ArchitectureChoice = "auto",
    seed: int = 1,
    device: str = "cpu",
) -> pd.DataFrame:
    """Learn traits from curves with REGLE's variational autoencoder (Yun et al., 2023).

    Args:
        curves: Shape (n_samples, n_points) or (n_samples, n_channels, n_points), without NaN.
        latent: The number of coordinates to learn.
        steps: The number of gradient steps. The default depends on the number of samples.
        network: `vae` for the paper's network, `pca_anchored` for one that corrects a PCA, or
            `auto` for whichever reconstructs held-out curves better.
        seed: Seeds the split of the samples and the training.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        One row per sample, with the columns `spinc_1`, `spinc_2` and so on.

    Raises:
        UntestableError: If a channel is constant, or the curves have a rank below `latent`.
    """
    values = np.asarray(curves, np.float32)
    if values.ndim not in (2, 3) or not np.isfinite(values).all():
        raise ValueError(
            f"`curves` has shape {values.shape}. Give finite values of shape (n_samples, n_points) "
            "or (n_samples, n_channels, n_points)."
        )
    if network not in get_args(ArchitectureChoice):
        raise ValueError(f"`network` is {network!r}. Give one of {get_args(ArchitectureChoice)}.")
    values = values.reshape(len(values), -1, values.shape[-1])
    no_features, no_relatives = np.empty((len(values), 0)), np.empty((0, 2), np.int64)
    rng = create_chunk_rng(seed, "regle")
    splits = split_samples(len(values), no_relatives, _SPLIT_PROPORTIONS, rng)
    embedding = CurveEmbedding.fit(
        values,
        no_features,
        np.flatnonzero(splits == 0),
        np.flatnonzero(splits == 1),
        latent=latent,
        steps=steps,
        architecture=network,
        seed=seed,
        runner=Runner(device=device),
    )
    coordinates, _ = embedding.encode(values, no_features)
    labels = curves.index if isinstance(curves, pd.DataFrame) else None
    return pd.DataFrame(coordinates, labels, [f"spinc_{index + 1}" for index in range(latent)])

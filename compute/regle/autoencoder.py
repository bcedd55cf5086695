"""The architectures and losses of REGLE's convolutional variational autoencoders (VAE).

Curves have shape (n_samples, n_channels, n_points), injected features (n_samples, n_features), and
latent coordinates (n_samples, n_latent). The names of buffers and layers are those in users' weight
files, so they must not change.
"""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

FILTER_COUNTS = (8, 16, 32)  # each convolution halves the number of points
KERNEL_SIZE = 10
HIDDEN_SIZE = 64
_DOWNSAMPLING_FACTOR = 2 ** len(FILTER_COUNTS)
_MAX_LOG_VARIANCE_CHANGE = 10
_HIDDEN_SIZES = (HIDDEN_SIZE,) * 3
_OUTPUT_GAIN = 0.1  # scales the initial weights of the encoder's and decoder's last layers
_INITIAL_LOG_VARIANCE = -4  # a narrow posterior lets the decoder use every coordinate at once
EFFECTIVE_VALUE_COUNT = 120


def _build_dense_layers(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(sizes):
        layers += [nn.Linear(input_size, output_size), nn.SiLU()]
    return nn.Sequential(*layers)


def _build_convolutions(n_channels: int) -> tuple[nn.Sequential, nn.Sequential]:
    """Return the encoder's convolutions, and the decoder's transposed ones.

    A curve passes as an image with one row and its channels last, which is faster than `Conv1d`.
    """
    stages = list(pairwise((n_channels, *FILTER_COUNTS)))
    options = {
        "kernel_size": (1, KERNEL_SIZE),
        "stride": (1, 2),
        "padding": (0, KERNEL_SIZE // 2 - 1),
    }
    encoder: list[nn.Module] = []
    for outer, inner in stages:
        encoder += [nn.Conv2d(outer, inner, **options), nn.SiLU()]
    decoder: list[nn.Module] = []
    for outer, inner in stages:
        decoder = [nn.ConvTranspose2d(inner, outer, **options), nn.SiLU(), *decoder]
    del decoder[-1]  # the output has no activation
    return (
        nn.Sequential(*encoder).to(memory_format=torch.channels_last),
        nn.Sequential(*decoder).to(memory_format=torch.channels_last),
    )


def _count_feature_map_values(n_points: int) -> int:
    return FILTER_COUNTS[-1] * math.ceil(n_points / _DOWNSAMPLING_FACTOR)


def _convolve_curves(convolutions: nn.Module, curves: torch.Tensor) -> torch.Tensor:
    """Apply the encoder's `convolutions`, and return one flat row per curve."""
    images = functional.pad(curves, (0, -curves.shape[-1] % _DOWNSAMPLING_FACTOR))[:, :, None]
    feature_maps = convolutions(images.contiguous(memory_format=torch.channels_last))
    return feature_maps.movedim(1, -1).flatten(1)


def _generate_curves(convolutions: nn.Module, hidden: torch.Tensor, n_points: int) -> torch.Tensor:
    """Apply the decoder's `convolutions` to one flat row of `hidden` per curve."""
    feature_maps = hidden.view(len(hidden), 1, -1, FILTER_COUNTS[-1]).movedim(-1, 1)
    return convolutions(feature_maps)[:, :, 0, :n_points]


class Autoencoder(nn.Module):
    """The base of both VAEs: their loss, and the linear model with which they are compared.

    Attributes:
        axes: The principal components' (PCs) unit vectors, shape (n_latent, n_channels * n_points).
        sizes: The standard deviation (SD) of the curves along each of `axes`.
        slopes: The curves' regression on the features, shape (n_features, n_channels * n_points).
        noise: The SD of the linear model's residuals.
    """

    def __init__(self, n_channels: int, n_points: int, n_latent: int, n_features: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(n_latent, n_channels * n_points))
        self.register_buffer("sizes", torch.ones(n_latent))
        self.register_buffer("slopes", torch.zeros(n_features, n_channels * n_points))
        self.register_buffer("noise", torch.ones(()))
        self.n_points = n_points

    def compute_pc_scores(self, curves: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the standardised PC scores of `curves`, once residualised on `features`."""
        return (curves.flatten(1) - features @ self.slopes) @ self.axes.T / self.sizes

    def decode_linearly(self, latent: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the linear model's curves for the PC scores `latent` and for `features`."""
        flat_curves = latent * self.sizes @ self.axes + features @ self.slopes
        return flat_curves.view(len(flat_curves), -1, self.n_points)

    def encode(
        self, curves: torch.Tensor, features: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the posterior mean and log variance for `curves` and their `features`."""
        raise NotImplementedError

    def decode(self, latent: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the curves that the coordinates `latent` and the `features` describe."""
        raise NotImplementedError

    def get_likelihood_sd(self) -> torch.Tensor:
        """Return the SD of the Gaussian likelihood, which weighs the error against the prior."""
        return self.noise

    def compute_loss(
        self, curves: torch.Tensor, features: torch.Tensor, kl_weight: float = 1
    ) -> torch.Tensor:
        """Return twice the negative evidence lower bound per value of `curves`, given `features`.

        `kl_weight` multiplies the divergence from the prior. In evaluation mode, the posterior mean
        is decoded.
        """
        mean, log_variance = self.encode(curves, features)
        # Noise is drawn in both modes, so that the random stream does not depend on the mode.
        noise = torch.randn_like(mean) * (log_variance / 2).exp()
        latent = mean + noise * float(self.training)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum()
        errors = (self.decode(latent, features) - curves) / self.get_likelihood_sd()
        return (errors.square().sum() + kl_weight * divergence) / curves.numel()

    def _initialize_layers(self) -> None:
        for layer in self.modules():
            if hasattr(layer, "weight"):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.bias)


class FreeAutoencoder(Autoencoder):
    """The paper's VAE. It is trained from a random start, and its encoder sees only the curve."""

    def __init__(self, n_channels: int, n_points: int, n_latent: int, n_features: int) -> None:
        super().__init__(n_channels, n_points, n_latent, n_features)
        flat_size = _count_feature_map_values(n_points)
        self.encoder_convolutions, self.decoder_convolutions = _build_convolutions(n_channels)
        self.encoder_dense = _build_dense_layers(flat_size, *_HIDDEN_SIZES)
        self.heads = nn.Linear(HIDDEN_SIZE, 2 * n_latent)
        self.decoder_dense = _build_dense_layers(n_latent + n_features, *_HIDDEN_SIZES, flat_size)
        self._initialize_layers()
        with torch.no_grad():
            self.heads.weight *= _OUTPUT_GAIN
            self.heads.bias[n_latent:] = _INITIAL_LOG_VARIANCE
            self.decoder_convolutions[-1].weight *= _OUTPUT_GAIN

    def encode(
        self, curves: torch.Tensor, features: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the posterior mean and log variance for `curves`. `features` is unused."""
        hidden = self.encoder_dense(_convolve_curves(self.encoder_convolutions, curves))
        mean, log_variance = self.heads(hidden).chunk(2, dim=1)
        return mean, log_variance.clamp(max=_MAX_LOG_VARIANCE_CHANGE)

    def decode(self, latent: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the curves that the coordinates `latent` and the `features` describe."""
        hidden = self.decoder_dense(torch.cat([latent, features], dim=1))
        return _generate_curves(self.decoder_convolutions, hidden, self.n_points)

    def get_likelihood_sd(self) -> torch.Tensor:
        """Return PCA's residual SD, inflated so that a curve has `EFFECTIVE_VALUE_COUNT` values.

        The errors of adjacent points are correlated. Without the inflation, the prior would have
        ever less weight as the sampling rate rises.
        """
        return self.noise * max(self.axes.shape[1] / EFFECTIVE_VALUE_COUNT, 1) ** 0.5


class PcaAnchoredAutoencoder(Autoencoder):
    """A VAE that starts as probabilistic PCA, and learns a correction to its encoder and decoder.

    It needs few curves and steps, but its coordinates stay close to the PCs.

    Attributes:
        down: The encoder's convolutions.
        narrow: The encoder's dense layers.
        heads: The corrections to the posterior's mean and log variance.
        widen: The decoder's dense layers.
        up: The decoder's transposed convolutions.
    """

    def __init__(self, n_channels: int, n_points: int, n_latent: int, n_features: int) -> None:
        super().__init__(n_channels, n_points, n_latent, n_features)
        flat_size = _count_feature_map_values(n_points)
        self.down, self.up = _build_convolutions(n_channels)
        self.narrow = _build_dense_layers(flat_size + n_latent, *_HIDDEN_SIZES)
        self.heads = nn.Linear(HIDDEN_SIZE, 2 * n_latent)
        self.widen = _build_dense_layers(n_latent + n_features, *_HIDDEN_SIZES, flat_size)
        self._initialize_layers()
        for output_layer in (self.heads, self.up[-1]):  # so both corrections start at zero
            nn.init.zeros_(output_layer.weight)

    def encode(
        self, curves: torch.Tensor, features: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the posterior mean and log variance for `curves` and their `features`."""
        scores = self.compute_pc_scores(curves, features)
        residuals = (curves - self.decode_linearly(scores, features)) / self.noise
        hidden = self.narrow(torch.cat([_convolve_curves(self.down, residuals), scores], dim=1))
        mean_change, log_variance_change = self.heads(hidden).chunk(2, dim=1)
        linear_posterior_sd = self.noise / self.sizes
        change_scale = (linear_posterior_sd * self.axes.shape[1] ** 0.5).clamp(max=1)
        return (
            scores + change_scale * mean_change,
            log_variance_change.clamp(max=_MAX_LOG_VARIANCE_CHANGE) + 2 * linear_posterior_sd.log(),
        )

    def decode(self, latent: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        """Return the curves that the coordinates `latent` and the `features` describe."""
        hidden = self.widen(torch.cat([latent, features], dim=1))
        correction = _generate_curves(self.up, hidden, self.n_points)
        return self.decode_linearly(latent, features) + self.noise * correction

"""The architectures of the segmentation networks.

Each takes slices of shape (n_slices, 1, n_rows, n_columns), resampled to its `pixel_size_mm`, with
sides that are multiples of `SIZE_MULTIPLE`. It has `width` filters at the finest scale, and twice
as many at each coarser one. The names of layers are those in users' weight files.
"""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

CLASS_COUNT = 3
SIZE_MULTIPLE = 16
_CONVOLUTIONS_PER_SCALE = (2, 2, 3, 3, 3)
_UNET_SCALE_COUNT = 4


def _build_convolution(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> nn.Sequential:
    convolution = nn.Conv2d(
        in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class _ResidualBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(*_build_convolution(channels, channels, 3)[:2])

    def forward(self, feature_maps: torch.Tensor) -> torch.Tensor:
        return functional.relu(feature_maps + super().forward(feature_maps), inplace=True)


class UNet(nn.Module):
    """A four-scale residual U-Net whose skip connections add, which is cheaper than concatenating.

    Attributes:
        encoder: The layers of each scale, from the finest.
        projections: The convolutions that reduce a scale's channels to those of the next finer one.
        decoder: The layers of each scale but the coarsest, from the finest.
        head: Maps the finest scale to the logits.
    """

    pixel_size_mm = 1.5
    first_weight_name = "encoder.0.0.weight"

    def __init__(self, width: int) -> None:
        super().__init__()
        channels = [width * 2**scale for scale in range(_UNET_SCALE_COUNT)]
        self.encoder = nn.ModuleList([_build_convolution(1, width, 5)])
        self.projections, self.decoder = nn.ModuleList(), nn.ModuleList()
        for finer, coarser in pairwise(channels):
            downsampling = _build_convolution(finer, coarser, 3, stride=2)
            self.encoder.append(nn.Sequential(downsampling, _ResidualBlock(coarser)))
            self.projections.append(nn.Conv2d(coarser, finer, 1, bias=False))
            self.decoder.append(_ResidualBlock(finer))
        self.encoder[-1].append(_ResidualBlock(channels[-1]))
        self.head = nn.Conv2d(width, CLASS_COUNT, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        """Return each class's logits for `slices`."""
        feature_maps, skips = slices, []
        for layers in self.encoder:
            feature_maps = layers(feature_maps)
            skips.append(feature_maps)
        for scale in reversed(range(len(self.decoder))):
            coarse = self.projections[scale](feature_maps)
            upsampled = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
            feature_maps = self.decoder[scale](skips[scale] + upsampled)
        return self.head(feature_maps)


class FullyConvolutionalNetwork(nn.Module):
    """The network of Bai et al. (J Cardiovasc Magn Reson 20:65, 2018), for stored weights.

    The paper's first convolution over the concatenated scales is applied here to each scale before
    it is upsampled. That gives the same sum at a fraction of the cost.

    Attributes:
        scales: The convolutions of each scale.
        shares: Each scale's part of that first convolution.
        head: The remaining layers. These three names are in users' weight files.
    """

    pixel_size_mm = 1.8
    first_weight_name = "scales.0.0.0.weight"

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales, self.shares = nn.ModuleList(), nn.ModuleList()
        in_channels, merged_channels = 1, 4 * width
        for scale, convolution_count in enumerate(_CONVOLUTIONS_PER_SCALE):
            channels, stride = width * 2**scale, 2 if scale else 1
            layers = [_build_convolution(in_channels, channels, 3, stride)]
            layers += [
                _build_convolution(channels, channels, 3) for _ in range(convolution_count - 1)
            ]
            self.scales.append(nn.Sequential(*layers))
            self.shares.append(nn.Conv2d(channels, merged_channels, 1, bias=False))
            in_channels = channels
        self.head = nn.Sequential(
            nn.BatchNorm2d(merged_channels),
            nn.ReLU(),
            _build_convolution(merged_channels, merged_channels, 1),
            nn.Conv2d(merged_channels, CLASS_COUNT, 1),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        """Return each class's logits for `slices`."""
        feature_maps, contributions = slices, []
        for scale, projection in zip(self.scales, self.shares, strict=True):
            feature_maps = scale(feature_maps)
            contributions.append(projection(feature_maps))
        total = contributions.pop()
        for finer in reversed(contributions):
            total = finer + functional.interpolate(total, scale_factor=2, mode="bilinear")
        return self.head(total)

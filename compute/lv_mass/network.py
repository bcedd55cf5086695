"""Train and apply the network that segments the left ventricle.

Images have shape (n_slices, n_rows, n_columns).
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from compute.core.arrays import FloatArray
from compute.core.chunks import Runner
from compute.lv_mass.architectures import (
    CLASS_COUNT,
    SIZE_MULTIPLE,
    FullyConvolutionalNetwork,
    UNet,
)
from compute.lv_mass.masks import (
    CAVITY,
    MYOCARDIUM,
    LabelledScan,
    SegmentationMask,
    find_end_diastole,
    select_largest_component,
)
from compute.neural.training import (
    LearningRateSchedule,
    NetworkWeights,
    load_weights,
    to_device_tensor,
    train_network,
)

CROP_SIZE = 72
BATCH_SIZE = 8
LEARNING_RATE = 6e-3
_STEPS_PER_ROUND = 50
_SCANS_PER_ROUND = 64
_HEART_CROP_PROBABILITY = 0.85  # other crops are centred anywhere in the slice
_CROP_JITTER_MM = 10
_MIRRORED_AXES = ((2,), (3,), (2, 3))


def _normalize_intensity(image: FloatArray) -> torch.Tensor:
    """Map the 1st and 99th percentiles to 0 and 1, and add a channel axis."""
    image = np.nan_to_num(image)
    low, high = np.quantile(image[:, ::2, ::2], [0.01, 0.99])
    return to_device_tensor(((image - low) / (high - low or 1)).clip(0, 1))[:, None]


def _draw_augmented_crop(
    rng: np.random.Generator, image: torch.Tensor, mask: SegmentationMask
) -> torch.Tensor:
    """Return a randomly rotated, mirrored, scaled and shaded patch of one slice.

    Its channels are the intensity, and the proportions of cavity and of myocardium in each pixel.
    """
    slice_index, shape = rng.integers(len(image)), np.array(mask.labels.shape[1:])
    labels, centre = mask.labels[slice_index], rng.uniform(0, shape)
    if labels.any() and rng.random() < _HEART_CROP_PROBABILITY:
        jitter = rng.normal(0, _CROP_JITTER_MM, 2) / mask.spacing[1:]
        centre = ndimage.center_of_mass(labels > 0) + jitter
    angle, reflection = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    rotation = rotation * [1, reflection]
    crop_mm = CROP_SIZE * UNet.pixel_size_mm * rng.uniform(0.8, 1.25)
    extent = crop_mm / (shape * mask.spacing[1:])
    affine = np.column_stack([rotation * extent[:, None], 2 * centre / shape - 1])[::-1]
    grid = functional.affine_grid(
        to_device_tensor(affine)[None], [1, 1, CROP_SIZE, CROP_SIZE], align_corners=False
    )
    intensity = image[slice_index] ** rng.uniform(0.7, 1.4) * rng.uniform(0.7, 1.3)
    one_hot_labels = to_device_tensor(labels == np.arange(1, CLASS_COUNT)[:, None, None])
    channels = torch.cat([intensity, one_hot_labels])
    return functional.grid_sample(channels[None], grid, align_corners=False)[0]


def _compute_loss(network: UNet, crops: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy plus the soft Dice loss of the cavity and the myocardium."""
    logits, heart = network(crops[:, :1]), crops[:, 1:]
    predicted = logits.softmax(dim=1)[:, 1:]
    dice = 2 * (predicted * heart).sum((0, 2, 3)) / ((predicted + heart).sum((0, 2, 3)) + 1)
    targets = torch.cat([1 - heart.sum(dim=1, keepdim=True), heart], dim=1)
    return functional.cross_entropy(logits, targets) + 1 - dice.mean()


def train_segmenter(
    scans: Sequence[LabelledScan], *, width: int, steps: int, seed: int = 1, runner: Runner
) -> NetworkWeights:
    """Train a `UNet`, and return its weights.

    Args:
        scans: The training scans. Only one round's are in memory at once, so the sequence may
            read each scan when it is indexed.
        width: The number of filters at the finest scale.
        steps: The number of gradient steps.
        seed: Seeds the initialisation and the crops.
        runner: Chooses the device, checkpoints the training and reports its progress.
    """
    round_count = math.ceil(steps / _STEPS_PER_ROUND)
    schedule = LearningRateSchedule(round_count, steps // round_count, LEARNING_RATE)

    def iter_losses(
        network: UNet, rng: np.random.Generator, _round_index: int
    ) -> Iterator[torch.Tensor]:
        round_scans = (scans[index] for index in rng.permutation(len(scans))[:_SCANS_PER_ROUND])
        examples = [(_normalize_intensity(scan.image), scan.mask) for scan in round_scans]
        for batch in rng.integers(len(examples), size=(schedule.steps, BATCH_SIZE)):
            crops = torch.stack([_draw_augmented_crop(rng, *examples[index]) for index in batch])
            yield _compute_loss(network, crops)

    return train_network(
        lambda: UNet(width),
        iter_losses,
        schedule,
        stage="network",
        seed=seed,
        runner=runner,
    )


class TrainedSegmenter:
    """A network in evaluation mode, whose architecture and width are inferred from `weights`."""

    def __init__(self, weights: NetworkWeights) -> None:
        self._is_unet = UNet.first_weight_name in weights
        architecture = UNet if self._is_unet else FullyConvolutionalNetwork
        width = len(weights.get(architecture.first_weight_name, [0]))
        self._network = load_weights(architecture(width), weights)
        self._pixel_size_mm = architecture.pixel_size_mm

    def segment_image(
        self, image: FloatArray, spacing: FloatArray, *, average_mirrors: bool = True
    ) -> SegmentationMask:
        """Segment an image, and keep the largest connected component.

        Args:
            image: One frame.
            spacing: The voxel size along each axis, in mm.
            average_mirrors: Whether a U-Net averages its logits over the four mirror images,
                which is more accurate and takes four times as long.
        """
        resampled_shape = np.rint(image.shape[1:] * spacing[1:] / self._pixel_size_mm).astype(int)
        height, width = resampled_shape.clip(1).tolist()
        with torch.no_grad():
            slices = functional.interpolate(
                _normalize_intensity(image), [height, width], mode="bilinear"
            )
            slices = functional.pad(slices, (0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE))
            logits = self._compute_logits(slices)
            if average_mirrors and self._is_unet:
                for axes in _MIRRORED_AXES:
                    logits += self._compute_logits(slices.flip(axes)).flip(axes)
            logits = logits[:, :, :height, :width]
            classes = functional.interpolate(logits, image.shape[1:], mode="bilinear").argmax(dim=1)
        labels = classes.cpu().numpy().astype(np.uint8)
        return SegmentationMask(labels * select_largest_component(labels > 0), spacing)

    def segment_end_diastole(
        self, frames: np.ndarray, spacing: FloatArray
    ) -> tuple[int, SegmentationMask]:
        """Return the index of the frame with the largest cavity, and that frame's segmentation.

        Args:
            frames: Shape (n_frames, n_slices, n_rows, n_columns).
            spacing: The voxel size along the last three axes, in mm.
        """
        frame_index = 0
        if len(frames) > 1:
            masks = (
                self.segment_image(frame.astype(float), spacing, average_mirrors=False)
                for frame in frames
            )
            frame_index = find_end_diastole(np.array([mask.labels for mask in masks]))
        return frame_index, self.segment_image(frames[frame_index].astype(float), spacing)

    def _compute_logits(self, slices: torch.Tensor) -> torch.Tensor:
        return torch.cat([self._network(batch) for batch in slices.split(BATCH_SIZE)])

    def evaluate_scans(self, scans: Sequence[LabelledScan]) -> dict[str, float]:
        """Return the mean Dice coefficients and relative mass errors over held-out `scans`."""
        records = []
        for scan in scans:
            predicted = self.segment_image(scan.image, scan.mask.spacing)
            dice = [predicted.compute_dice(scan.mask, label) for label in (CAVITY, MYOCARDIUM)]
            records.append((*dice, predicted.mass / scan.mask.mass - 1))
        cavity_dice, myocardium_dice, mass_errors = np.array(records).T
        return {
            "cavity_dice": float(cavity_dice.mean()),
            "myocardium_dice": float(myocardium_dice.mean()),
            "mass_bias": float(mass_errors.mean()),
            "mass_error": float(abs(mass_errors).mean()),
            "n_held_out": len(scans),
        }

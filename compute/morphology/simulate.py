"""Simulated bright-field frames, for the demo, the tests and the benchmarks."""

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import FloatArray

FRAME_HEIGHT, FRAME_WIDTH = 80, 400  # pixels
PIXEL_SIZE = 0.5  # µm
_KIND_PROBABILITIES = {"": 0.45, "cell": 0.45, "clump": 0.05, "debris": 0.05}  # "" is no object
_SLOT_OFFSETS = np.array([0, 105, 210])  # the objects' x coordinates, after a random start
_STUCK_X = 150


def simulate_frames(
    rng: np.random.Generator, n_frames: int, *, median: float = 19.0, noise: float = 3.0
) -> tuple[np.ndarray, pd.DataFrame]:
    """Simulate a recording of a microfluidic channel, whose flow is too fast to show a cell twice.

    Args:
        rng: Draws the objects and the noise.
        n_frames: The number of frames.
        median: The cells' median diameter, in µm.
        noise: The standard deviation of each pixel's noise.

    Returns:
        The 8-bit frames, and a row per object with its `frame`, `x`, `y` and `diameter` in µm, and
        `kind`: "cell", "clump", "debris", or one "stuck" cell in the first quarter of the frames.
    """
    illumination = _build_illumination()
    frames, truth = np.empty((n_frames, FRAME_HEIGHT, FRAME_WIDTH), np.uint8), []
    for index in range(n_frames):
        frame = illumination + rng.normal(0, 1) + rng.normal(0, noise, illumination.shape)
        slots = [
            (x, rng.choice(list(_KIND_PROBABILITIES), p=list(_KIND_PROBABILITIES.values())))
            for x in rng.uniform(35, 155) + _SLOT_OFFSETS
        ]
        if index < n_frames // 4:
            distant_slots = [(x, kind) for x, kind in slots if abs(x - _STUCK_X) > 70]
            slots = [(_STUCK_X, "stuck"), *distant_slots]
        for x, kind in slots:
            y, diameter = _render_object(frame, x, kind, median, rng)
            if kind:
                truth.append((index + 1, x * PIXEL_SIZE, y * PIXEL_SIZE, diameter, kind))
        frames[index] = frame.clip(0, 255).round()
    return frames, pd.DataFrame(truth, columns=["frame", "x", "y", "diameter", "kind"])


def simulate_flowing_cells(
    rng: np.random.Generator, n_frames: int, *, speed: float
) -> tuple[np.ndarray, FloatArray]:
    """Simulate a recording in which each cell crosses the field of view over several frames.

    Larger cells are slower, so they appear in more frames.

    Args:
        rng: Draws the cells and the noise.
        n_frames: The number of frames.
        speed: The median speed, in pixels per frame.

    Returns:
        The 8-bit frames, and the diameter in µm of each cell that is ever wholly in view.
    """
    frames = _build_illumination() + rng.normal(0, 3, (n_frames, FRAME_HEIGHT, FRAME_WIDTH))
    diameters, entry_time = [], 0.0
    while (entry_time := entry_time + (130 + rng.exponential(100)) / speed) < n_frames:
        log_size, y = 0.12 * rng.normal(), rng.normal(40, 2.5)
        diameter, seed = 19 * np.exp(log_size), rng.integers(1 << 32)
        positions = (np.arange(n_frames) - entry_time) * speed * np.exp(-log_size / 2)
        clearances = FRAME_WIDTH / 2 - np.abs(positions - FRAME_WIDTH / 2)
        for index in np.flatnonzero(clearances > -diameter):
            cell_rng = np.random.default_rng(seed)
            _render_cell(frames[index], positions[index], y, diameter, cell_rng, 1.05)
        if clearances.max() > diameter / PIXEL_SIZE / 2 + 5:
            diameters.append(diameter)
    return frames.clip(0, 255).round().astype(np.uint8), np.array(diameters)


def _build_illumination() -> FloatArray:
    vignetting = 25 * np.cos(np.linspace(-1.2, 1.2, FRAME_HEIGHT))[:, None]
    return 150 + vignetting + np.linspace(-10, 10, FRAME_WIDTH)


def _render_object(
    frame: FloatArray, x: float, kind: str, median_diameter: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Add an object to `frame`, and return its y in pixels and its diameter in µm."""
    y = rng.normal(40, 2.5)
    if kind == "debris":
        diameter = rng.uniform(4, 8)
    else:
        diameter = median_diameter * np.exp(0.12 * rng.normal())
    if kind == "stuck":  # identical in every frame
        y, diameter, rng = 40, 20, np.random.default_rng(0)
    if kind == "clump":
        diameter = 13
        for side in (-1, 1):
            _render_cell(frame, x + side * 12, y + side * 3, diameter, rng, 1)
    elif kind:
        _render_cell(frame, x, y, diameter, rng, rng.uniform(1, 1.12))
    return y, diameter


def _render_cell(
    frame: FloatArray, x: float, y: float, diameter: float, rng: np.random.Generator, stretch: float
) -> None:
    """Add a dark ellipse with a blurred edge, a faint halo, and a few bright organelles."""
    radius, angle = diameter / PIXEL_SIZE / 2, rng.uniform(0, np.pi)
    half_width = 1.3 * radius + 12
    left, right = (int(np.clip(x + side * half_width, 0, FRAME_WIDTH)) for side in (-1, 1))
    dy, dx = np.ogrid[-y : FRAME_HEIGHT - y - 0.5, left - x : right - x - 0.5]
    major = dx * np.cos(angle) + dy * np.sin(angle)
    minor = dy * np.cos(angle) - dx * np.sin(angle)
    edge_distance = np.hypot(major / stretch, minor * stretch) - radius
    halo = 5 * np.exp(-((edge_distance - 5) ** 2) / 4)
    intensity = -45 * special.ndtr(-edge_distance / 0.8) + halo
    organelles = rng.uniform(-0.45, 0.45, (3, 2)) * radius
    if radius > 10:
        for organelle_x, organelle_y in organelles:
            intensity += 14 * np.exp(-((dx - organelle_x) ** 2 + (dy - organelle_y) ** 2) / 5)
    frame[:, left:right] += intensity

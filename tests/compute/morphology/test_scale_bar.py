"""A gallery image's scale bar has a round length at that image's own magnification."""

import cv2
import numpy as np
import pytest

from compute.morphology.recordings import measure_recording


@pytest.mark.parametrize(("pixel_size", "expected_length"), [(0.5, 10), (3, 50)])
def test_the_scale_bar_measures_a_cell_of_known_diameter(pixel_size, expected_length):
    radius = 18
    frames = np.full((8, 80, 500), 200, np.uint8)
    for index, frame in enumerate(frames):
        cv2.circle(frame, (40 + 60 * index, 40), radius, 60, -1)
    png = measure_recording(lambda: iter(frames), pixel_size).gallery["picture"].iloc[0]
    image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
    side = image.shape[1]
    cell_pixels = (image[side // 2] < 180).sum()
    bar_pixels = np.argmin(image[side + 8, 4:] == 255)
    bar_length = bar_pixels / cell_pixels * 2 * radius * pixel_size
    assert bar_length == pytest.approx(expected_length, rel=0.1)

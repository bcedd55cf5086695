"""The frames of a microscope recording: a multi-page TIFF, a directory of images, or a video."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from compute.genome.chromosomes import make_natural_sort_key
from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile

MAX_FRAME_PIXELS = 1 << 24

_TIFF_SUFFIXES = (".tif", ".tiff")
_IMAGE_SUFFIXES = (*_TIFF_SUFFIXES, ".png", ".bmp", ".jpg", ".jpeg", ".pgm")


def read_frames(file: InputFile) -> Iterator[np.ndarray]:
    """Yield a recording's frames in greyscale, each of shape (height, width).

    Args:
        file: A TIFF, a video, or a directory of images, which are read in natural sort order.

    Raises:
        InterlociError: If the recording is empty or damaged, or its frames are too large or differ
            in size.
    """
    expected_shape = None
    for frame_number, frame in enumerate(_iter_raw_frames(file), start=1):
        if frame.ndim == 3:
            frame = frame[..., :3].mean(axis=2, dtype=np.float32)
        expected_shape = expected_shape or frame.shape
        if frame.shape != expected_shape or frame.size > MAX_FRAME_PIXELS:
            raise file.make_error(
                f"frame {frame_number:,} is {frame.shape[1]} x {frame.shape[0]}. All must have "
                f"one size, of at most {MAX_FRAME_PIXELS:,} pixels."
            )
        yield frame
    if expected_shape is None:
        raise file.make_error("it has no frames. Give a TIFF, a video, or a directory of images.")


def _iter_raw_frames(file: InputFile) -> Iterator[np.ndarray]:
    if file.path.is_dir():
        return _iter_directory_frames(file)
    file.require_readable()
    return _iter_tiff_frames(file) if file.suffix in _TIFF_SUFFIXES else _iter_video_frames(file)


def _iter_directory_frames(directory: InputFile) -> Iterator[np.ndarray]:
    import cv2  # slow to import

    paths = [
        path
        for path in directory.path.iterdir()
        if path.suffix.lower() in _IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    for path in sorted(paths, key=lambda path: make_natural_sort_key(path.name)):
        _, pages = cv2.imreadmulti(path, flags=cv2.IMREAD_ANYDEPTH)
        if not pages:
            raise directory.make_error(f"`{path.name}` is not an image that can be read.")
        yield from pages


def _iter_video_frames(file: InputFile) -> Iterator[np.ndarray]:
    import cv2  # slow to import

    video = cv2.VideoCapture(str(file.path.resolve()))
    frame_count = 0
    while (frame := video.read()[1]) is not None:
        frame_count += 1
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    # Some container formats only estimate the number of frames.
    if frame_count < 0.98 * video.get(cv2.CAP_PROP_FRAME_COUNT) - 2:
        raise file.make_error(TRUNCATED_MESSAGE)


def _iter_tiff_frames(file: InputFile) -> Iterator[np.ndarray]:
    import tifffile

    try:
        with tifffile.TiffFile(file.path) as tiff:
            first_page = tiff.pages.first
            imagej_frame_count = (tiff.imagej_metadata or {}).get("images", 1)
            if imagej_frame_count > 1 and not tiff.pages.is_multipage:
                yield from _iter_contiguous_frames(tiff, first_page, imagej_frame_count)
                return
            for page in tiff.pages:
                has_planar_colour = page.axes[0] == "S"
                yield np.moveaxis(page.asarray(), 0, -1) if has_planar_colour else page.asarray()
            # In a complete file, the last page is followed by a next-page offset of zero.
            tiff.filehandle.seek(tiff.pages.next_page_offset)
            next_page_offset = tiff.filehandle.read(tiff.tiff.offsetsize)
            if not next_page_offset or any(next_page_offset):
                raise file.make_error(TRUNCATED_MESSAGE)
    except (ValueError, RuntimeError, IndexError):
        raise file.make_error(f"it is not a TIFF, or {TRUNCATED_MESSAGE}") from None


def _iter_contiguous_frames(tiff: Any, first_page: Any, frame_count: int) -> Iterator[np.ndarray]:
    """Read a large ImageJ stack, which lists one page and stores the other frames after it."""
    tiff.filehandle.seek(first_page.dataoffsets[0])
    for _ in range(frame_count):
        pixels = tiff.filehandle.read_array(tiff.byteorder + first_page.dtype.char, first_page.size)
        yield pixels.reshape(first_page.shape)

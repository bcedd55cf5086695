"""Render a figure as SVG, PDF or PNG at a journal's size, with Kaleido and Chrome."""

import io
from dataclasses import dataclass
from pathlib import Path

import plotly.graph_objects as go

from warehouse.common.errors import InterlociError

IMAGE_FORMATS = ("svg", "pdf", "png")
COLUMN_WIDTHS_MM = {"single": 89.0, "double": 183.0}
_MM_PER_INCH = 25.4
_CSS_PIXELS_PER_INCH = 96
# The layout's 12-pixel text is printed at 7 points, whatever the figure's width.
_LAYOUT_PIXELS_PER_MM = 12 / 7 * 72 / _MM_PER_INCH
_SIZE_LIMITS_MM = (40, 500)
_DPI_LIMITS = (72, 1200)
_MAX_PIXEL_COUNT = 150_000_000


@dataclass(frozen=True)
class ImageSize:
    """The printed size of a figure.

    Attributes:
        width: `single` (89 mm) or `double` (183 mm) column, or a width in millimetres.
        height: In millimetres. The default is the height that the figure's content needs.
        dpi: The resolution of a PNG file, in dots per inch.
    """

    width: str | float = "double"
    height: float | None = None
    dpi: int = 300

    def __post_init__(self) -> None:
        _require_within("width", self.width_mm, _SIZE_LIMITS_MM)
        _require_within("dpi", self.dpi, _DPI_LIMITS)
        if self.height is not None:
            _require_within("height", self.height, _SIZE_LIMITS_MM)

    @property
    def width_mm(self) -> float:
        """The width in millimetres."""
        try:
            return COLUMN_WIDTHS_MM.get(str(self.width)) or float(self.width)
        except ValueError:
            raise InterlociError(
                f"`width` is `{self.width}`, but must be `single`, `double` or a number of "
                "millimetres."
            ) from None

    @property
    def layout_width(self) -> int:
        """The width in the pixels of the figure's layout, before it is scaled."""
        return round(self.width_mm * _LAYOUT_PIXELS_PER_MM)


def _require_within(name: str, value: float, limits: tuple[int, int]) -> None:
    if not limits[0] <= value <= limits[1]:
        raise InterlociError(f"`{name}` is {value:g}, but must be from {limits[0]} to {limits[1]}.")


def get_image_format(path: Path) -> str:
    """Return the format that the extension of `path` names.

    Raises:
        InterlociError: If it is none of `IMAGE_FORMATS`.
    """
    image_format = path.suffix.lower().removeprefix(".")
    if image_format not in IMAGE_FORMATS:
        raise InterlociError(f"The name of an image must end in .svg, .pdf or .png, unlike {path}.")
    return image_format


def render_image(figure: go.Figure, image_format: str, size: ImageSize) -> bytes:
    """Return the content of an image file. Nothing is fetched from the network.

    Args:
        figure: The figure, which is not changed.
        image_format: One of `IMAGE_FORMATS`.
        size: The printed size.

    Raises:
        InterlociError: If no Chrome or Chromium can be started, or the image is too large.
    """
    import kaleido  # Imported lazily because the report does not need it.
    from choreographer.errors import BrowserClosedError, BrowserDepsError, BrowserFailedError
    from kaleido.errors import ChromeNotFoundError

    width = size.layout_width
    height = round(size.height * _LAYOUT_PIXELS_PER_MM) if size.height else figure.layout.height
    height = height or round(0.6 * width)
    pixels_per_inch = size.dpi if image_format == "png" else _CSS_PIXELS_PER_INCH
    scale = size.width_mm / _MM_PER_INCH * pixels_per_inch / width
    if width * height * scale**2 > _MAX_PIXEL_COUNT:
        raise InterlociError(
            f"The image would have over {_MAX_PIXEL_COUNT:,} pixels. Lower `dpi`, or write a PDF."
        )
    options = {"format": image_format, "width": width, "height": height, "scale": scale}
    try:
        content = kaleido.calc_fig_sync(figure.to_dict(), options, kopts={"mathjax": False})
    except (ChromeNotFoundError, BrowserDepsError, BrowserFailedError, BrowserClosedError):
        raise InterlociError(
            "Image files are drawn by Chrome or Chromium, and neither could be started. Install "
            "one (`apt install chromium`, or `kaleido_get_chrome`), or put its path in the "
            "variable BROWSER_PATH. `interloci report` needs neither."
        ) from None
    return _set_resolution(content, size.dpi) if image_format == "png" else content


def _set_resolution(png: bytes, dpi: int) -> bytes:
    """Record `dpi` in a PNG file, so that other programs give it its printed size."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(buffer, "png", dpi=(dpi, dpi))
    return buffer.getvalue()

"""A height map: a grey PNG or a numpy array, seen from above with x to the right and y up."""

import math
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.sim2real.physics.shapes import HeightField

SUFFIXES = (".png", ".npy")
MAX_POINTS = 5_000_000  # 100 m square at 5 cm
_MAX_RISE = 1000.0  # m
_DEEP_LAYOUTS = "LA;16B", "RGB;16B", "RGBA;16B"  # Pillow's names for 16 bits in several channels


def read_height_map(path: Path, scale: tuple[float, ...] | None) -> HeightField:
    """`scale` is the m between neighbouring points, and the m that white, or a value of 1, is."""
    picture = path.suffix.lower() == ".png"
    values, in_metres = (_read_picture(path), False) if picture else _read_array(path)
    if scale is None or not (len(scale) == 2 or in_metres):
        meaning = "the height of white" if picture else "the height of a value of 1"
        raise InputError(
            f"{path}: a height map needs its scale. Give --scene-scale CELL,HEIGHT or "
            f"sim.scene_scale: the distance between points and {meaning}, in metres."
        )
    cell, height = (*scale, 1.0)[:2]
    grid = height * values[::-1]
    if not np.isfinite(grid).all():
        raise InputError(f"{path}: has NaN or infinite heights. Fill its holes.")
    if np.ptp(grid) > _MAX_RISE:
        raise InputError(
            f"{path}: spans {np.ptp(grid):g} m in height, past the limit of {_MAX_RISE:g}. Check "
            "its scale, and that no value stands for a hole."
        )
    rows, columns = grid.shape
    return HeightField(grid, (cell * (columns - 1) / 2, cell * (rows - 1) / 2))


def require_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or min(shape) < 2 or math.prod(shape) > MAX_POINTS:
        raise InputError(
            f"{path}: is {' by '.join(map(str, shape)) or 'one value'}. A height map has rows and "
            f"columns, from 2 by 2 up to the limit of {MAX_POINTS:,} points."
        )


def _read_array(path: Path) -> tuple[Array, bool]:
    """Its values, and whether they are floats. Trainers store integer multiples of some step."""
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not an array of numbers from numpy.save ({error}).") from None
    require_size(path, values.shape)
    if values.dtype.kind not in "fiub":
        raise InputError(f"{path}: holds {values.dtype}, and not heights.")
    return np.array(values, float), values.dtype.kind == "f"


def _read_picture(path: Path) -> Array:
    """From 0 for black to 1 for white."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            require_size(path, image.size[::-1])
            if image.mode == "I;16":
                return np.asarray(np.divide(np.asarray(image), 65535))
            if (layout := image.tile[0].args) in _DEEP_LAYOUTS:
                pixels = _deep_pixels(path, str(layout)) / 65535
            else:
                pixels = np.asarray(image.convert("RGBA")) / 255
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a usable PNG ({error}). Save it again.") from None
    if np.ptp(pixels[..., :3], axis=-1).any() or (pixels[..., 3:] < 1).any():
        raise InputError(
            f"{path}: has colour or transparency, which is no height. Save it as grey."
        )
    return pixels[..., 0]


def _deep_pixels(path: Path, layout: str) -> Array:
    """RGB or RGBA, from 0 to 65535. Pillow has no such mode, and keeps one byte of each value."""

    def decoded_as(raw_mode: str) -> Array:
        with Image.open(path, formats=["PNG"]) as image:
            image.tile = [tile._replace(args=raw_mode) for tile in image.tile]
            return np.asarray(image, float)

    if layout == "LA;16B":  # its four bytes fit one pixel of RGBA
        both = decoded_as("RGBA")
        return (256 * both[..., ::2] + both[..., 1::2])[..., [0, 0, 0, 1]]
    return 256 * decoded_as(layout) + decoded_as(layout.replace("16B", "16L"))

"""Inputs that look enough like photographs to make a network's outputs vary.

They come from integer arithmetic alone, so no platform or library version can change them. The
tests' committed hashes depend on that.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


def _noise(shape: Sequence[int], seed: int) -> Array:
    """Evenly spread values in 0..255, from a hash of each position."""
    state = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(3):
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return (state >> np.uint64(56)).astype(np.int64).reshape(shape)


def _smooth_noise(height: int, width: int, channels: int, cell: int, seed: int) -> Array:
    """Noise on a grid of `cell` pixels, interpolated in between."""
    grid = _noise((height // cell + 2, width // cell + 2, channels), seed)
    row, down = np.divmod(np.arange(height), cell)
    column, across = np.divmod(np.arange(width), cell)
    down, across = down[:, None, None], across[:, None]
    rows = grid[row] * (cell - down) + grid[row + 1] * down
    blended: Array = rows[:, column] * (cell - across) + rows[:, column + 1] * across
    return blended // (cell * cell)


def picture(height: int, width: int, channels: int, seed: int) -> Array:
    """Textured blobs with sharp edges on a smooth background, in 0..255."""
    size = max(height, width)

    def layer(cells: int, depth: int, index: int) -> Array:
        return _smooth_noise(height, width, depth, max(size // cells, 1), seed * 8 + index)

    blobs = layer(3, 1, 0) * 3 + layer(9, 1, 1) > 128 * 4
    colour = np.where(blobs, layer(5, channels, 2), layer(2, channels, 3))
    texture = np.where(blobs, layer(40, 1, 4), layer(12, 1, 5))
    grain = layer(size, channels, 6)
    levels: Array = colour + (texture - 128) // 2 + (grain - 128) // 16
    return levels.clip(0, 255)


def make_input(shape: Sequence[int], dtype: DTypeLike, seed: int = 0) -> Array:
    """A picture in the given shape. 8-bit types span their range, and floats -1..1."""
    if len(shape) != 4:
        levels = picture(1, math.prod(shape), 1, seed)
    elif shape[1] < shape[3] and shape[1] in (1, 3):
        levels = picture(shape[0] * shape[2], shape[3], shape[1], seed).transpose(2, 0, 1)
    else:
        levels = picture(shape[0] * shape[1], shape[2], shape[3], seed)
    if np.issubdtype(dtype, np.floating):
        levels = (levels - 128) / 128
    elif np.dtype(dtype) == np.int8:
        levels = levels - 128
    return np.array(levels.reshape(shape), dtype, order="C")

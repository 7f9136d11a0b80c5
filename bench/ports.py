"""Chooses each input's shape and content, going by the names that exporters commonly give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from bench.inputs import Array, make_input

SAMPLE_RATE = 16_000
# A streaming speech model's chunk at that rate: 512 new samples after 64 of context.
AUDIO_SAMPLES = 576
# BERT's vocabulary keeps the ids below this for special tokens.
FIRST_WORD = 1000


@dataclass(frozen=True)
class Sizes:
    """For the dimensions that a file leaves open."""

    height: int = 640
    width: int = 640
    tokens: int = 128


@dataclass(frozen=True)
class Port:
    name: str
    # -1 where it is open.
    shape: Sequence[int]
    dtype: str

    @property
    def has_open_sides(self) -> bool:
        return len(self.shape) == 4 and min(self.shape[1:]) < 0

    @property
    def has_open_tokens(self) -> bool:
        return self.dtype in ("int32", "int64") and len(self.shape) == 2 and self.shape[1] < 0

    def fixed_shape(self, sizes: Sizes) -> list[int]:
        if self.has_open_sides and self.shape[3] in (1, 3):
            wanted = [1, sizes.height, sizes.width, 3]
        elif self.has_open_sides:
            wanted = [1, 3, sizes.height, sizes.width]
        elif self.has_open_tokens:
            wanted = [1, sizes.tokens]
        elif len(self.shape) == 2:
            wanted = [1, AUDIO_SAMPLES]
        else:
            wanted = [1] * len(self.shape)
        return [other if size < 0 else size for size, other in zip(self.shape, wanted, strict=True)]

    def content(self, sizes: Sizes, seed: int) -> Array:
        shape = self.fixed_shape(sizes)
        if self.name in ("sr", "sample_rate"):
            return np.full(shape, SAMPLE_RATE, self.dtype)
        if self.name == "attention_mask":
            return np.ones(shape, self.dtype)
        if self.name in ("token_type_ids", "state"):
            return np.zeros(shape, self.dtype)
        if self.name == "input_ids":
            words = np.random.default_rng(seed).integers(FIRST_WORD, 10 * FIRST_WORD, shape)
            return words.astype(self.dtype)
        values = make_input(shape, self.dtype, seed)
        return _with_lettering(values) if self.has_open_sides else values


def _with_lettering(picture: Array) -> Array:
    """A text detector gives only zeros for a picture without any, which would check nothing."""
    channels_last = picture.shape[3] in (1, 3)
    height, width = picture.shape[1:3] if channels_last else picture.shape[2:]
    page = Image.new("1", (width, height))
    for top in range(40, height, 150):
        ImageDraw.Draw(page).text((40, top), "The same bytes everywhere", fill=1, font_size=32)
    ink = np.asarray(page)
    return np.where(ink[..., None] if channels_last else ink, picture.min(), picture)

"""Draws the shapes that the demo model learns, as a person might: wobbly, tilted, in any colour."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Points = NDArray[np.complexfloating]
"""A closed outline that roughly fills the unit circle; the imaginary axis points up."""

TURN = np.linspace(0, 2 * np.pi, 60, endpoint=False)


def polygon(corners: Points) -> Points:
    """Subdivides the edges, so that they can wobble too."""
    count = len(corners)
    return np.interp(TURN * count / (2 * np.pi), np.arange(count), corners, period=count)


def spokes(count: int) -> Points:
    return 1j * np.exp(2j * np.pi * np.arange(count) / count)


def cross(rng: np.random.Generator) -> Points:
    half_width = rng.uniform(0.01, 0.35)
    arm = np.array([1 - half_width * 1j, 1 + half_width * 1j, half_width * (1 + 1j)])
    return polygon(np.outer(spokes(4), arm).ravel())


def heart(rng: np.random.Generator) -> Points:
    """The usual parametric heart, from sharp to plump."""
    x = np.sign(np.sin(TURN)) * np.abs(np.sin(TURN)) ** rng.uniform(1.7, 3)
    y = 13 * np.cos(TURN) - 5 * np.cos(2 * TURN) - 2 * np.cos(3 * TURN) - np.cos(4 * TURN)
    outline: Points = 0.9 * (x + 1j * (y + 2.5) / 16)
    return outline


OUTLINES: dict[str, Callable[[np.random.Generator], Points]] = {
    "circle": lambda _: 0.9 * np.exp(1j * TURN),
    "cross": cross,
    "heart": heart,
    "square": lambda _: polygon(1.1 * spokes(4) * np.exp(1j * np.pi / 4)),
    "star": lambda rng: polygon(spokes(10) * np.tile([1, rng.uniform(0.35, 0.55)], 5)),
    "triangle": lambda _: polygon(1.05 * spokes(3) - 0.15j),
}


def distort(outline: Points, tilt: float, rng: np.random.Generator) -> Points:
    """Wobbles, stretches, turns and moves an outline."""
    waves = np.exp(1j * np.outer(TURN, [-5, -3, -2, 2, 4, 7]))
    outline = outline + waves @ (rng.normal(0, 0.012, (6, 2)) @ [1, 1j]) * rng.uniform(0, 1.5)
    outline = outline * np.exp(1j * rng.uniform(-tilt, tilt))
    outline = outline.real * rng.uniform(0.75, 1) + 1j * outline.imag * rng.uniform(0.75, 1)
    size = rng.uniform(0.5, 1.05)
    moved: Points = size * outline + complex(*rng.uniform(-1, 1, 2)) * (1.05 - size) * 0.8
    return moved


def draw(label: str, size: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """One RGB picture of a filled or outlined shape on unevenly lit, noisy paper."""
    outline = distort(OUTLINES[label](rng), 0.6 if label == "heart" else np.pi, rng)
    canvas = 3 * size
    points = [((1 + z.real) * canvas / 2, (1 - z.imag) * canvas / 2) for z in outline]
    mask = Image.new("L", (canvas, canvas))
    pen = ImageDraw.Draw(mask)
    pen.polygon(points, fill=int(rng.choice([0, 0, 255, 255, 110])))
    pen.line(points + points[:2], 255, round(canvas * rng.uniform(0.01, 0.05)), "curve")
    cover = np.asarray(mask.reduce(3))[..., None] / 255

    paper, ink = rng.uniform(0, 255, (2, 3))
    if rng.random() < 0.4:
        paper = np.full(3, rng.choice([0, 215, 255]))
    while np.abs(paper - ink).mean() < 70:
        ink = rng.uniform(0, 255, 3)
    rows, columns = np.mgrid[:size, :size, :1][:2] / size - 0.5
    light = rng.normal(0, 25) * rows + rng.normal(0, 25) * columns
    noise = rng.normal(0, rng.uniform(0, 8), (size, size, 3))
    pixels: NDArray[np.float64] = paper + (ink - paper) * cover + light + noise
    return pixels.clip(0, 255).round().astype(np.uint8)

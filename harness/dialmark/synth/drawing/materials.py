"""How a surface looks under a scene's light, for each direction that it may face."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from dialmark.synth.drawing.shapes import polar
from dialmark.synth.drawing.textures import clouds

Colour = tuple[int, int, int]

BLACK, WHITE, INK = (0, 0, 0), (255, 255, 255), (24, 24, 27)
RED, AMBER, GREEN, BLUE = (196, 36, 34), (232, 188, 36), (30, 140, 82), (32, 78, 165)

SPHERE_SIDE = 96


@dataclass(frozen=True)
class Material:
    colour: Colour
    gloss: float = 0.35
    metal: float = 0.0


CHROME = Material((222, 225, 230), 0.9, 1.0)
STEEL = Material((176, 178, 180), 0.5, 0.7)
ZINC = Material((140, 144, 146), 0.25, 0.4)
BRASS = Material((186, 152, 82), 0.6, 0.8)
BAKELITE = Material((27, 26, 28), 0.55)
RUBBER = Material((38, 39, 42), 0.15)
GREY_PLASTIC = Material((168, 170, 168), 0.25)
IVORY = Material((222, 219, 206), 0.25)


def shaded(colour: Colour, gain: float) -> Colour:
    red, green, blue = (min(255, round(level * gain)) for level in colour)
    return red, green, blue


def varied(rng: Random, colour: Colour, spread: int = 6) -> Colour:
    shift = rng.randint(-2 * spread, spread)
    red, green, blue = (
        min(255, max(0, level + shift + rng.randint(-spread, spread) // 2)) for level in colour
    )
    return red, green, blue


def ink_on(colour: Colour) -> Colour:
    return INK if sum(colour) > 330 else (234, 234, 228)


class Lighting:
    """One lamp, and surroundings for metal to mirror."""

    def __init__(self, rng: Random) -> None:
        self.angle = rng.uniform(-70, 70)
        self.shadow = polar(rng.uniform(0.6, 1.1), self.angle + 180)  # cast by a unit of height
        self._spheres: dict[Material, NDArray[np.uint32]] = {}

        x = np.linspace(-1, 1, SPHERE_SIDE, dtype=np.float32)[None, :]
        y = x.T
        z = np.sqrt(np.maximum(1 - x * x - y * y, 0))
        lamp_x, lamp_y = polar(0.7, self.angle)
        facing = np.maximum(x * lamp_x + y * lamp_y + z * math.sqrt(1 - 0.7**2), 0)
        self._diffuse = 0.3 + 0.98 * facing
        room = clouds(rng, (SPHERE_SIDE, SPHERE_SIDE), rng.randint(6, 10))
        self._mirror = (0.68 + 0.36 * np.tanh(2.2 * room - 2.4 * y)) * (0.45 + 0.55 * z)
        highlight = np.exp(-22 * ((x - 0.6 * lamp_x) ** 2 + (y - 0.6 * lamp_y) ** 2))
        self._sheen = 190 * highlight + 150 * (1 - z) * self._mirror

    def sphere(self, material: Material) -> NDArray[np.uint32]:
        """Return a ball of the material in packed RGBA, which gives the colour for each normal."""
        if material not in self._spheres:
            light = material.metal * self._mirror + (1 - material.metal) * self._diffuse
            sheen = material.gloss * self._sheen
            pixels = np.empty((SPHERE_SIDE, SPHERE_SIDE, 4), np.uint8)
            for channel, level in enumerate((*material.colour, 0)):
                pixels[..., channel] = np.minimum(light * level + sheen, 255)
            self._spheres[material] = pixels.view(np.uint32)
        return self._spheres[material]

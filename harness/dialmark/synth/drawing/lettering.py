"""Text as masks, in fonts that come with our dependencies and so are the same everywhere."""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from io import BytesIO
from random import Random

from PIL import Image, ImageDraw, ImageFont

_FONT_FILES = {
    "sans": ("font_source_sans_pro", "SourceSansPro-Regular.ttf"),
    "medium": ("font_source_sans_pro", "SourceSansPro-Semibold.ttf"),
    "bold": ("font_source_sans_pro", "SourceSansPro-Bold.ttf"),
    "italic": ("font_source_sans_pro", "SourceSansPro-SemiboldIt.ttf"),
    "serif": ("font_source_serif_pro", "SourceSerifPro-Semibold.ttf"),
}
_SIZE = 64
CAPITAL_HEIGHT = 0.66 * _SIZE


@dataclass(frozen=True)
class Typeface:
    font: str = "medium"
    stretch: float = 1.0  # below 1 is condensed

    def width(self, text: str, height: float) -> float:
        return text_mask(self.font, text).width * self.stretch * height / CAPITAL_HEIGHT


PLAIN = Typeface()


def random_typeface(rng: Random) -> Typeface:
    (font,) = rng.choices(list(_FONT_FILES), weights=(3, 5, 3, 0.5, 1))
    return Typeface(font, rng.uniform(0.74, 1.1))


@lru_cache(maxsize=2048)
def text_mask(font: str, text: str) -> Image.Image:
    """Return a mask of the text, with its capitals in the middle."""
    face = _font(font)
    mask = Image.new("L", (round(face.getlength(text)) + 6, round(1.25 * _SIZE)))
    baseline = (mask.width / 2, (mask.height + CAPITAL_HEIGHT) / 2)
    ImageDraw.Draw(mask).text(baseline, text, fill=255, font=face, anchor="ms")
    return mask


@cache
def _font(font: str) -> ImageFont.FreeTypeFont:
    package, name = _FONT_FILES[font]
    data = (files(package) / "files" / name).read_bytes()
    # The default layout engine depends on which system libraries are present.
    return ImageFont.truetype(BytesIO(data), _SIZE, layout_engine=ImageFont.Layout.BASIC)

"""The PEFT paper's three kinds of training photo."""

from random import Random

from PIL import Image

from dialmark.toolkit import disturb_photo

# The paper's noise is of two families: bad light and a scratched cover.
CONDITIONS = ("low_light", "high_exposure", "mirror_reflection", "scratches")


def in_regime(image: Image.Image, regime: str, rng: Random) -> Image.Image:
    if regime == "clean":
        return image
    noisy = disturb_photo(image, CONDITIONS, rng)
    if regime == "noisy":
        return noisy
    pair = Image.new("RGB", (2 * image.width, image.height))
    pair.paste(image, (0, 0))
    pair.paste(noisy, (image.width, 0))
    return pair

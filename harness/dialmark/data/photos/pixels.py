"""Turn a decoded photo of any mode into 8-bit RGB."""

from contextlib import suppress
from io import BytesIO

from PIL import Image


def as_rgb(image: Image.Image) -> Image.Image:
    """RGB with transparency on white and deep greys scaled.

    The profile of an RGB photo is not applied, so that a photo has the same colours whether or not
    it has to be re-encoded. Inks and Lab have no meaning without a profile.
    """
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        image = _by_profile(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bits(image: Image.Image) -> Image.Image:
    import numpy as np

    levels = np.nan_to_num(np.asarray(image, dtype=np.float32))
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:  # 32-bit files don't say which level is white
        brightest = float(levels.max())
        white = next((full for full in (1.0, 255.0, 65535.0) if brightest <= full), brightest)
    return Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _by_profile(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError, OSError):  # a broken profile doesn't spoil the pixels
        inks = ImageCms.ImageCmsProfile(BytesIO(image.info["icc_profile"]))
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    return image

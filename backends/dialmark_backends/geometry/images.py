"""Pixel work that several stages share. Images are BGR, as OpenCV has them."""

from functools import reduce

import cv2
import numpy as np


def decode(jpeg: bytes) -> np.ndarray | None:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None


def resized(image: np.ndarray, factor: float) -> np.ndarray:
    height, width = image.shape[:2]
    size = (max(1, round(width * factor)), max(1, round(height * factor)))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def ink_of(image: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Return how far each pixel stands out from the face, dark on light or light on dark.

    `sample` masks a part of the face that has print on it, which decides between the two.
    """
    image = cv2.GaussianBlur(image, (0, 0), 0.7)
    brightness = grey(image)
    offset = (brightness.astype(np.float32) - cv2.medianBlur(brightness, 41))[sample]
    is_light = np.sum(offset**3) > 0
    # Coloured print is far from a white face in its darkest channel, from black in its lightest.
    extreme = reduce(cv2.max if is_light else cv2.min, cv2.split(image))
    ink = cv2.morphologyEx(
        cv2.addWeighted(extreme, 0.5, brightness, 0.5, 0),
        cv2.MORPH_TOPHAT if is_light else cv2.MORPH_BLACKHAT,
        np.ones((21, 21), np.uint8),
    ).astype(np.float32)
    return np.maximum(ink - np.percentile(ink[sample], 30), 0)  # less the level of the noise

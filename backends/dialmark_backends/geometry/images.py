"""Pixel work that several stages share. Images are BGR, as OpenCV has them."""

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
    """How far each pixel stands out from the face around it, dark on light or light on dark.

    `sample` masks a part of the face that has print on it, which decides between the two.
    """
    level = grey(image)
    offset = (level.astype(np.float32) - cv2.medianBlur(level, 31))[sample]
    kernel = np.ones((21, 21), np.uint8)
    # Coloured print is far from a white face in its darkest channel, from black in its lightest.
    blue, green, red = cv2.split(image)
    if np.sum(offset**3) > 0:
        lightest = cv2.addWeighted(cv2.max(cv2.max(blue, green), red), 0.5, level, 0.5, 0)
        return cv2.morphologyEx(lightest, cv2.MORPH_TOPHAT, kernel).astype(np.float32)
    darkest = cv2.addWeighted(cv2.min(cv2.min(blue, green), red), 0.5, level, 0.5, 0)
    return cv2.morphologyEx(darkest, cv2.MORPH_BLACKHAT, kernel).astype(np.float32)

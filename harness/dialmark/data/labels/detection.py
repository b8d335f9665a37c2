"""Recognise the labels of object detection, which say where a gauge is and not what it reads."""

import re
from pathlib import Path
from typing import Any

from dialmark.errors import InputError

_YOLO_LINE = re.compile(rb"\s*\d+(?: +[01]?\.\d+(?:e-\d+)?| +[012]){4,}\s*")
_VOC = re.compile(rb"<annotation\b.*<(?:bndbox|size)>", re.DOTALL)


class NoReadingsError(InputError):
    """A dataset has no table of readings or states yet."""


class DetectionLabelsError(NoReadingsError):
    """A file holds boxes or outlines."""

    def __init__(self, path: Path, format: str) -> None:
        super().__init__(
            f"{path} is in {format} format: it marks where things are in a photo, and has no "
            "readings. `bench data check FOLDER --add-photos` writes a labels.csv to fill in for "
            "the photos in FOLDER."
        )


def refuse_detection_labels(path: Path, document: dict[str, Any]) -> None:
    """Raise an error that names the format, if a JSON file is COCO's or LabelMe's."""
    if "shapes" in document and document.keys() & {"imagePath", "imageData", "imageHeight"}:
        raise DetectionLabelsError(path, "LabelMe")
    marks = document.get("annotations")
    first = marks[0] if isinstance(marks, list) and marks else None
    outlined = isinstance(first, dict) and first.keys() & {"bbox", "segmentation", "category_id"}
    if "images" in document and ("categories" in document or outlined):
        raise DetectionLabelsError(path, "COCO")


def refuse_detection_file(path: Path) -> None:
    """Raise an error that names the format, if a file is YOLO's or Pascal VOC's."""
    suffix = path.suffix.lower()
    if suffix not in (".txt", ".xml", ".yaml", ".yml") or not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(20_000)
    describes_yolo = suffix in (".yaml", ".yml") and b"names:" in start and b"train:" in start
    if describes_yolo or _YOLO_LINE.fullmatch(start.partition(b"\n")[0]):
        raise DetectionLabelsError(path, "YOLO")
    if _VOC.search(start):
        raise DetectionLabelsError(path, "Pascal VOC")

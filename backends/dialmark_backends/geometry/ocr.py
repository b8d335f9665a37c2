"""rapidocr's text detector and recogniser, each used on its own."""

import os
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

MODELS = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}


class Ocr:
    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime starts
        from rapidocr import RapidOCR

        # Given a path, rapidocr never downloads.
        paths = {stage: files("rapidocr") / "models" / name for stage, name in MODELS.items()}
        for path in paths.values():
            if not path.is_file():
                raise FileNotFoundError(f"rapidocr lacks {path.name}")
        self._engine = RapidOCR(
            params={
                **{f"{stage}.model_path": str(path) for stage, path in paths.items()},
                "Global.log_level": "error",
                "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "Det.limit_side_len": 32,  # never enlarge: the caller has chosen the size
                "Det.thresh": 0.2,
                "Det.box_thresh": 0.3,
                "Rec.rec_img_shape": [3, 48, 48],  # numerals are short, and padding costs time
            }
        )

    def detect(self, image: np.ndarray) -> np.ndarray:
        """Return the corners of each line of text, shaped (line, corner, xy)."""
        boxes = self._engine(image, use_det=True, use_cls=False, use_rec=False).boxes
        return np.empty((0, 4, 2)) if boxes is None else np.asarray(boxes, float)

    def recognise(self, crops: Sequence[np.ndarray]) -> list[tuple[str, float]]:
        """Return the text of each upright crop, and the confidence in it."""
        if not crops:
            return []
        found = self._engine.recognize_txt(list(crops))
        return list(zip(found.txts, map(float, found.scores), strict=True))

"""Reads a red needle on a known dial that is centred in the photo, as under a fixed camera."""

from io import BytesIO

import numpy as np
from PIL import Image

from dialmark.backend import Backend, Reply, Request, RequestFailed, Settings


class NeedleBackend(Backend):
    takes_prompt = False
    reads_switches = False

    def defaults(self) -> Settings:
        return {"low": 0, "high": 10, "unit": "bar", "sweep": 270}

    async def ask(self, request: Request) -> Reply:
        try:
            pixels = np.asarray(Image.open(BytesIO(request.photo)), dtype=int)
        except OSError as error:
            raise RequestFailed("the photo can't be decoded") from error
        rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1:].max(axis=2) > 80)
        if len(rows) < 10:
            return Reply("<result>unknown</result>")  # no reading is a reply, not a failure
        height, width = pixels.shape[:2]
        angle = np.degrees(np.arctan2(columns.mean() - width / 2, height / 2 - rows.mean()))
        low, high, sweep = (self.settings[name] for name in ("low", "high", "sweep"))
        value = low + (high - low) * (angle / sweep + 0.5)
        return Reply(f"<result>{value:.3g} {self.settings['unit']}</result>")

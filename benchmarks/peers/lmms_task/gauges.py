"""The job as an lmms-eval task. It runs in the dataset's folder."""

import re
from pathlib import Path

from PIL import Image

PROMPT = Path("prompt.txt").read_text()


def visual(row):
    return [Image.open(row["image"])]


def text(row, *_):
    return PROMPT


def judge(row, replies):
    found = re.search(r"<result>([\d.]+)", replies[0])
    return {"accuracy": int(bool(found) and abs(float(found[1]) - row["value"]) <= 0.1)}

"""A notebook that imports a backend or the trainers keeps its own global settings."""

import subprocess
import sys

SCRIPT = """
import csv, warnings
from PIL import Image

def settings():
    return list(warnings.filters), Image.MAX_IMAGE_PIXELS, csv.field_size_limit()

before = settings()
import dialmark_backends.geometry, dialmark_backends.transformers, dialmark_backends.vllm
import dialmark_training.cli, dialmark_training.cnn.backend, dialmark_training.mrlm.backend
assert settings() == before, (settings(), before)
"""


def test_importing_changes_no_warning_filter_or_limit():
    ended = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr

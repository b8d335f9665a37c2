"""Timing whole processes against the loopback server."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

HERE = Path(__file__).parent
BENCH = Path(sys.executable).with_name("bench")
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "WANDB_MODE": "disabled"}

# A child's peak memory starts at its parent's, so a small process stands between us and it.
LAUNCHER = """
import os, sys
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def measure(command, cwd=None, **environment):
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-SI", "-c", LAUNCHER, usage.name, *map(str, command)],
            cwd=cwd,
            env=os.environ | NO_TELEMETRY | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        cpu_seconds, kilobytes = map(float, usage.read().split())
    return Measured(seconds, cpu_seconds, kilobytes / 1024, done.stdout)


@contextmanager
def loopback_server():
    """Yields its URL, and a function that sets its behaviour and returns its counts so far."""
    process = subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE)
    url = f"http://127.0.0.1:{int(process.stdout.readline())}"

    def reset(**behaviour):
        with urlopen(f"{url}/reset", json.dumps(behaviour).encode()) as response:
            return json.load(response)

    try:
        yield url, reset
    finally:
        process.kill()
        process.wait()


def photos(folder, count, size, quality):
    """A dataset of distinct rendered gauges, with the grain that gives a phone's photo its size."""
    if (folder / "labels.csv").exists():
        return folder
    import numpy as np
    from PIL import Image

    import dialmark
    from dialmark.data.samples import Sample
    from dialmark.prompting.templates import load_prompt

    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(dialmark.synth_data(Path(scratch, "dials"), 10, 5).rglob("*.jpg"))
        dials = [np.asarray(Image.open(file).resize(size), np.float32) for file in files]
    grain = random.normal(0, 6, (size[1], size[0], 1)).astype(np.float32)
    dials = [(dial + grain).clip(0, 255).astype(np.uint8) for dial in dials]
    rows = [["image", "value", "unit", "range_min", "range_max"]]
    for number in range(count):
        pixels = dials[number % len(dials)].copy()
        pixels[:16, :16] = random.integers(0, 255, (16, 16, 3))
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=quality)
        rows.append([f"{number}.jpg", round(random.uniform(0, 10), 2), "bar", 0, 10])
    (folder / "prompt.txt").write_text(load_prompt("htp").render(Sample("", ""))[0])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder

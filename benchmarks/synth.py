"""Photos a second from `bench data synth` and `bench data augment`, start-up included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCH = Path(sys.executable).with_name("bench")


def measure(title: str, out: Path, *arguments: str | Path) -> None:
    start = time.perf_counter()
    subprocess.run([BENCH, "data", *arguments, "--out", out], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    photos = len(list((out / "images").iterdir()))
    print(f"| {title} | {photos} | {seconds:.1f} | {photos / seconds:.0f} |")


def main() -> None:
    print("| Job | Photos | Seconds | Photos a second |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure("synth, 2 workers", folder / "two", "synth", "--count=960", "--workers=2")
        measure("synth, 1 worker", folder / "one", "synth", "--count=240", "--workers=1")
        measure(
            "synth, disturbed round dials, 2 workers",
            folder / "dials",
            "synth",
            "--count=480",
            "--designs=round",
            "--conditions=disturbed",
            "--workers=2",
        )
        measure(
            "augment of 640-pixel photos, 2 workers",
            folder / "copies",
            "augment",
            folder / "one",
            "--limit=24",
            "--workers=2",
        )


if __name__ == "__main__":
    main()

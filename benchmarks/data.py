"""Time loading labels, preparing photos, `bench data check` and the duplicate search.

Run as `python benchmarks/data.py [PHOTOS]`, where PHOTOS is the size of the checked dataset.
"""

import base64
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from dialmark.data.duplicates import GRID, near_duplicates
from dialmark.data.labels import load_dataset
from dialmark.data.photos import open_photo

ROWS = 100_000
HEADER = "image,value,unit,range_min,range_max,type,conditions,group\n"
Line = tuple[str, str]


def timed(work: Callable[[], object], times: int = 1) -> tuple[float, float]:
    """Wall and CPU seconds for one call."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(times):
        work()
    return (time.perf_counter() - wall) / times, (time.process_time() - cpu) / times


def grain(size: tuple[int, int]) -> Image.Image:
    """Noise that makes a JPEG as heavy as a phone's."""
    levels = np.random.default_rng(0).integers(0, 44, size[::-1], dtype=np.uint8)
    return Image.fromarray(levels).convert("RGB")


def photo(seed: int, texture: Image.Image) -> bytes:
    blotches = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    wall = Image.fromarray(blotches).resize(texture.size, Image.Resampling.NEAREST)
    file = BytesIO()
    Image.blend(wall, texture, 0.5).save(file, "JPEG", quality=90)
    return file.getvalue()


def write_labels(folder: Path, count: int) -> None:
    lines = (f"{n}.jpg,{n % 9973 / 1000},bar,0,10,pressure,blur,g{n // 5}\n" for n in range(count))
    (folder / "labels.csv").write_text(HEADER + "".join(lines))


def preparing() -> Iterator[Line]:
    for size, times in (((768, 1080), 200), ((3072, 4096), 10)):
        data = photo(0, grain(size))
        _, cpu = timed(lambda data=data: open_photo(data).prepare(), times)
        name = f"Prepare a {size[0]} x {size[1]} JPEG of {len(data) // 1000:,} kB"
        yield name, f"{1000 * cpu:.1f} CPU-ms"


def loading(folder: Path) -> Iterator[Line]:
    write_labels(folder, ROWS)
    for number in range(ROWS):
        (folder / f"{number}.jpg").touch()
    wall, cpu = timed(lambda: load_dataset(folder))
    yield f"Load {ROWS:,} label rows and find their photos", f"{wall:.1f} s ({cpu:.1f} s of CPU)"


def checking(folder: Path, count: int) -> Iterator[Line]:
    texture = grain((640, 480))
    write_labels(folder, count)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda n: (folder / f"{n}.jpg").write_bytes(photo(n, texture)), range(count)))
    command = [Path(sys.executable).with_name("bench"), "data", "check", folder]
    wall, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    yield f"`bench data check` on {count:,} photos of 640 x 480", f"{wall:.1f} s"


def searching() -> Iterator[Line]:
    random, copies, step = np.random.default_rng(0), 1000, GRID // 8
    grids = (
        random.integers(20, 230, (ROWS - copies, 8, 8), np.int16).repeat(step, 1).repeat(step, 2)
    )
    noisy = grids[:copies] + random.integers(-2, 3, (copies, GRID, GRID))
    prints = [base64.b64encode(grid.astype(np.uint8)).decode() for grid in [*grids, *noisy]]
    found: list[list[int]] = []
    wall, cpu = timed(lambda: found.extend(near_duplicates(prints)))
    outcome = f"{wall:.1f} s ({cpu:.1f} s of CPU), {len(found):,} of {copies:,} copies found"
    yield f"Search {ROWS:,} fingerprints for near duplicates", outcome


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    print("| Job | Time |\n|---|---|")
    with tempfile.TemporaryDirectory() as labels, tempfile.TemporaryDirectory() as photos:
        for job in (preparing(), loading(Path(labels)), checking(Path(photos), count), searching()):
            for name, outcome in job:
                print(f"| {name} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()

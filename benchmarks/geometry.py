"""Seconds a photo for the geometry reader. Give a folder of JPEG photos to time those too."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import dialmark
from dialmark.backend import Model, Request
from dialmark.data.photos import open_photo
from dialmark_backends.geometry import GeometryBackend

PHOTOS = 16


async def measure(title: str, folder: Path, backend: GeometryBackend) -> None:
    paths = sorted(folder.rglob("*.jpg"))
    spread = paths[:: max(1, len(paths) // PHOTOS)][:PHOTOS]
    requests = [Request(open_photo(path).jpeg(), ("",)) for path in spread]
    await backend.ask(requests[0])  # loads the OCR models
    slots = asyncio.Semaphore(backend.capacity())

    async def seconds_for(request: Request) -> float:
        async with slots:
            start = time.perf_counter()
            await backend.ask(request)
            return time.perf_counter() - start

    alone = [await seconds_for(request) for request in requests]
    start = time.perf_counter()
    await asyncio.gather(*map(seconds_for, requests))
    in_a_run = (time.perf_counter() - start) / len(requests)
    figures = (in_a_run, statistics.median(alone), max(alone))
    print(f"| {title} | {len(requests)} | {' | '.join(f'{one:.2f}' for one in figures)} |")


async def main() -> None:
    backend = GeometryBackend(Model("geometry", "geometry"))
    await backend.open()
    print("| Photos | Count | Seconds a photo in a run | One alone, median | One alone, slowest |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for conditions in ("normal", "disturbed"):
            folder = Path(scratch, conditions)
            dialmark.synth_data(folder, count=PHOTOS, designs="round,meter", conditions=conditions)
            await measure(f"rendered, {conditions}", folder, backend)
    for folder in map(Path, sys.argv[1:]):
        await measure(folder.name, folder, backend)


if __name__ == "__main__":
    asyncio.run(main())

"""Build time, size and load time of the leaderboard page: python benchmarks/page.py

The replies are made up, as long and as varied as real ones; the thumbnails are of rendered photos.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from playwright.sync_api import Browser, sync_playwright

from dialmark.data.photos import open_photo
from dialmark.data.samples import Dataset, Sample
from dialmark.reporting.page import write_page
from dialmark.scoring import score_results
from dialmark.store.results import Attempt, Call, Result, Setup
from dialmark.synth.generator import SynthOptions, render_jpeg

SIZES = [(1, 1000), (20, 2000)]  # results, samples
RENDERED = 96  # the samples take turns with these photos, and the page stores each use
PROMPT = "Report what the industrial control in this photo shows. " * 30
PHRASES = [
    "the pointer",
    "its tip",
    "the black needle",
    "the scale",
    "a red zone",
    "the printed unit",
    "lies just past",
    "is a little short of",
    "sits between",
    "points at",
    "runs up to",
    "the major tick",
    "the third small mark after",
    "the numeral",
    "although glare covers",
    "seen at an angle,",
    "each division is worth",
    "so the reading is close to",
    "which suggests",
    "on the outer ring",
    "near the top of the dial",
    "the housing is scratched and",
    "clearly",
]


def prose(rng: Random, length: int) -> str:
    text = ""
    while len(text) < length:
        text += f"{rng.choice(PHRASES)} " if rng.random() < 0.85 else f"{rng.randrange(400) / 4:g} "
    return text


def attempt(sample: Sample, prompt: str, skill: float, rng: Random) -> Attempt:
    careful = rng.random() < skill
    if sample.value is None or sample.span is None:
        answer = sample.state if careful else rng.choice(sample.states)[0]
    else:
        value = sample.value + sample.span * rng.gauss(0, 0.005 if careful else 0.1)
        answer = f"{value:.4g} {sample.unit or ''}"
    ending = f"<confidence>{rng.uniform(0.4, 1):.2f}</confidence>\n<result>{answer}</result>"
    if prompt == "htp":
        start = f"<control_type>{sample.type}</control_type>\n<category>{sample.kind}</category>"
        texts = [f"{start}\n<reason>{prose(rng, 340)}</reason>\n{ending}"]
    else:
        texts = [prose(rng, 150), prose(rng, 150), prose(rng, 300) + ending]
    calls = (Call(text, PROMPT, "stop", 900, len(text) // 4, 0.002, rng.random()) for text in texts)
    return Attempt(sample.id, tuple(calls))


def made_up(results: int, samples: int, photos: list[tuple[Sample, Path]]) -> list[Result]:
    rng = Random(0)
    turns = {f"sample-{n}": photos[n % len(photos)] for n in range(samples)}
    dataset = Dataset("plant", tuple(replace(s, id=name) for name, (s, _) in turns.items()))
    thumbnails = {name: path for name, (_, path) in turns.items()}
    made = []
    for n in range(results):
        setup = Setup(f"model-{n // 2}", ("htp", "cot")[n % 2], "openai", hosted=True)
        skill = rng.uniform(0.1, 0.9)
        attempts = tuple(attempt(s, setup.prompt, skill, rng) for s in dataset.samples)
        made.append(Result(str(n), setup, dataset, attempts, thumbnails=thumbnails))
    return made


def in_browser(browser: Browser, path: Path) -> tuple[float, float, str]:
    """Seconds until the page responds, seconds until every chart is drawn, and what it left out."""
    page = browser.new_page()
    started = time.perf_counter()
    page.goto(path.as_uri(), wait_until="commit")
    page.wait_for_selector(".sample")
    usable = time.perf_counter()
    page.wait_for_function("() => !document.querySelector('figure:not([hidden]) .plot:empty')")
    drawn = time.perf_counter()
    omissions = page.text_content("#left-out")
    page.close()
    return usable - started, drawn - started, omissions or "nothing"


def main() -> None:
    print("| Results × samples | Scoring | Page | Size | Usable after | Charts after | Left out |")
    print("|---|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        photos = []
        for index in range(RENDERED):
            sample, jpeg = render_jpeg(SynthOptions(), index)
            thumbnail = Path(folder, f"{index}.jpg")
            thumbnail.write_bytes(open_photo(jpeg).prepare().thumbnail)
            photos.append((sample, thumbnail))

        path = Path(folder, "leaderboard.html")
        for results, samples in SIZES:
            made = made_up(results, samples, photos)
            started = time.perf_counter()
            scores = score_results(made)
            scores.to_dict()  # intervals and ranks are computed on first use
            scored = time.perf_counter()
            write_page(scores, path)
            built = time.perf_counter()
            usable, charts, omissions = in_browser(browser, path)
            print(
                f"| {results} × {samples:,} | {scored - started:.2f} s | {built - scored:.2f} s "
                f"| {path.stat().st_size / 1e6:.1f} MB | {usable:.2f} s | {charts:.2f} s "
                f"| {omissions} |"
            )


if __name__ == "__main__":
    main()

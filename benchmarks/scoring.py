"""Times scoring as whole processes: python benchmarks/scoring.py"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCH = str(Path(sys.executable).with_name("bench"))
SCALES = [(0, 1, "MPa"), (-50, 50, "°C"), (0, 450, "V"), (0, 10, "A"), (0, 160, "psi")]
SWITCHES = ["ON|OFF", "HAND|OFF|AUTO", "OPEN|CLOSED", "0|1|2|3"]
TAGGED = (
    "<control_type>{type}</control_type>\n<category>{kind}</category>\n"
    "<reason>The tip is just short of the third small mark.</reason>\n"
    "<confidence>0.8</confidence>\n<result>{answer}</result>"
)
PROSE = (
    "The photo shows a {type} instrument with a scale from {low} to {high}. Each small tick is a "
    "fiftieth of that, and the pointer is 3 ticks past the middle, so the reading is **{answer}**."
)
STYLES = [TAGGED, TAGGED, PROSE, "{answer}"]
IN_PROCESS = """
import sys, time
from dialmark.data.labels import load_dataset
from dialmark.store.predictions import load_predictions
results = load_predictions([sys.argv[2]], load_dataset(sys.argv[1]))
start = time.process_time()
from dialmark.scoring import score_results
score_results(results).to_dict()
print(time.process_time() - start)
"""


def write_job(folder: Path, samples: int, models: int) -> list[str]:
    """Labels, one in five a switch, and a file of predictions for each model."""
    draw = random.Random(0)
    folder.mkdir()
    labels = []
    for number in range(samples):
        low, high, unit = draw.choice(SCALES)
        label = {"image": f"{number}.jpg", "type": "toggle"}
        if number % 5:
            value = round(draw.uniform(low, high), 2)
            label |= {"value": value, "range_min": low, "range_max": high, "unit": unit}
            label["type"] = "pressure"
        else:
            states = draw.choice(SWITCHES)
            label |= {"states": states, "state": draw.choice(states.split("|"))}
        labels.append(label)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(labels[0] | labels[1]))
        writer.writeheader()
        writer.writerows(labels)

    paths = [str(folder / f"model-{number}.csv") for number in range(models)]
    for number, path in enumerate(paths):
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            rows = ([label["image"], reply(label, 0.01 + number / 500, draw)] for label in labels)
            csv.writer(file).writerows([["image", "reply"], *rows])
    return [str(folder / "labels.csv"), *paths]


def reply(label: dict, noise: float, draw: random.Random) -> str:
    low, high = label.get("range_min", 0), label.get("range_max", 1)
    if "state" in label:
        right = draw.random() > 10 * noise
        kind, answer = "discrete", label["state"] if right else label["states"].split("|")[0]
    else:
        value = label["value"] + draw.gauss(0, noise) * (high - low)
        kind, answer = "continuous", f"{value:.3f} {label['unit']}"
    return draw.choice(STYLES).format(
        type=label["type"], kind=kind, answer=answer, low=low, high=high
    )


def time_command(name: str, labels: str, *predictions: str) -> None:
    command = [BENCH, "score", "--dataset", labels, "--predictions", *predictions, "--format=json"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name}: bench score failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"| {name} | {wall:.2f} | {cpu:.2f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main() -> None:
    print("| Job | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        small = write_job(folder / "small", 1_000, 1)
        cpu = float(subprocess.check_output([sys.executable, "-c", IN_PROCESS, *small]))
        print(f"| `score_results` on 1,000 replies, imports included | | {cpu:.2f} | |")
        time_command("`bench score`, 1,000 predictions", *small)
        pairs = write_job(folder / "pairs", 2_000, 20)
        time_command("`bench score`, 20 models × 2,000 samples, all pairs", *pairs)
        time_command("`bench score`, 100,000 predictions", *write_job(folder / "large", 100_000, 1))

        looping = Path(small[1])
        text = "The needle is at 0.4, or 0.5 MPa. " * 30_000
        with looping.open("w", newline="", encoding="utf-8") as file:
            rows = ([f"{number}.jpg", text if number == 1 else "0"] for number in range(1_000))
            csv.writer(file).writerows([["image", "reply"], *rows])
        time_command("`bench score`, 1,000 predictions, one of them 1 MB of repetition", *small)


if __name__ == "__main__":
    main()

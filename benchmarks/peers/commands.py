"""`bench compare` and `bench report` and their Python calls, at a usual size and ten times that."""

import random
import sys
import tempfile
from pathlib import Path

from measuring import BENCH, measure

SCORED = "import dialmark; s = dialmark.score(dataset='labels.csv', predictions=['a.csv', 'b.csv'])"
JOBS = {
    "compare": (["a.csv", "b.csv"], "dialmark.compare(s, 'a', 'b')"),
    "report": (["--predictions", "a.csv", "b.csv"], "dialmark.report(s)"),
}


def write_files(folder, count):
    chance = random.Random(count)
    values = [round(chance.uniform(0, 16), 2) for _ in range(count)]
    labels = (f"{n}.jpg,{value},bar,0,16\n" for n, value in enumerate(values))
    (folder / "labels.csv").write_text("image,value,unit,range_min,range_max\n" + "".join(labels))
    for model, error in (("a", 0.2), ("b", 0.3)):
        readings = (value + chance.gauss(0, error) for value in values)
        rows = (
            f"{n}.jpg,The needle points to about {r:.2f} bar.\n" for n, r in enumerate(readings)
        )
        (folder / f"{model}.csv").write_text("image,reply\n" + "".join(rows))


if __name__ == "__main__":
    print("| Job | Samples | Command | Python |\n|---|--:|--:|--:|")
    for count in (2000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), count)
            for name, (arguments, call) in JOBS.items():
                command = measure([BENCH, name, "--dataset", "labels.csv", *arguments], folder)
                python = measure([sys.executable, "-c", f"{SCORED}; {call}"], folder)
                print(f"| {name} | {count:,} | {command.seconds:.1f} s | {python.seconds:.1f} s |")

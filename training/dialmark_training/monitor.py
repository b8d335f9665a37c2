"""Progress on the screen, and a line of CSV each second however long a step takes."""

import csv
import threading
import time
from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from dialmark_training import machine
from dialmark_training.recipes import Recipe

HEADER = ("time", "step", "loss", "learning_rate", "grad_norm", "samples_per_second", "memory_gb")
RECENT_STEPS = 10  # the loss and the speed are means over these
PLAIN_LINE_SECONDS = 30  # between lines of progress where stderr is a file or a pipe


class Monitor:
    def __init__(self, recipe: Recipe, done: int, file: Path) -> None:
        self.recipe, self.file = recipe, file
        self.losses: deque[float] = deque(maxlen=RECENT_STEPS)
        self.times: deque[float] = deque(maxlen=RECENT_STEPS + 1)
        self.latest: dict[str, float] = {"step": done}
        self.console = Console(stderr=True)
        self.progress = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self.console,
            transient=True,
            speed_estimate_period=300,
            disable=not (self.console.is_terminal or self.console.is_jupyter),
        )
        self.task = self.progress.add_task("Training", total=recipe.steps, completed=done)
        self.ended = threading.Event()
        self.writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> None:
        self.times.append(time.monotonic())
        self.progress.start()
        self.writer.start()

    def __exit__(self, *_: object) -> None:
        self.ended.set()
        self.writer.join()
        self.progress.stop()

    def note(self, step: int, logs: Mapping[str, float]) -> None:
        self.losses.append(logs["loss"])
        self.times.append(time.monotonic())
        samples = len(self.losses) * self.recipe.batch_size * self.recipe.accumulate
        self.latest = {
            "step": step,
            "loss": fmean(self.losses),
            "learning_rate": logs["learning_rate"],
            "grad_norm": logs["grad_norm"],
            "samples_per_second": samples / (self.times[-1] - self.times[0]),
        }
        self.progress.update(self.task, completed=step, description=self._summary())

    def show(self, text: str) -> None:
        self.progress.update(self.task, description=text)

    def _summary(self) -> str:
        return "loss {loss:.3f}, {samples_per_second:.1f} samples/s".format(**self.latest)

    def _write(self) -> None:
        with self.file.open("a", newline="", buffering=1) as file:
            table = csv.DictWriter(file, HEADER)
            if not file.tell():
                table.writeheader()
            seconds, last = 0, False
            while not last:
                last = self.ended.wait(1)
                seconds += 1
                numbers = self.latest | {"memory_gb": machine.used_memory() / machine.GB}
                now = datetime.now(UTC).isoformat(timespec="seconds")
                table.writerow({"time": now} | {name: f"{n:.7g}" for name, n in numbers.items()})
                if (
                    self.progress.disable
                    and seconds % PLAIN_LINE_SECONDS == 0
                    and "loss" in numbers
                ):
                    step = f"Step {numbers['step']} of {self.recipe.steps}"
                    self.console.print(f"{step}: {self._summary()}", highlight=False)

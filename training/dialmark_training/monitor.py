"""Show training's progress, and log a line of CSV each second however long a step takes."""

import csv
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from dialmark.toolkit import progress_bar
from dialmark_training import machine
from dialmark_training.recipes import Recipe

HEADER = ("time", "step", "loss", "learning_rate", "grad_norm", "samples_per_second", "memory_gb")
RECENT_STEPS = 10  # the loss and the speed are means over these


class Monitor:
    def __init__(self, recipe: Recipe, done: int, file: Path) -> None:
        self.recipe, self.done, self.file = recipe, done, file
        self.losses: deque[float] = deque(maxlen=RECENT_STEPS)
        self.times: deque[float] = deque(maxlen=RECENT_STEPS + 1)
        self.latest: dict[str, float] = {"step": done}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Show the bar and write the log while the block runs."""
        ended = threading.Event()
        writer = threading.Thread(target=self._write_log, args=[ended], daemon=True)
        self.times.append(time.monotonic())
        with progress_bar("Training", self.recipe.steps, self.done) as self.bar:
            writer.start()
            try:
                yield
            finally:
                ended.set()
                writer.join()

    def record_step(self, step: int, logs: Mapping[str, float]) -> None:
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
        self.bar.advance()
        self.bar.note = "loss {loss:.3f}, {samples_per_second:.1f} samples/s".format(**self.latest)

    def _write_log(self, ended: threading.Event) -> None:
        with self.file.open("a", newline="", buffering=1) as file:
            table = csv.DictWriter(file, HEADER)
            if not file.tell():
                table.writeheader()
            last = False
            while not last:
                last = ended.wait(1)
                numbers = self.latest | {"memory_gb": machine.used_memory() / machine.GB}
                now = datetime.now(UTC).isoformat(timespec="seconds")
                table.writerow({"time": now} | {name: f"{n:.7g}" for name, n in numbers.items()})
